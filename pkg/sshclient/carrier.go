package sshclient

import (
	"context"
	"errors"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/kubectl-belay/belay/pkg/sshclient/internal/config"
	"github.com/kubectl-belay/belay/pkg/sshclient/internal/mux"
	"github.com/kubectl-belay/belay/pkg/sshclient/internal/openssh"
)

const (
	defaultAliveInterval = 15 * time.Second
	defaultAliveCount    = 3
)

// carrier is a way to hold a hop: a login of our own, one that ssh made for us, or the user's ControlMaster.
type carrier interface {
	forwarder
	NewSession() (*ssh.Session, error)
	// Wait returns once the connection has ended.
	Wait() error
	Close() error

	// keepAlive returns nil when the context ends, or else why the host counts as lost.
	keepAlive(ctx context.Context) error
	// probe is for a dial that got no answer. It gives why the host counts as lost, if it does.
	probe(ctx context.Context, timeout time.Duration) error
}

func livenessOf(settings *config.Settings) openssh.Liveness {
	return openssh.Liveness{
		Interval: settings.Seconds("serveraliveinterval", defaultAliveInterval),
		Count:    settings.Number("serveralivecountmax", defaultAliveCount),
	}
}

// loginCarrier is a login of our own.
type loginCarrier struct {
	*ssh.Client
	wire     *wire
	liveness openssh.Liveness
}

func (c *loginCarrier) keepAlive(ctx context.Context) error {
	for sleep(ctx, c.liveness.Interval) {
		if err := c.probe(ctx, c.liveness.Interval*time.Duration(c.liveness.Count)); err != nil {
			return err
		}
	}
	return nil
}

// probe sends a keepalive. Any data counts, since the answer may be queued behind a transfer.
func (c *loginCarrier) probe(ctx context.Context, timeout time.Duration) error {
	reads := c.wire.reads.Load()
	answered := make(chan error, 1)
	go func() {
		_, _, err := c.SendRequest("keepalive@openssh.com", true, nil)
		answered <- err
	}()
	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-answered:
			if err != nil {
				return errClosedByHost
			}
			return nil
		case <-time.After(timeout):
		}
		before := reads
		reads = c.wire.reads.Load()
		if reads == before {
			return because(ErrSilent, "it was silent for %s", timeout)
		}
	}
}

// sshCarrier is a login that the user's ssh made, and keeps for this process alone.
type sshCarrier struct {
	*ssh.Client
	master *openssh.Private
}

func (c sshCarrier) Close() error { return c.master.Close() }

// keepAlive leaves that to ssh, which exits when the host is silent.
func (sshCarrier) keepAlive(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

// probe asks for a channel that no host has, since ssh passes no keepalives on. A refusal is an answer.
func (c sshCarrier) probe(ctx context.Context, timeout time.Duration) error {
	answered := make(chan error, 1)
	go func() {
		_, _, err := c.OpenChannel("keepalive@openssh.com", nil)
		answered <- err
	}()
	select {
	case <-ctx.Done():
		return nil
	case <-time.After(timeout):
		return because(ErrSilent, "it was silent for %s", timeout)
	case err := <-answered:
		if _, refused := errors.AsType[*ssh.OpenChannelError](err); err != nil && !refused {
			return errClosedByHost
		}
		return nil
	}
}

// masterCarrier is the user's ControlMaster. It only forwards.
type masterCarrier struct {
	*mux.Master
}

var errMasterSilent = because(ErrSilent, "no answer came through the ControlMaster")

func (masterCarrier) NewSession() (*ssh.Session, error) {
	return nil, errors.New("no command is run through a ControlMaster")
}

// keepAlive leaves that to the master's own.
func (masterCarrier) keepAlive(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

// probe blames the master, which passes no keepalives on.
func (masterCarrier) probe(context.Context, time.Duration) error { return errMasterSilent }
