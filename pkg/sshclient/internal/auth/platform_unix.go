//go:build unix

package auth

import (
	"context"
	"net"
	"os"
	"syscall"
)

func dialAgent(ctx context.Context, socket string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "unix", socket)
}

// othersCanRead says whether ssh would refuse a private key for its mode.
func othersCanRead(path string) bool {
	info, err := os.Stat(path)
	if err != nil {
		return false
	}
	owner, known := info.Sys().(*syscall.Stat_t)
	return known && int(owner.Uid) == os.Getuid() && info.Mode().Perm()&0o077 != 0
}
