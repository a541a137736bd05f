package bastion

import (
	"cmp"
	"os"
	"strings"

	"github.com/kubectl-belay/belay/plugins/internal/cli"
)

var relayedSignals = []os.Signal{os.Interrupt}

// sentByTerminal is always so on Windows: the console tells every process that is attached to it.
func sentByTerminal(os.Signal) bool { return true }

func exitStatus(state *os.ProcessState) cli.Status { return cli.Status(state.ExitCode()) }

func userShell() string { return cmp.Or(os.Getenv("SHELL"), os.Getenv("ComSpec"), "cmd.exe") }

// exportLine sets variables, given as NAME=VALUE, when it is pasted into PowerShell.
func exportLine(variables ...string) string {
	var statements []string
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		statements = append(statements, "$env:"+name+" = '"+strings.ReplaceAll(value, "'", "''")+"'")
	}
	return strings.Join(statements, "; ")
}
