//go:build unix

package bastion

import (
	"cmp"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/kubectl-belay/belay/plugins/internal/cli"
)

var relayedSignals = []os.Signal{syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2}

// sentByTerminal guesses, since Go does not tell who sent a signal. A terminal sends Ctrl-C to
// the whole foreground group, so the command has it already, and to many a second one means "abort".
func sentByTerminal(signal os.Signal) bool {
	if signal != syscall.SIGINT && signal != syscall.SIGQUIT {
		return false
	}
	terminal, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(terminal)
	foreground, err := unix.IoctlGetInt(terminal, unix.TIOCGPGRP)
	return err == nil && foreground == syscall.Getpgrp()
}

func exitStatus(state *os.ProcessState) cli.Status {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return statusSignalBase + cli.Status(status.Signal())
	}
	return cli.Status(state.ExitCode())
}

func userShell() string { return cmp.Or(os.Getenv("SHELL"), "/bin/sh") }
