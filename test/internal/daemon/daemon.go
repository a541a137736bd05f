//go:build unix

// Package daemon starts servers on free loopback ports.
package daemon

import (
	"context"
	"net"
	"os/exec"
	"syscall"
	"time"

	"github.com/kubectl-belay/belay/internal/pinned"
	"github.com/kubectl-belay/belay/test/internal/shell"
)

// Daemon is a running server.
type Daemon struct {
	Log     *shell.Log
	command *exec.Cmd
	exited  chan struct{}
}

// Start returns once the server's output has matched ready. The context bounds only that wait.
func Start(ctx context.Context, command *exec.Cmd, ready string) (*Daemon, error) {
	d := &Daemon{Log: shell.NewLog(), command: command, exited: make(chan struct{})}
	command.Stdout, command.Stderr, command.WaitDelay = d.Log, d.Log, 100*time.Millisecond
	if command.SysProcAttr == nil {
		command.SysProcAttr = new(syscall.SysProcAttr)
	}
	command.SysProcAttr.Setsid = true
	tieToParent(command.SysProcAttr)
	if err := pinned.Start(command, d.wait); err != nil {
		return nil, err
	}
	if _, err := d.Log.Await(ctx, ready); err != nil {
		d.Stop()
		return nil, err
	}
	return d, nil
}

func (d *Daemon) wait() {
	_ = d.command.Wait()
	d.Log.End()
	close(d.exited)
}

// Stop kills the server.
func (d *Daemon) Stop() {
	_ = d.command.Process.Kill()
	<-d.exited
}

// OnFreePort tries again if start fails, since another process can take a port once it is found free.
func OnFreePort(ctx context.Context, start func(address string) (*Daemon, error)) (d *Daemon, address string, err error) {
	for range 3 {
		var listener net.Listener
		if listener, err = new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0"); err != nil {
			return nil, "", err
		}
		address = listener.Addr().String()
		_ = listener.Close()
		if d, err = start(address); err == nil || ctx.Err() != nil {
			break
		}
	}
	return d, address, err
}
