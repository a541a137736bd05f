package sshclient

import (
	"net"
	"syscall"
)

func acknowledgeNow(conn net.Conn) {
	tcp, isTCP := conn.(*net.TCPConn)
	if !isTCP {
		return
	}
	if raw, err := tcp.SyscallConn(); err == nil {
		_ = raw.Control(func(socket uintptr) {
			_ = syscall.SetsockoptInt(int(socket), syscall.IPPROTO_TCP, syscall.TCP_QUICKACK, 1)
		})
	}
}

// tieToThread keeps a helper from outliving `kill -9`.
func tieToThread(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }
