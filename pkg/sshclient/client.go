package sshclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/kubectl-belay/belay/pkg/sshclient/internal/mux"
)

// Client is a logged-in connection. It is safe for concurrent use. It closes itself when the
// host stops answering keepalives, so nothing that reads from it waits for ever.
type Client struct {
	carrier carrier
	hop     Hop
	timeout time.Duration
	// jump is the client that was made to reach this one, if any.
	jump atomic.Pointer[Client]
	// overMaster says that a ControlMaster carries this hop, or one before it.
	overMaster bool
	// life ends, with the reason as its cause, when the connection does.
	life context.Context
	end  context.CancelCauseFunc
}

var errClosedByHost = errors.New("the connection was closed")

func newClient(over carrier, host host) *Client {
	c := &Client{carrier: over, hop: host.hop, timeout: host.timeout}
	_, c.overMaster = over.(masterCarrier)
	c.life, c.end = context.WithCancelCause(context.Background())
	go func() {
		_ = over.Wait()
		c.end(errClosedByHost)
	}()
	go c.watchForSleep()
	go func() {
		if err := over.keepAlive(c.life); err != nil {
			c.giveUp(err)
		}
	}()
	return c
}

const (
	clockCheckInterval = 2 * time.Second
	// sleepThreshold is a jump of the clock that only a suspended computer explains.
	sleepThreshold = 10 * time.Second
)

// watchForSleep tests the link once the computer wakes. It is most likely dead by then, and the
// keepalives, whose timers slept too, would take a minute to say so.
func (c *Client) watchForSleep() {
	wallClock := func() time.Time { return time.Now().Round(0) }
	for before := wallClock(); sleep(c.life, clockCheckInterval); before = wallClock() {
		if wallClock().Sub(before) < sleepThreshold {
			continue
		}
		err := c.carrier.probe(c.life, c.timeout)
		if err != nil && !errors.Is(err, errMasterSilent) {
			c.giveUp(err)
		}
	}
}

// follow makes the client the owner of the one that it was dialled through.
func (c *Client) follow(jump *Client) {
	c.jump.Store(jump)
	c.overMaster = jump.overMaster
}

// DialContext connects to an address as the host sees it: the host resolves the name.
// The connection takes no deadlines. A failure is an *Error, unless the context ended.
func (c *Client) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	bounded, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	conn, err := c.carrier.DialContext(bounded, network, address)
	if err == nil {
		return conn, nil
	}
	timedOut := bounded.Err() != nil && ctx.Err() == nil
	refusal, refused := errors.AsType[*ssh.OpenChannelError](err)
	failure := TargetUnreachable
	switch {
	case timedOut && c.blamesTarget(ctx):
		err = because(ErrSilent, "got no answer from %s within %s", address, c.timeout)
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case errors.Is(err, mux.ErrRefused):
		err = because(ErrUntold,
			"cannot reach %s, or does not allow forwarding there: your ControlMaster does not say which", address)
	case refused && refusal.Reason == ssh.Prohibited:
		failure = ForwardingRefused
		err = fmt.Errorf("its sshd does not allow forwarding to %s", address)
	case refused:
		err = because(reasonIn(refusal.Message), "cannot reach %s: %s", address, refusal.Message)
	default:
		c.giveUp(errClosedByHost)
		failure = Unreachable
		err = fmt.Errorf("the SSH connection was lost: %w", context.Cause(c.life))
	}
	return nil, &Error{Failure: failure, Hop: c.hop, Err: err}
}

// blamesTarget tells a silent target from a silent host, and gives up the second. A ControlMaster
// cannot tell, so it is given up, and the target is named all the same.
func (c *Client) blamesTarget(ctx context.Context) bool {
	err := c.carrier.probe(ctx, c.timeout)
	if err != nil {
		c.giveUp(err)
	}
	return errors.Is(err, errMasterSilent) || c.life.Err() == nil
}

// Run runs a command line in the remote user's shell, and returns when it has exited or the
// context has ended. In the second case the streams may be in use until the Client is closed.
// A command that fails gives an *ssh.ExitError.
func (c *Client) Run(ctx context.Context, command string, stdin io.Reader, stdout, stderr io.Writer) error {
	done := make(chan error, 1)
	go func() {
		session, err := c.carrier.NewSession()
		if err != nil {
			done <- err
			return
		}
		defer session.Close()
		stopWatching := context.AfterFunc(ctx, func() { _ = session.Close() })
		defer stopWatching()
		session.Stdin = stdin
		session.Stdout = stdout
		session.Stderr = stderr
		done <- session.Run(command)
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Close ends the connection, and those that Dial made to reach it.
func (c *Client) Close() error {
	c.end(net.ErrClosed)
	jump := c.jump.Load()
	if jump == nil {
		return c.carrier.Close()
	}
	// First, since closing a tunnelled connection needs an answer from the hop that carries it.
	err := jump.Close()
	_ = c.carrier.Close()
	return err
}

func (c *Client) giveUp(reason error) {
	c.end(reason)
	_ = c.Close()
}
