package credplugin

import (
	"os/exec"
	"strconv"
	"syscall"

	"golang.org/x/sys/windows"
)

// isolate keeps the plugin from the console, and has the deadline end its children too.
func isolate(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW}
	endWithChildren(command)
}

// shareTerminal leaves the plugin the console.
func shareTerminal(command *exec.Cmd) { endWithChildren(command) }

// endWithChildren is needed because many a plugin is a batch file, whose own process is only cmd.exe.
func endWithChildren(command *exec.Cmd) {
	command.Cancel = func() error {
		pid := strconv.Itoa(command.Process.Pid)
		tree := exec.Command("taskkill", "/T", "/F", "/PID", pid) //nolint:noctx // the context has ended
		if tree.Run() == nil {
			return nil
		}
		return command.Process.Kill()
	}
}
