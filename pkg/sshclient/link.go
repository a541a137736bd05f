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

const (
	maxRedialPause = 5 * time.Second
	// firstLoginPause is how long the failure of a link that has never been up is repeated, with no dial.
	firstLoginPause = 2 * time.Second
	// personPause is the same after a login that may have rung a phone: clients retry without end.
	personPause = 30 * time.Second
)

// Link is a connection that heals: once it is lost, the next use logs in again. That login checks
// every host key afresh, and prompts only under Options.MayPromptLater. A Link is safe for concurrent use.
type Link struct {
	dialer *Dialer
	// current is nil until the first login.
	current atomic.Pointer[Client]
	life    context.Context
	end     context.CancelFunc
	redials singleflight.Group

	// mutex is held through a login, and guards the fields below.
	mutex     sync.Mutex
	chain     *chain
	pauses    backoff
	notBefore time.Time
	refusal   error
	// reportLoss acts once, so that the loss is always told before the return.
	reportLoss func()
}

// Hold is Dial for a connection that only forwards, and so may be the user's ControlMaster.
func (d *Dialer) Hold(ctx context.Context, route Route, login Login) (*Link, error) {
	link := d.NewLink(route, login)
	if err := link.Connect(ctx); err != nil {
		link.end()
		return nil, err
	}
	return link, nil
}

// NewLink is Hold for a link that may never be needed. It logs in at its first use, as after a loss.
func (d *Dialer) NewLink(route Route, login Login) *Link {
	l := &Link{dialer: d, chain: d.newChain(route, login, forForwarding)}
	l.life, l.end = context.WithCancel(context.Background())
	return l
}

// Connect logs in now, with prompts, unless the link has been up before.
func (l *Link) Connect(ctx context.Context) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.HasLoggedIn() {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stopWatching := context.AfterFunc(l.life, cancel)
	defer stopWatching()
	l.chain.redial = false
	return l.logInFirst(ctx)
}

// HasLoggedIn says whether the link has ever been up.
func (l *Link) HasLoggedIn() bool { return l.current.Load() != nil }

func (l *Link) logInFirst(ctx context.Context) error {
	began := time.Now()
	client, err := l.chain.connect(ctx, masterForAny)
	if err != nil {
		l.refusal = err
		l.notBefore = time.Now().Add(max(firstLoginPause, pauseForPerson(err, began)))
		return err
	}
	l.notBefore = time.Time{}
	l.adopt(client)
	return nil
}

// pauseForPerson takes a rejection that was slow in coming for one that a person gave.
func pauseForPerson(err error, began time.Time) time.Duration {
	failure, ok := errors.AsType[*Error](err)
	if ok && failure.Failure == LoginRejected && time.Since(began) > holdTime {
		return personPause
	}
	return 0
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
	return l.dialer.newChain(route, login, forCommands).connectThrough(ctx, l)
}

// Close ends the connection for good. It waits for a login to give the terminal back as it found it.
func (l *Link) Close() error {
	l.end()
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if client := l.current.Load(); client != nil {
		return client.Close()
	}
	return nil
}

func (l *Link) adopt(client *Client) {
	l.pauses = backoff{limit: maxRedialPause}
	l.refusal = nil
	l.reportLoss = sync.OnceFunc(func() {
		if l.life.Err() == nil {
			l.dialer.report(Event{Kind: LinkLost, Hop: client.hop, Err: context.Cause(client.life)})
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
	if client != nil && client.life.Err() == nil {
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
	l.mutex.Lock()
	defer l.mutex.Unlock()
	lost := l.current.Load()
	if lost != nil && lost.life.Err() == nil {
		return nil
	}
	if l.refusal != nil && time.Now().Before(l.notBefore) {
		return l.refusal
	}
	l.chain.redial = true
	if lost == nil {
		return l.logInFirst(l.life)
	}
	l.reportLoss()
	_ = lost.Close()
	deadline := time.Now().Add(lost.timeout)
	for sleep(l.life, time.Until(l.notBefore)) {
		began := time.Now()
		client, err := l.logInAgain(lost)
		if err == nil {
			l.dialer.report(Event{Kind: LinkBack, Hop: client.hop})
			l.adopt(client)
			return nil
		}
		l.notBefore = time.Now().Add(max(l.pauses.next(), pauseForPerson(err, began)))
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
