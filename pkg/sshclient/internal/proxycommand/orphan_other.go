//go:build !linux

package proxycommand

import "syscall"

// tieToThread has no counterpart here: a command ends when its input does.
func tieToThread(*syscall.SysProcAttr) {}
