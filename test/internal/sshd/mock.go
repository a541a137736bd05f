//go:build unix

package sshd

import (
	"context"
	"fmt"
	"io"
	"net"
	"sync/atomic"

	"golang.org/x/crypto/ssh"
)

// Mock is an SSH server for what sshd cannot be made to do here: to log in as Duo or Tailscale does, and to
// have a private network of its own. Set its fields, and then call Start.
type Mock struct {
	// Config holds the ways to log in.
	Config ssh.ServerConfig
	// Network gives the real address of each that a client may ask for.
	Network map[string]string
	// Answer, if it is set, gives the output of a command. Nothing is ever run.
	Answer func(command string) string

	Address string
	HostKey Key
	// Logins counts those that have succeeded, and Channels the connections that were forwarded.
	Logins, Channels atomic.Int32
}

// Start listens until the context ends.
func (m *Mock) Start(ctx context.Context) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	m.Address = listener.Addr().String()
	m.HostKey = NewKey()
	signer, err := ssh.ParsePrivateKey(m.HostKey.Private)
	if err != nil {
		return err
	}
	m.Config.AddHostKey(signer)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			context.AfterFunc(ctx, func() { _ = conn.Close() })
			go m.serve(ctx, conn)
		}
	}()
	return nil
}

// KnownHostsLine makes a client trust the server.
func (m *Mock) KnownHostsLine() string {
	host, port, _ := net.SplitHostPort(m.Address)
	return fmt.Sprintf("[%s]:%s %s\n", host, port, m.HostKey.Public)
}

func (m *Mock) serve(ctx context.Context, conn net.Conn) {
	_, channels, requests, err := ssh.NewServerConn(conn, &m.Config)
	if err != nil {
		return
	}
	m.Logins.Add(1)
	go ssh.DiscardRequests(requests)
	for opened := range channels {
		switch {
		case opened.ChannelType() == "direct-tcpip":
			go m.forward(ctx, opened)
		case opened.ChannelType() == "session" && m.Answer != nil:
			go m.answer(opened)
		default:
			_ = opened.Reject(ssh.UnknownChannelType, "no such channel")
		}
	}
}

func (m *Mock) forward(ctx context.Context, opened ssh.NewChannel) {
	var request struct {
		Host string
		Port uint32
		Rest []byte `ssh:"rest"`
	}
	_ = ssh.Unmarshal(opened.ExtraData(), &request) // no address is then found
	address, found := m.Network[net.JoinHostPort(request.Host, fmt.Sprint(request.Port))]
	if !found {
		_ = opened.Reject(ssh.ConnectionFailed, "No route to host")
		return
	}
	server, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		_ = opened.Reject(ssh.ConnectionFailed, "Connection refused")
		return
	}
	defer server.Close()
	m.Channels.Add(1)
	channel, requests, err := opened.Accept()
	if err != nil {
		return
	}
	defer channel.Close()
	go ssh.DiscardRequests(requests)
	go func() {
		_, _ = io.Copy(server, channel)
		_ = server.(*net.TCPConn).CloseWrite()
	}()
	_, _ = io.Copy(channel, server)
}

func (m *Mock) answer(opened ssh.NewChannel) {
	channel, requests, err := opened.Accept()
	if err != nil {
		return
	}
	defer channel.Close()
	for request := range requests {
		var exec struct{ Command string }
		isCommand := request.Type == "exec" && ssh.Unmarshal(request.Payload, &exec) == nil
		_ = request.Reply(isCommand, nil)
		if isCommand {
			_, _ = io.WriteString(channel, m.Answer(exec.Command))
			_, _ = channel.SendRequest("exit-status", false, make([]byte, 4))
			return
		}
	}
}
