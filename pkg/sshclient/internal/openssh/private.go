package openssh

import (
	"context"
	"crypto/rand"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/kubectl-belay/belay/pkg/internal/userdir"
	"github.com/kubectl-belay/belay/pkg/sshclient/internal/child"
	"github.com/kubectl-belay/belay/pkg/sshclient/internal/fdpass"
)

// Private is a master that serves this process alone.
type Private struct {
	// Conn is the one connection to its socket. Closing it ends ssh.
	net.Conn
	process *child.Process
	over    net.Conn
}

// Liveness is ServerAliveInterval and ServerAliveCountMax. Only ssh can send the keepalives.
type Liveness struct {
	Interval time.Duration
	Count    int
}

// StartPrivate has ssh log in over a connection, which it takes over, or with nil dial the host itself.
// Its error is a *Failure, unless the context ended.
func StartPrivate(ctx context.Context, login Login, liveness Liveness, over net.Conn) (*Private, error) {
	folder, err := userdir.Temp("ssh")
	if err != nil {
		return nil, &Failure{Said: err.Error()}
	}
	socket := filepath.Join(folder, rand.Text()[:10])
	// With the socket gone, nobody else can use the login, and `kill -9` leaves no file.
	defer os.Remove(socket)
	options := []string{
		"ControlMaster=yes", "ControlPersist=no", "ControlPath=" + quotePath(socket),
		"ForwardAgent=no", "ForwardX11=no", "UpdateHostKeys=no", // -N alone would let the host open an agent channel
		"ServerAliveInterval=" + seconds(liveness.Interval), "ServerAliveCountMax=" + strconv.Itoa(liveness.Count),
	}
	if over != nil {
		options = append(options, "ProxyCommand=-", "ProxyUseFdpass=no")
	}
	login.Query.Jumps = ""

	p := &Private{over: over}
	p.process, err = startOver(login.command(options...), login.Process, over)
	if err != nil {
		return nil, &Failure{Said: err.Error()}
	}
	err = await(ctx, p.process, func() (err error) {
		p.Conn, err = new(net.Dialer).DialContext(ctx, "unix", socket)
		return err
	})
	if err != nil {
		p.process.Stop()
		return nil, err
	}
	return p, nil
}

// startOver joins ssh's standard streams to the connection, if there is one: that is what ProxyCommand=- means.
func startOver(command *exec.Cmd, options child.Options, over net.Conn) (*child.Process, error) {
	if over == nil {
		return child.Start(command, options)
	}
	near, far, err := fdpass.Pair()
	if err != nil {
		return nil, err
	}
	defer far.Close()
	command.Stdin = far
	command.Stdout = far
	go func() {
		_, _ = io.Copy(over, near)
		_ = over.Close()
	}()
	go func() {
		_, _ = io.Copy(near, over)
		_ = near.Close()
	}()
	return child.Start(command, options)
}

// Close ends ssh, and the connection that it was given.
func (p *Private) Close() error {
	p.process.Stop()
	if p.over != nil {
		_ = p.over.Close()
	}
	return p.Conn.Close()
}
