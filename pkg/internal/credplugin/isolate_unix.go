//go:build unix

package credplugin

import (
	"os"
	"os/exec"
	"syscall"
)

// isolate keeps the plugin from the terminal, and has the deadline end its children too.
func isolate(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
}

// shareTerminal leaves the plugin in this process's group, since only that may read the terminal. The deadline
// then ends the plugin alone, and asks first, so that it can put the terminal's settings back.
func shareTerminal(command *exec.Cmd) {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		isolate(command)
		return
	}
	_ = terminal.Close()
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
}
