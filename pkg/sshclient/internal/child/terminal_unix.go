//go:build unix

package child

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// loan is the state of the terminal's loan to a program. The kernel stops a process group that uses
// the terminal from the background, and that is how the program asks for it.
type loan struct {
	asked bool
	// giveBack is set while the program has the terminal.
	giveBack func()
	// settled is set once the program may ask no more.
	settled bool
}

// canLend is false where a program would get an error from the terminal and not be stopped, as inside
// the $(...) of an interactive bash, or where our own group has no number in this PID namespace.
func canLend() bool { return !isIgnored(syscall.SIGTTIN) && syscall.Getpgrp() != 0 }

func (p *Process) stopped(signal syscall.Signal) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	wantsTerminal := signal == syscall.SIGTTIN || signal == syscall.SIGTTOU
	switch {
	case p.terminal.giveBack != nil: // no shell knows of this group, so none could undo a Ctrl-Z
		_ = syscall.Kill(-p.command.Process.Pid, syscall.SIGCONT)
	case wantsTerminal && p.options.Mode == Interactive && !p.terminal.asked && !p.terminal.settled:
		p.terminal.asked = true
		go p.lend(p.command.Process.Pid)
	}
}

func (p *Process) lend(group int) {
	giveBack := p.options.Borrow()
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.terminal.settled {
		giveBack()
		return
	}
	p.terminal.giveBack = giveBack
	withTerminal(func(terminal int) { _ = unix.IoctlSetPointerInt(terminal, unix.TIOCSPGRP, group) })
	_ = syscall.Kill(-group, syscall.SIGCONT)
}

// Settle says that the login is over: the terminal comes back for good, and Stop spares the program's children.
func (p *Process) Settle() { p.settle() }

func (p *Process) settle() (hadTerminal bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	giveBack := p.terminal.giveBack
	p.terminal = loan{settled: true}
	if giveBack == nil {
		return false
	}
	withTerminal(takeForeground)
	giveBack()
	return true
}

// takeForeground has a child do it: we are in the background now, where the attempt would stop us,
// and Go blocks signals only between its fork and its exec.
func takeForeground(terminal int) {
	command := exec.Command("/bin/sh", "-c", ":") //nolint:noctx // it ends at once
	command.SysProcAttr = &syscall.SysProcAttr{Foreground: true, Pgid: syscall.Getpgrp(), Ctty: terminal}
	_ = command.Run()
	_ = syscall.Kill(0, syscall.SIGCONT) // for a pager in our pipeline, which was stopped meanwhile
}

func withTerminal(use func(descriptor int)) {
	terminal, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return
	}
	defer terminal.Close()
	use(int(terminal.Fd()))
}
