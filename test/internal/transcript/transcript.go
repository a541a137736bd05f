// Package transcript reads the commands that a guide shows, and compares the guide's output with a real run's.
//
// In a block that is fenced as "console", a line that starts with "$ " is a command, and the lines up to the next
// are its output. A line of "..." stands for any number of lines, and " ..." for the rest of a line. Outside the
// blocks, <!-- test: WORDS --> names something that the reader has, or does by other means, and a test must arrange.
package transcript

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const omitted = "..."

// Step is either something to arrange, or a command with the output that the guide shows.
type Step struct {
	Arrange string
	Command string
	Shown   []string
}

var (
	part    = regexp.MustCompile("(?ms)^<!-- test: ([^\n]+) -->$|^```console\n(.*?)\n```$")
	failure = regexp.MustCompile(`^(error: |✗ |Unable to connect)`)
)

// Parse gives a page's steps, in their order.
func Parse(page string) ([]Step, error) {
	var steps []Step
	for _, match := range part.FindAllStringSubmatch(page, -1) {
		if match[1] != "" {
			steps = append(steps, Step{Arrange: match[1]})
			continue
		}
		if !strings.HasPrefix(match[2], "$ ") {
			return nil, fmt.Errorf("this block does not start with a command:\n%s", match[2])
		}
		for line := range strings.SplitSeq(match[2], "\n") {
			if command, isCommand := strings.CutPrefix(line, "$ "); isCommand {
				steps = append(steps, Step{Command: command})
			} else {
				last := &steps[len(steps)-1]
				last.Shown = append(last.Shown, line)
			}
		}
	}
	return steps, nil
}

// Fails says that the guide shows an error, so the command must not exit 0.
func (s Step) Fails() bool { return slices.ContainsFunc(s.Shown, failure.MatchString) }

// Keys gives what the guide's reader types while the command runs, if anything, and the text that comes just before.
func (s Step) Keys() (after, keys string) {
	for i, line := range s.Shown {
		if strings.HasSuffix(line, "[y/N] y") {
			return "[y/N] ", "y\n"
		}
		if line == "^C" && i > 0 {
			return s.Shown[i-1] + "\r\n", "\x03"
		}
	}
	return "", ""
}

// changing is what differs from one run to the next.
var changing = []struct {
	pattern *regexp.Regexp
	stands  string
}{
	{regexp.MustCompile(`\S+ \(commit \S+\)`), "VERSION"},
	{regexp.MustCompile(`the kubelet(,\s+\d+ [a-z ]+)+`), "the kubelet, ITEMS"},
	{regexp.MustCompile(`\d{8}T\d{6}[\w.-]*`), "TIME"},
	{regexp.MustCompile(`-[b-z2-9]{8,10}-[b-z2-9]{5}\b`), "-POD"},
	{regexp.MustCompile(`\b[0-9a-f]{8,}\b`), "ID"},
	{regexp.MustCompile(`\b(\d+(\.\d+)?(ms|[dhms]))+\b`), "DURATION"},
	{regexp.MustCompile(`\b\d+\b`), "N"},
}

// steady gives the lines that are not empty, without what differs from one run to the next.
func steady(text string) []string {
	for _, change := range changing {
		text = change.pattern.ReplaceAllString(text, change.stands)
	}
	var lines []string
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 0 {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	return lines
}

// Matches says whether the output is what the guide shows, apart from spacing, numbers, times and random names.
func (s Step) Matches(output string) bool {
	var pattern strings.Builder
	for _, line := range steady(strings.Join(s.Shown, "\n")) {
		start, isCut := strings.CutSuffix(line, " "+omitted)
		switch {
		case line == omitted:
			pattern.WriteString(`(.*\n)*`)
		case isCut:
			pattern.WriteString(regexp.QuoteMeta(start) + `.*\n`)
		default:
			pattern.WriteString(regexp.QuoteMeta(line) + `\n`)
		}
	}
	var text strings.Builder
	for _, line := range steady(output) {
		text.WriteString(line + "\n")
	}
	return regexp.MustCompile(`\A` + pattern.String() + `\z`).MatchString(text.String())
}

// copied is what a reader copies from one command's output into a later command: a cluster's ID, and a backup's folder.
var copied = []*regexp.Regexp{
	regexp.MustCompile(`--confirm [0-9a-f]{8}`),
	regexp.MustCompile(`[0-9a-f]{8}-\d{8}T\d{6}Z`),
}

// Typed gives the command as a reader would type it after seeing the earlier output.
func (s Step) Typed(earlier string) string {
	command := s.Command
	for _, pattern := range copied {
		if seen := pattern.FindAllString(earlier, -1); len(seen) > 0 {
			command = pattern.ReplaceAllLiteralString(command, seen[len(seen)-1])
		}
	}
	return command
}
