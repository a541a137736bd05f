// Package proxycommand runs a ProxyCommand, and gives the connection that it makes.
package proxycommand

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/kubectl-belay/belay/pkg/sshclient/internal/child"
	"github.com/kubectl-belay/belay/pkg/sshclient/internal/fdpass"
)

// Connect gives a connection over the command's standard streams. Closing it ends the command.
func Connect(line string, options child.Options) (net.Conn, error) {
	stdin, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	output, stdout, err := os.Pipe()
	if err != nil {
		_ = input.Close()
		return nil, err
	}
	defer stdout.Close()
	command := newCommand(line)
	command.Stdin = stdin
	command.Stdout = stdout
	process, err := child.Start(command, options)
	if err != nil {
		_ = input.Close()
		_ = output.Close()
		return nil, err
	}
	conn := &streams{input: input, output: output, process: process}
	go conn.endWithProcess()
	return conn, nil
}

// ReceiveSocket is for ProxyUseFdpass: the command connects, hands its socket over, and exits.
func ReceiveSocket(ctx context.Context, line string, options child.Options) (net.Conn, error) {
	near, far, err := fdpass.Pair()
	if err != nil {
		return nil, err
	}
	defer near.Close()
	stopWatching := context.AfterFunc(ctx, func() { _ = near.Close() })
	defer stopWatching()
	command := newCommand(line)
	command.Stdin = far
	command.Stdout = far
	process, err := child.Start(command, options)
	_ = far.Close()
	if err != nil {
		return nil, err
	}
	conn, err := fdpass.Receive(near)
	if err == nil {
		process.Settle() // a child of the command may be what carries the socket
	}
	said := process.Said()
	if err != nil && said != "" {
		return nil, errors.New(child.LastLine(said))
	}
	return conn, err
}

// streams is a net.Conn that takes no deadlines.
type streams struct {
	input, output *os.File
	process       *child.Process
	heard         sync.Once
}

// endWithProcess does not wait for the command's own children, which may hold the pipes.
func (s *streams) endWithProcess() {
	<-s.process.Exited()
	time.AfterFunc(time.Second, func() { _ = s.Close() })
}

// Read takes the host's first words to mean that the command has no more to ask.
func (s *streams) Read(into []byte) (int, error) {
	n, err := s.output.Read(into)
	if n > 0 {
		s.heard.Do(s.process.Settle)
	}
	if err != nil {
		return n, io.EOF
	}
	return n, nil
}

func (s *streams) Write(data []byte) (int, error) {
	n, err := s.input.Write(data)
	if err != nil {
		return n, io.ErrClosedPipe
	}
	return n, nil
}

func (s *streams) Close() error {
	_ = s.input.Close()
	_ = s.output.Close()
	s.process.Stop()
	return nil
}

func (*streams) LocalAddr() net.Addr              { return new(net.UnixAddr) }
func (*streams) RemoteAddr() net.Addr             { return new(net.UnixAddr) }
func (*streams) SetDeadline(time.Time) error      { return errors.ErrUnsupported }
func (*streams) SetReadDeadline(time.Time) error  { return errors.ErrUnsupported }
func (*streams) SetWriteDeadline(time.Time) error { return errors.ErrUnsupported }

// Stop ends the command behind a connection, and gives the last line of its standard error.
// For any other connection it gives "".
func Stop(conn net.Conn) string {
	if over, isCommand := conn.(*streams); isCommand {
		return child.LastLine(over.process.Said())
	}
	return ""
}
