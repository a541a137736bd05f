package bastion

import (
	"cmp"
	"os"

	"github.com/kubectl-belay/belay/plugins/internal/cli"
)

var relayedSignals = []os.Signal{os.Interrupt}

// sentByTerminal is always so on Windows: the console tells every process that is attached to it.
func sentByTerminal(os.Signal) bool { return true }

func exitStatus(state *os.ProcessState) cli.Status { return cli.Status(state.ExitCode()) }

func userShell() string { return cmp.Or(os.Getenv("SHELL"), os.Getenv("ComSpec"), "cmd.exe") }
