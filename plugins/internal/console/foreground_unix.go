//go:build unix

package console

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// InForeground says whether this process has a terminal, and is the job that its keys go to.
func InForeground() bool {
	terminal, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(terminal)
	foreground, err := unix.IoctlGetInt(terminal, unix.TIOCGPGRP)
	return err == nil && foreground == syscall.Getpgrp()
}
