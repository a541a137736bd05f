//go:build !linux

package sshclient

import "net"

// acknowledgeNow has no counterpart here.
func acknowledgeNow(net.Conn) {}
