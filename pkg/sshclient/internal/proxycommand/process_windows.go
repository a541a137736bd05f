package proxycommand

import (
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

// newProcess uses no shell, as Windows' ssh uses none. It starts a process group of its own: the
// connection must outlive a Ctrl-C that is meant for the user's command.
func newProcess(line string, withTerminal bool) *exec.Cmd {
	var program string
	words, _ := windows.DecomposeCommandLine(line)
	if len(words) > 0 {
		program = words[0]
	}
	command := exec.Command(program) //nolint:noctx // Close ends it
	command.SysProcAttr = &syscall.SysProcAttr{CmdLine: line, CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
	if !withTerminal {
		command.SysProcAttr.CreationFlags |= windows.CREATE_NO_WINDOW
	}
	return command
}
