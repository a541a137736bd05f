//go:build lab

package lab_test

import (
	"syscall"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/shell"
)

func teardownLine(args []string) []string { return append([]string{"kubectl", "teardown"}, args...) }

// kill fails unless it is the signal that ended the process.
func kill(t *testing.T, process *shell.Process) {
	t.Helper()
	expect.NoError(t, process.Signal(syscall.SIGKILL))
	expect.Exit(t, process.Wait(), -1)
}

// killAt kills a teardown after it has printed a line, and before it has printed the next.
func killAt(t *testing.T, line string, args ...string) {
	t.Helper()
	process, _, err := workstation().Hold(t.Context(), line, teardownLine(args)...)
	expect.NoError(t, err)
	kill(t, process)
}

// suspendAfter lets a teardown finish the step that the line announces, and start no other until it is woken.
func suspendAfter(t *testing.T, line string, args ...string) (wake func() shell.Result) {
	t.Helper()
	process, release, err := workstation().Hold(t.Context(), line, teardownLine(args)...)
	expect.NoError(t, err)
	expect.Eventually(t, func() error { return process.IsBlockedOnOutput(t.Context()) })
	expect.NoError(t, process.Signal(syscall.SIGSTOP))
	return func() shell.Result {
		release()
		expect.NoError(t, process.Signal(syscall.SIGCONT))
		return process.Wait()
	}
}

// killInside kills a teardown as it runs a program on a host with the word among its arguments. The program never runs.
func killInside(t *testing.T, host, program, word string, args ...string) {
	t.Helper()
	on(t, host, `cat >/usr/local/bin/$1 <<-END
		#!/bin/sh
		case "\$*" in *$2*) touch /run/reached; while [ -e /run/reached ]; do sleep 0.05; done; exit 1; esac
		exec /usr/bin/$1 "\$@"
		END
		chmod +x /usr/local/bin/$1`, program, word)
	process := workstation().Start(t.Context(), teardownLine(args)...)
	expect.Eventually(t, func() error { return lab.On(host).Script(t.Context(), "[ -e /run/reached ]").Err() })
	kill(t, process)
	on(t, host, "/usr/bin/rm /usr/local/bin/$1 /run/reached", program)
}

// atPrompt starts a teardown on a terminal, and gives the function that says yes.
func atPrompt(t *testing.T, args ...string) (agree func() shell.Result) {
	t.Helper()
	terminal := workstation().OnTerminal(t.Context(), teardownLine(args)...)
	expect.Output(t, terminal.Output, `\[y/N\]`)
	return func() shell.Result {
		terminal.Type("y\n")
		return terminal.Wait()
	}
}
