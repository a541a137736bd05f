//go:build unix

package teardown

import (
	"cmp"
	"context"
	"errors"
	"os/exec"
	"regexp"
	"strings"
)

func shellCommand(ctx context.Context, text string) *exec.Cmd {
	return exec.CommandContext(ctx, "sh", "-c", text)
}

// plainFirstWord matches neither an assignment, nor a word that only running the command would expand, nor the
// name in a function's definition.
var plainFirstWord = regexp.MustCompile(`^([\w./~+-]+)($|\s+[^\s(])`)

// checkShellCommand has sh parse the text and look up its first word. It runs none of it.
func checkShellCommand(ctx context.Context, text string) error {
	complaint, err := exec.CommandContext(ctx, "sh", "-n", "-c", text).CombinedOutput()
	if err != nil {
		return errors.New(cmp.Or(strings.TrimSpace(string(complaint)), err.Error()))
	}
	match := plainFirstWord.FindStringSubmatch(strings.TrimSpace(text))
	if match == nil {
		return nil
	}
	// command -v finds a path even if it is a folder, or cannot be executed.
	lookUp := `found=$(command -v -- ` + match[1] + `) && case $found in */*) [ -f "$found" ] && [ -x "$found" ];; esac`
	if shellCommand(ctx, lookUp).Run() != nil {
		return notAProgram(match[1])
	}
	return nil
}
