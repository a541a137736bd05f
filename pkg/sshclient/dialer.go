package sshclient

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/kubectl-belay/belay/pkg/sshclient/internal/auth"
)

// Dialer makes connections, and remembers the keys that it unlocked. It is safe for concurrent use.
type Dialer struct {
	options  Options
	unlocked auth.UnlockedKeys
	// terminal is held while a ProxyCommand or ssh has it.
	terminal sync.Mutex
	// turns are held from the dial to the end of a login that must not run beside another. Bastions have their
	// own, since a machine's dial may wait for its bastion to log in again.
	turns map[purpose]*semaphore.Weighted
}

// NewDialer opens no connection.
func NewDialer(options Options) *Dialer {
	turns := map[purpose]*semaphore.Weighted{
		forForwarding: semaphore.NewWeighted(1),
		forCommands:   semaphore.NewWeighted(1),
	}
	return &Dialer{options: options, turns: turns}
}

// Dial logs in to the route's last hop, through the others. With a nil from, the first hop is
// reached as ssh_config says, by its own ProxyJump or ProxyCommand if it has one; otherwise
// through from, which stays the caller's to close. The context bounds the dial, not the Client.
// The last hop is always a new login, never a ControlMaster's. A failure is an *Error, unless the
// context ended.
func (d *Dialer) Dial(ctx context.Context, from *Client, route Route, login Login) (*Client, error) {
	if from == nil {
		return d.newChain(route, login, forCommands).connect(ctx, masterForJumps)
	}
	return d.newChain(route, login, forCommands).connectThrough(ctx, from)
}

func (d *Dialer) loginTimeout() time.Duration {
	return cmp.Or(d.options.LoginTimeout, max(d.options.Timeout, defaultLoginTimeout))
}

func (d *Dialer) report(event Event) {
	if d.options.Report != nil {
		d.options.Report(event)
	}
}

// Entry is what ssh_config says of the way to a host.
type Entry struct {
	// HasHostName says that the name is an alias of another.
	HasHostName bool
	ProxyJump   Route

	hasProxyCommand bool
}

// HasProxy says whether the host has a way of its own to be reached.
func (e Entry) HasProxy() bool { return e.hasProxyCommand || len(e.ProxyJump) > 0 }

// Lookup reads the hop's ssh_config entry, and opens no connection.
func (d *Dialer) Lookup(ctx context.Context, hop Hop) (Entry, error) {
	resolved, err := d.resolve(ctx, hop, nil, forCommands)
	if err != nil {
		return Entry{}, err
	}
	jumps, err := resolved.proxyJump()
	return Entry{
		HasHostName:     !strings.EqualFold(resolved.settings.Get("hostname"), hop.Host),
		hasProxyCommand: resolved.usesProxyCommand(),
		ProxyJump:       jumps,
	}, err
}
