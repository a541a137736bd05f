package bastion

import "syscall"

// diesWithParent keeps a command from running on without its tunnel after `kill -9`.
func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
