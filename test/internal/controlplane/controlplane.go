//go:build unix

// Package controlplane stands in for a control plane's sshd. It runs no command: it answers each as
// the one that reads the admin kubeconfig. The lab has the real thing.
package controlplane

import (
	"context"
	"fmt"
	"io"
	"net"
	"strconv"

	"golang.org/x/crypto/ssh"

	"github.com/kubectl-belay/belay/test/internal/sshd"
)

// Machine lets any key in. Set its first three fields before Start.
type Machine struct {
	AdminKubeconfig string
	// OwnAddress is the one that it gives in $SSH_CONNECTION.
	OwnAddress string
	// Reaches maps each address that it forwards to onto the real one. It refuses all others.
	Reaches map[string]string

	Port    string
	hostKey sshd.Key
}

// Start listens on 127.0.0.1 until the context ends.
func (m *Machine) Start(ctx context.Context) error {
	m.hostKey = sshd.NewKey()
	signer, err := ssh.ParsePrivateKey(m.hostKey.Private)
	if err != nil {
		return err
	}
	letIn := func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) { return new(ssh.Permissions), nil }
	config := &ssh.ServerConfig{PublicKeyCallback: letIn}
	config.AddHostKey(signer)
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	_, m.Port, _ = net.SplitHostPort(listener.Addr().String())
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go m.serve(ctx, conn, config)
		}
	}()
	return nil
}

// KnownHostsLine makes a client trust the machine.
func (m *Machine) KnownHostsLine() string {
	return "[127.0.0.1]:" + m.Port + " " + m.hostKey.Public + "\n"
}

func (m *Machine) serve(ctx context.Context, conn net.Conn, config *ssh.ServerConfig) {
	defer conn.Close()
	_, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for offered := range channels {
		if offered.ChannelType() == "session" {
			go m.answer(offered)
		} else {
			go m.forward(ctx, offered)
		}
	}
}

const answer = `--- belay: the connection follows ---
127.0.0.1 50000 %s 22
--- belay: the file follows ---
%s`

func (m *Machine) answer(offered ssh.NewChannel) {
	session, requests, err := offered.Accept()
	if err != nil {
		return
	}
	defer session.Close()
	for request := range requests {
		_ = request.Reply(request.Type == "exec", nil)
		if request.Type == "exec" {
			_, _ = fmt.Fprintf(session, answer, m.OwnAddress, m.AdminKubeconfig)
			_, _ = session.SendRequest("exit-status", false, make([]byte, 4))
			return
		}
	}
}

func (m *Machine) forward(ctx context.Context, offered ssh.NewChannel) {
	var wanted struct {
		Host     string
		Port     uint32
		From     string
		FromPort uint32
	}
	_ = ssh.Unmarshal(offered.ExtraData(), &wanted) // what cannot be read leads nowhere
	address, known := m.Reaches[net.JoinHostPort(wanted.Host, strconv.Itoa(int(wanted.Port)))]
	if !known {
		_ = offered.Reject(ssh.ConnectionFailed, "Connection refused")
		return
	}
	far, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		_ = offered.Reject(ssh.ConnectionFailed, err.Error())
		return
	}
	defer far.Close()
	near, requests, err := offered.Accept()
	if err != nil {
		return
	}
	defer near.Close()
	go ssh.DiscardRequests(requests)
	go func() {
		_, _ = io.Copy(far, near)
		_ = far.Close()
	}()
	_, _ = io.Copy(near, far)
}
