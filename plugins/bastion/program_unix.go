//go:build unix

package bastion

import (
	"cmp"
	"os"
	"syscall"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/console"
)

var relayedSignals = []os.Signal{
	syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2,
}

// sentByTerminal guesses, since Go does not tell who sent a signal. A terminal sends Ctrl-C to
// the whole foreground group, so the command has it already, and to many a second one means "abort".
func sentByTerminal(signal os.Signal) bool {
	return (signal == syscall.SIGINT || signal == syscall.SIGQUIT) && console.InForeground()
}

func exitStatus(state *os.ProcessState) cli.Status {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return statusSignalBase + cli.Status(status.Signal())
	}
	return cli.Status(state.ExitCode())
}

func userShell() string { return cmp.Or(os.Getenv("SHELL"), "/bin/sh") }

// exportLine sets variables, given as NAME=VALUE, when it is pasted into a shell.
func exportLine(variables ...string) string { return "export " + shellescape.QuoteCommand(variables) }
