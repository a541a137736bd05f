package proxycommand

import (
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

// newCommand uses no shell, as Windows' ssh uses none.
func newCommand(line string) *exec.Cmd {
	var program string
	words, _ := windows.DecomposeCommandLine(line)
	if len(words) > 0 {
		program = words[0]
	}
	command := exec.Command(program) //nolint:noctx // Close ends it
	command.SysProcAttr = &syscall.SysProcAttr{CmdLine: line}
	return command
}
