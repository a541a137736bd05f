//go:build unix

package proxycommand

import (
	"cmp"
	"os"
	"os/exec"
	"syscall"
)

// newProcess uses the user's shell, as ssh does. It ignores the terminal's interrupts: the
// connection must outlive a Ctrl-C that is meant for the user's command.
func newProcess(line string, withTerminal bool) *exec.Cmd {
	const script = `trap '' INT QUIT; exec "$0" -c "$1"`
	shell := cmp.Or(os.Getenv("SHELL"), "/bin/sh")
	command := exec.Command("/bin/sh", "-c", script, shell, "exec "+line) //nolint:noctx // Close ends it
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: !withTerminal}
	return command
}
