// Package host reads a node's machine and cleans it, with short commands of its base system.
// Every action is idempotent, and reads the machine again before and after it acts.
package host

import (
	"context"
	"strings"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/shell"
)

// Host is a root shell on a machine. It is for one goroutine at a time.
type Host struct {
	shell *shell.Shell
	// Record is what the actions go by. Inspect fills it in.
	Record Record
}

// New takes over the shell.
func New(sh *shell.Shell) *Host { return &Host{shell: sh} }

// Close ends the shell.
func (h *Host) Close() { h.shell.Close() }

// question is a script, and where its output goes.
type question struct {
	script shell.Script
	answer *string
}

// ask runs the scripts in one round trip. Each must succeed.
func (h *Host) ask(ctx context.Context, questions ...question) error {
	scripts := make([]shell.Script, len(questions))
	for i, q := range questions {
		scripts[i] = q.script
	}
	results, err := h.shell.Run(ctx, shell.Deadline, scripts...)
	if err != nil {
		return err
	}
	for i, q := range questions {
		if err := results[i].Err(); err != nil {
			return err
		}
		*q.answer = results[i].Stdout
	}
	return nil
}

// readIfPresent prints nothing for a file that does not exist.
func readIfPresent(path string) shell.Script { return shell.Line(`[ ! -f %s ] || cat -- %[1]s`, path) }

// ifInstalled runs the script only where the program exists.
func ifInstalled(program string, script shell.Script) shell.Script {
	return shell.Line(`command -v %s >/dev/null || exit 0`, program) + script
}

// records splits output whose entries each end in a NUL, which is the one byte that no path holds.
func records(output string) []string {
	fields := strings.Split(output, "\x00")
	return fields[:len(fields)-1]
}
