//go:build unix

package credplugin

import (
	"os/exec"
	"syscall"
)

// isolate keeps the plugin from the terminal, and has the deadline end its children too.
func isolate(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
}
