package child

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// tieToThread has no counterpart here: a program ends when its input does.
func tieToThread(*syscall.SysProcAttr) {}

// isIgnored asks the kernel, since Go does not keep track of the signals of job control.
func isIgnored(signal syscall.Signal) bool {
	self, err := unix.SysctlKinfoProc("kern.proc.pid", os.Getpid())
	return err == nil && self.Proc.P_sigignore>>(signal-1)&1 == 1
}
