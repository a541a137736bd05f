package sshclient

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
)

const maxRedialPause = 5 * time.Second

// Link is a connection that heals: once it is lost, the next use logs in again. That login checks
// every host key afresh, and never prompts. A Link is safe for concurrent use.
type Link struct {
	chain   *chain
	current atomic.Pointer[Client]
	life    context.Context
	end     context.CancelFunc

	// One redial runs at a time, and only it touches the fields below.
	redials   singleflight.Group
	pauses    backoff
	notBefore time.Time
	refusal   error
	// reportLoss acts once, so that the loss is always told before the return.
	reportLoss func()
}

// Hold is Dial for a connection that only forwards, and so may be the user's ControlMaster.
func (d *Dialer) Hold(ctx context.Context, route Route, login Login) (*Link, error) {
	chain := d.newChain(route, login)
	client, err := chain.connect(ctx, masterForAny)
	if err != nil {
		return nil, err
	}
	chain.redial = true
	l := &Link{chain: chain}
	l.life, l.end = context.WithCancel(context.Background())
	l.adopt(client)
	return l, nil
}

// DialContext is Client.DialContext, over a new login if the last one was lost.
func (l *Link) DialContext(ctx context.Context, network, address string) (conn net.Conn, err error) {
	for range 2 { // this very dial may be what finds the loss
		var client *Client
		client, err = l.client(ctx)
		if err != nil {
			return nil, err
		}
		conn, err = client.DialContext(ctx, network, address)
		if err == nil || client.life.Err() == nil {
			break
		}
	}
	return conn, err
}

// Dial is Dialer.Dial through the link. The new Client does not heal.
func (l *Link) Dial(ctx context.Context, route Route, login Login) (*Client, error) {
	return l.chain.dialer.newChain(route, login).connectThrough(ctx, l)
}

// Close ends the connection for good.
func (l *Link) Close() error {
	l.end()
	return l.current.Load().Close()
}

func (l *Link) adopt(client *Client) {
	l.pauses = backoff{limit: maxRedialPause}
	l.refusal = nil
	l.reportLoss = sync.OnceFunc(func() {
		if l.life.Err() == nil {
			l.chain.dialer.report(Event{Kind: LinkLost, Hop: client.hop, Err: context.Cause(client.life)})
		}
	})
	context.AfterFunc(client.life, l.reportLoss)
	l.current.Store(client)
	if l.life.Err() != nil {
		_ = client.Close()
	}
}

func (l *Link) client(ctx context.Context) (*Client, error) {
	client := l.current.Load()
	if client.life.Err() == nil {
		return client, nil
	}
	select {
	case result := <-l.redials.DoChan("", func() (any, error) { return nil, l.redial() }):
		return l.current.Load(), result.Err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// redial keeps trying for as long as one dial may take, unless the host answers and says no.
func (l *Link) redial() error {
	lost := l.current.Load()
	if lost.life.Err() == nil {
		return nil
	}
	if l.refusal != nil && time.Now().Before(l.notBefore) {
		return l.refusal
	}
	l.reportLoss()
	_ = lost.Close()
	deadline := time.Now().Add(lost.timeout)
	for sleep(l.life, time.Until(l.notBefore)) {
		client, err := l.logInAgain(lost)
		if err == nil {
			l.chain.dialer.report(Event{Kind: LinkBack, Hop: client.hop})
			l.adopt(client)
			return nil
		}
		l.notBefore = time.Now().Add(l.pauses.next())
		l.refusal = nil
		if !isTransient(err) {
			l.refusal = err
			return err
		}
		if l.notBefore.After(deadline) {
			return err
		}
	}
	return net.ErrClosed
}

// logInAgain first goes round a ControlMaster whose link was silent: it would still greet us.
func (l *Link) logInAgain(lost *Client) (*Client, error) {
	if lost.overMaster && errors.Is(context.Cause(lost.life), ErrSilent) {
		client, err := l.chain.connect(l.life, masterForNone)
		if err == nil {
			return client, nil
		}
	}
	return l.chain.connect(l.life, masterForAny)
}

func isTransient(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && (failure.Failure == Unreachable || failure.Failure == TimedOut)
}
