package proxycommand

import "syscall"

// tieToThread keeps a command from outliving `kill -9`.
func tieToThread(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }
