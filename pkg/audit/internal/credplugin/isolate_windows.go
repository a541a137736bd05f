package credplugin

import (
	"os/exec"
	"strconv"
	"syscall"

	"golang.org/x/sys/windows"
)

// isolate keeps the plugin from the console, and has the deadline end its children too: many a
// plugin is a batch file, whose own process is only cmd.exe.
func isolate(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW}
	command.Cancel = func() error {
		pid := strconv.Itoa(command.Process.Pid)
		tree := exec.Command("taskkill", "/T", "/F", "/PID", pid) //nolint:noctx // the context has ended
		if tree.Run() == nil {
			return nil
		}
		return command.Process.Kill()
	}
}
