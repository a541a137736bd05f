//go:build !linux

package bastion

import "syscall"

// diesWithParent has no counterpart here.
func diesWithParent() *syscall.SysProcAttr { return nil }
