// Package mux opens connections through a running ControlMaster, with the request that `ssh -W` makes.
//
// x/crypto's NewControlClientConn uses the master's proxy mode instead. There, a channel that the
// host refused stays in the master without a remote ID, and the master dies on it when we leave. That
// will do only for a master of our own.
package mux

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"strconv"

	"golang.org/x/crypto/ssh"

	"github.com/kubectl-belay/belay/pkg/sshclient/internal/fdpass"
)

// From OpenSSH's PROTOCOL.mux.
const (
	version          = 4
	kindHello        = 0x00000001
	kindStdioForward = 0x10000008
	kindOpened       = 0x80000006
	maxMessageSize   = 256 << 10
)

// ErrRefused is all that a master tells: it keeps the host's reason to itself.
var ErrRefused = errors.New("the ControlMaster refused the connection")

// Master is a ControlMaster that has answered.
type Master struct {
	path string
	// idle shows when the master exits, and keeps ControlPersist from ending it.
	idle *net.UnixConn
}

// Attach fails where no master listens at path.
func Attach(ctx context.Context, path string) (*Master, error) {
	idle, err := converse(ctx, path, func(*net.UnixConn) error { return nil })
	if err != nil {
		return nil, err
	}
	return &Master{path, idle}, nil
}

// Wait returns when the master has exited, or after Close.
func (m *Master) Wait() error {
	_, err := io.Copy(io.Discard, m.idle)
	return err
}

// Close leaves the master running.
func (m *Master) Close() error { return m.idle.Close() }

// DialContext connects to a TCP address as the master's host sees it.
func (m *Master) DialContext(ctx context.Context, _, address string) (net.Conn, error) {
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return nil, err
	}
	near, far, err := fdpass.Pair()
	if err != nil {
		return nil, err
	}
	defer far.Close()
	control, err := converse(ctx, m.path, func(control *net.UnixConn) error {
		request := ssh.Marshal(struct {
			Kind, ID       uint32
			Reserved, Host string
			Port           uint32
		}{Kind: kindStdioForward, Host: host, Port: uint32(port)}) //nolint:gosec // it was parsed as 16 bits
		// The socket stands for both the standard input and the standard output.
		err := errors.Join(send(control, request), fdpass.Send(control, far), fdpass.Send(control, far))
		if err != nil {
			return err
		}
		kind, err := receive(control)
		if err == nil && kind != kindOpened {
			return ErrRefused
		}
		return err
	})
	if err != nil {
		_ = near.Close()
		return nil, err
	}
	return forward{near, control}, nil
}

// forward lasts as long as its control connection.
type forward struct {
	*net.UnixConn
	control io.Closer
}

func (f forward) Close() error { return errors.Join(f.UnixConn.Close(), f.control.Close()) }

// converse greets the master, lets talk go on from there, and gives the connection still open.
func converse(ctx context.Context, path string, talk func(*net.UnixConn) error) (*net.UnixConn, error) {
	control, err := new(net.Dialer).DialUnix(ctx, "unix", nil, &net.UnixAddr{Name: path})
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = control.Close() })
	err = greet(control)
	if err == nil {
		err = talk(control)
	}
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		_ = control.Close()
		return nil, err
	}
	return control, nil
}

func greet(control io.ReadWriter) error {
	if err := send(control, ssh.Marshal(struct{ Kind, Version uint32 }{kindHello, version})); err != nil {
		return err
	}
	kind, err := receive(control)
	if err == nil && kind != kindHello {
		return errors.New("it is not a ControlMaster")
	}
	return err
}

func send(to io.Writer, message []byte) error {
	_, err := to.Write(ssh.Marshal(struct{ Message []byte }{message}))
	return err
}

// receive reads one message, and gives its kind.
func receive(from io.Reader) (uint32, error) {
	var head struct{ Size, Kind uint32 }
	if err := binary.Read(from, binary.BigEndian, &head); err != nil {
		return 0, err
	}
	if head.Size < 4 || head.Size > maxMessageSize {
		return 0, errors.New("it is not a ControlMaster")
	}
	_, err := io.CopyN(io.Discard, from, int64(head.Size)-4)
	return head.Kind, err
}
