// Command progress reads `go test -json`, and prints a line for each test as it ends. A test's own
// output is shown only if it did not pass. The exit status of the tests is go test's to give.
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
)

// event is described by `go doc test2json`.
type event struct {
	Action, Package, Test, Output string
	Elapsed                       float64
}

// printer holds the output of the tests that are still running.
type printer struct {
	out  io.Writer
	held []event
}

func main() {
	if err := relay(os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func relay(in io.Reader, out io.Writer) error {
	p := &printer{out: out}
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, 16<<20)
	for lines.Scan() {
		var e event
		if json.Unmarshal(lines.Bytes(), &e) != nil {
			e = event{Output: lines.Text() + "\n"}
		}
		p.handle(e)
	}
	p.print(p.take(func(event) bool { return true }))
	return lines.Err()
}

func (p *printer) handle(e event) {
	ended := slices.Contains([]string{"pass", "fail", "skip"}, e.Action)
	switch {
	case ended && e.Test == "":
		// A timeout or a crash leaves tests that never end.
		p.print(p.take(func(held event) bool { return held.Package == e.Package }))
	case ended:
		output := p.take(func(held event) bool { return held.Package == e.Package && held.Test == e.Test })
		p.print(fmt.Sprintf("--- %s: %s (%.2fs)\n", strings.ToUpper(e.Action), e.Test, e.Elapsed))
		if e.Action != "pass" {
			p.print(output)
		}
	case e.Test == "" && e.Output != "PASS\n":
		p.print(e.Output)
	case e.Test != "" && !isFraming(e):
		p.held = append(p.held, e)
	}
}

// isFraming knows the lines by which -v says that a test starts, goes on or ends.
func isFraming(e event) bool {
	isMarked := strings.HasPrefix(e.Output, "=== ") || strings.HasPrefix(e.Output, "--- ")
	return isMarked && strings.Contains(e.Output, " "+e.Test)
}

func (p *printer) take(wanted func(event) bool) string {
	var output strings.Builder
	for _, e := range p.held {
		if wanted(e) {
			output.WriteString(e.Output)
		}
	}
	p.held = slices.DeleteFunc(p.held, wanted)
	return output.String()
}

func (p *printer) print(text string) { _, _ = io.WriteString(p.out, text) }
