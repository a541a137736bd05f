package daemon

import (
	"os"
	"syscall"
)

const nobody = 65534

// tieToParent ends the server even if the tests are killed.
func tieToParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }

// Unprivileged makes a server that root starts see itself as nobody, and still read root's
// files. It gives the user that the server then runs as, or "" for the caller's own.
func Unprivileged() (*syscall.SysProcAttr, string) {
	if os.Getuid() != 0 {
		return nil, ""
	}
	return &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: nobody, HostID: 0, Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: nobody, HostID: os.Getgid(), Size: 1}},
	}, "nobody"
}
