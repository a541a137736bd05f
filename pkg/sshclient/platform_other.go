//go:build !linux

package sshclient

import (
	"net"
	"syscall"
)

// acknowledgeNow has no counterpart here.
func acknowledgeNow(net.Conn) {}

// tieToThread has no counterpart here: a helper ends when its input does.
func tieToThread(*syscall.SysProcAttr) {}
