// Package fdpass hands sockets between processes, which OpenSSH for Windows does not do.
package fdpass

import (
	"errors"
	"net"
	"os"
)

// Pair always fails.
func Pair() (*net.UnixConn, *os.File, error) { return nil, nil, errors.ErrUnsupported }

// Send always fails.
func Send(*net.UnixConn, *os.File) error { return errors.ErrUnsupported }

// Receive always fails.
func Receive(*net.UnixConn) (net.Conn, error) { return nil, errors.ErrUnsupported }
