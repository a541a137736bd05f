package sshclient

import (
	"context"
	"errors"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/kubectl-belay/belay/pkg/sshclient/internal/config"
	"github.com/kubectl-belay/belay/pkg/sshclient/internal/mux"
)

const (
	defaultAliveInterval = 15 * time.Second
	defaultAliveCount    = 3
)

// carrier is a way to hold a hop: a login of our own, or the user's ControlMaster.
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

// loginCarrier is a login of our own.
type loginCarrier struct {
	*ssh.Client
	wire          *wire
	aliveInterval time.Duration
	aliveCount    int
}

func newLoginCarrier(client *ssh.Client, wire *wire, settings *config.Settings) *loginCarrier {
	return &loginCarrier{
		Client:        client,
		wire:          wire,
		aliveInterval: settings.Seconds("serveraliveinterval", defaultAliveInterval),
		aliveCount:    settings.Number("serveralivecountmax", defaultAliveCount),
	}
}

func (c *loginCarrier) keepAlive(ctx context.Context) error {
	for sleep(ctx, c.aliveInterval) {
		if err := c.probe(ctx, c.aliveInterval*time.Duration(c.aliveCount)); err != nil {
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

// masterCarrier is the user's ControlMaster. It only forwards.
type masterCarrier struct {
	*mux.Master
}

var errMasterSilent = because(ErrSilent, "no answer came through the ControlMaster")

// attachMaster fails where the host has no ControlPath, or no master runs there.
func attachMaster(ctx context.Context, host host) (client *Client, attached bool) {
	path := host.settings.Optional("controlpath")
	if path == "" {
		return nil, false
	}
	ctx, cancel := context.WithTimeout(ctx, host.timeout)
	defer cancel()
	master, err := mux.Attach(ctx, path)
	if err != nil {
		return nil, false
	}
	client = newClient(masterCarrier{master}, host)
	client.overMaster = true
	return client, true
}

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
