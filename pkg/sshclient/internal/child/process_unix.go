//go:build unix

package child

import (
	"errors"
	"os/exec"
	"syscall"
)

// tie must come before any other attribute is set.
func tie(command *exec.Cmd) {
	command.SysProcAttr = new(syscall.SysProcAttr)
	tieToThread(command.SysProcAttr)
}

// isolate keeps the terminal's Ctrl-C from the program. Ignoring the signal is not enough, since
// gcloud and others install a handler of their own.
func isolate(command *exec.Cmd, mode Mode) {
	tie(command)
	switch {
	case mode == Detached:
		command.SysProcAttr.Setsid = true
	case mode == Interactive && canLend():
		command.SysProcAttr.Setpgid = true
	default:
		script := []string{"sh", "-c", `trap '' INT QUIT; exec "$@"`, "sh", command.Path}
		command.Args = append(script, command.Args[1:]...)
		command.Path = "/bin/sh"
	}
}

// wait is not exec's, which does not tell of a program that has stopped.
func (p *Process) wait() {
	for {
		var status syscall.WaitStatus
		_, err := syscall.Wait4(p.command.Process.Pid, &status, syscall.WUNTRACED, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err == nil && status.Stopped():
			p.stopped(status.StopSignal())
		default:
			p.ended(status)
			return
		}
	}
}

func (p *Process) ended(status syscall.WaitStatus) {
	hadTerminal := p.settle()
	p.mutex.Lock()
	defer p.mutex.Unlock()
	_ = p.command.Process.Release()
	if hadTerminal && status.Signaled() && status.Signal() == syscall.SIGINT {
		// Ctrl-C at the program's prompt is meant for the whole job.
		_ = syscall.Kill(0, syscall.SIGINT)
	}
}

func (p *Process) hangUp() {
	p.signal(syscall.SIGHUP)
	p.signal(syscall.SIGCONT) // it may be waiting for the terminal
}

func (p *Process) kill() { p.signal(syscall.SIGKILL) }

// signal reaches the program's children too while it is logging in, as Ctrl-C would under ssh. What a finished
// login has started may be meant to stay, as the ProxyCommand of a master that persists is.
func (p *Process) signal(signal syscall.Signal) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	leadsGroup := p.command.SysProcAttr.Setsid || p.command.SysProcAttr.Setpgid
	if leadsGroup && !p.terminal.settled {
		_ = syscall.Kill(-p.command.Process.Pid, signal)
		return
	}
	_ = p.command.Process.Signal(signal)
}
