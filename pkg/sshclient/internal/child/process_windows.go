package child

import (
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

// loan is empty: here a process group can use the console and still not hear its Ctrl-C.
type loan struct{}

// tie has no counterpart here.
func tie(*exec.Cmd) {}

func isolate(command *exec.Cmd, mode Mode) {
	if command.SysProcAttr == nil {
		command.SysProcAttr = new(syscall.SysProcAttr)
	}
	command.SysProcAttr.CreationFlags = syscall.CREATE_NEW_PROCESS_GROUP
	if mode == Detached {
		command.SysProcAttr.CreationFlags |= windows.CREATE_NO_WINDOW
	}
}

func (p *Process) wait() { _ = p.command.Wait() }

// Settle has nothing to take back here.
func (p *Process) Settle() {}

func (p *Process) hangUp() { p.kill() }

func (p *Process) kill() { _ = p.command.Process.Kill() }
