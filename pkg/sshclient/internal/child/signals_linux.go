package child

import (
	"fmt"
	"os"
	"strings"
	"syscall"
)

// tieToThread keeps a program from outliving `kill -9`.
func tieToThread(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }

// isIgnored asks the kernel, since Go does not keep track of the signals of job control.
func isIgnored(signal syscall.Signal) bool {
	status, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), "\nSigIgn:")
	var ignored uint64
	_, _ = fmt.Sscanf(rest, "%x", &ignored)
	return ignored>>(signal-1)&1 == 1
}
