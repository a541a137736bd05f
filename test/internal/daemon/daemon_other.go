//go:build unix && !linux

package daemon

import "syscall"

func tieToParent(*syscall.SysProcAttr) {}

// Unprivileged changes nothing here.
func Unprivileged() (*syscall.SysProcAttr, string) { return nil, "" }
