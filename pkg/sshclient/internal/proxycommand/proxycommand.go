// Package proxycommand runs a ProxyCommand, and gives the connection that it makes.
package proxycommand

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/kubectl-belay/belay/internal/capped"
	"github.com/kubectl-belay/belay/pkg/sshclient/internal/fdpass"
)

const (
	// hangUpTime is how long a command gets to undo what it set up, such as a session with a cloud.
	hangUpTime = 2 * time.Second
	keptStderr = 4 << 10
)

// Command is a ProxyCommand, which can be run once.
type Command struct {
	process *exec.Cmd
	stderr  capped.Buffer
	exited  chan struct{}
}

// New starts nothing. A command that is not interactive gets no terminal, and no askpass program.
func New(line string, interactive bool) *Command {
	c := &Command{
		process: newProcess(line, interactive),
		stderr:  capped.Buffer{Limit: keptStderr, DropOldest: true},
		exited:  make(chan struct{}),
	}
	if !interactive {
		c.process.Env = append(os.Environ(), "SSH_ASKPASS_REQUIRE=never")
	}
	c.process.Stderr = &c.stderr
	c.process.WaitDelay = time.Second // its own children may hold the pipes
	tieToThread(c.process.SysProcAttr)
	return c
}

func (c *Command) start() error {
	started := make(chan error)
	go func() {
		defer close(c.exited)
		runtime.LockOSThread() // Linux ties the child's life to the thread that started it
		defer runtime.UnlockOSThread()
		err := c.process.Start()
		started <- err
		if err == nil {
			_ = c.process.Wait()
		}
	}()
	return <-started
}

// stop hangs up, as ssh does, and gives the last line of the command's standard error.
func (c *Command) stop() string {
	if c.process.Process.Signal(syscall.SIGHUP) == nil { // never on Windows
		select {
		case <-c.exited:
		case <-time.After(hangUpTime):
		}
	}
	_ = c.process.Process.Kill()
	<-c.exited
	text := strings.TrimSpace(c.stderr.String())
	return text[strings.LastIndex(text, "\n")+1:]
}

// Connect gives a connection over the command's standard streams. Closing it ends the command.
func (c *Command) Connect() (net.Conn, error) {
	near, far := net.Pipe()
	c.process.Stdout = far
	input, err := c.process.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := c.start(); err != nil {
		return nil, err
	}
	go func() {
		_, _ = io.Copy(input, far)
		_ = input.Close()
	}()
	go func() {
		<-c.exited
		_ = far.Close()
	}()
	return streams{Conn: near, command: c}, nil
}

// ReceiveSocket is for ProxyUseFdpass: the command connects, hands its socket over, and exits.
func (c *Command) ReceiveSocket(ctx context.Context) (net.Conn, error) {
	near, far, err := fdpass.Pair()
	if err != nil {
		return nil, err
	}
	defer near.Close()
	stopWatching := context.AfterFunc(ctx, func() { _ = near.Close() })
	defer stopWatching()
	c.process.Stdin = far
	c.process.Stdout = far
	err = c.start()
	_ = far.Close()
	if err != nil {
		return nil, err
	}
	conn, err := fdpass.Receive(near)
	said := c.stop()
	if err != nil && said != "" {
		return nil, errors.New(said)
	}
	return conn, err
}

type streams struct {
	net.Conn
	command *Command
}

func (s streams) Close() error {
	err := s.Conn.Close()
	s.command.stop()
	return err
}

// Stop ends the command behind a connection, and gives the last line of its standard error.
// For any other connection it gives "".
func Stop(conn net.Conn) string {
	if over, isCommand := conn.(streams); isCommand {
		return over.command.stop()
	}
	return ""
}
