package sshclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync/atomic"

	"github.com/kubectl-belay/belay/pkg/sshclient/internal/auth"
	"github.com/kubectl-belay/belay/pkg/sshclient/internal/hostkeys"
)

// forwarder is a host that connects onward.
type forwarder interface {
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
}

// chain logs in along a route, hop by hop. It can do so again, but only once at a time.
type chain struct {
	dialer *Dialer
	route  Route
	login  Login
	use    purpose
	// redial is set while the terminal may belong to the user's command.
	redial    bool
	histories map[historyKey]*history
}

// history is what earlier logins to one hop have settled, so that a redial can do without a person.
type history struct {
	loggedIn   bool
	hostKey    hostkeys.Pin
	password   auth.SavedPassword
	challenged atomic.Bool
	// gap is why the hop was handed to ssh, if it was.
	gap error
}

// historyKey has the hop's position, since private addresses repeat along a route.
type historyKey struct {
	position      int
	user, address string
}

func (d *Dialer) newChain(route Route, login Login, use purpose) *chain {
	return &chain{dialer: d, route: route, login: login, use: use, histories: map[historyKey]*history{}}
}

// connect starts from this computer.
func (c *chain) connect(ctx context.Context, masters masterUse) (*Client, error) {
	hosts, err := c.resolve(ctx)
	if err != nil {
		return nil, err
	}
	hosts, err = c.dialer.prependJumps(ctx, hosts)
	if err != nil {
		return nil, err
	}
	master, err := c.furthestMaster(ctx, c.masterCandidates(hosts, masters))
	if err != nil {
		return nil, err
	}
	if master.client != nil {
		c.dialer.report(Event{Kind: MasterReached, Hop: master.client.hop})
		return c.extend(ctx, master.client, hosts, master.next)
	}
	return c.start(ctx, nil, hosts)
}

// connectThrough starts from a host that stays the caller's.
func (c *chain) connectThrough(ctx context.Context, from forwarder) (*Client, error) {
	hosts, err := c.resolve(ctx)
	if err != nil {
		return nil, err
	}
	return c.start(ctx, from, hosts)
}

func (c *chain) start(ctx context.Context, from forwarder, hosts []host) (*Client, error) {
	client, err := c.logIn(ctx, hosts[0], 0, from)
	if err != nil {
		return nil, err
	}
	return c.extend(ctx, client, hosts, 1)
}

// extend goes on from a client to the last host. If it fails, it closes the client.
func (c *chain) extend(ctx context.Context, client *Client, hosts []host, start int) (*Client, error) {
	for position := start; position < len(hosts); position++ {
		next, err := c.logIn(ctx, hosts[position], position, client)
		if err != nil {
			_ = client.Close()
			return nil, err
		}
		next.follow(client)
		client = next
	}
	return client, nil
}

func (c *chain) logIn(ctx context.Context, host host, position int, from forwarder) (*Client, error) {
	handshake := c.newHandshake(host, position, from)
	client, err := handshake.run(ctx, handshake.logInOrHandOver)
	if err == nil {
		c.dialer.report(Event{Kind: HopReached, Hop: host.hop, BySSH: handshake.history.gap != nil})
	}
	return client, err
}

// resolve reads ssh_config afresh, and applies the Login to the last hop.
func (c *chain) resolve(ctx context.Context) ([]host, error) {
	if len(c.route) == 0 {
		return nil, errors.New("the route has no hop")
	}
	route := slices.Clone(c.route)
	last := len(route) - 1
	route[last].User = cmp.Or(c.login.User, route[last].User)
	if c.login.IdentityFile != "" {
		if _, err := os.Stat(c.login.IdentityFile); err != nil {
			return nil, &Error{Failure: BadSettings, Hop: route[last], Err: fmt.Errorf("cannot read the key: %w", err)}
		}
	}
	hosts, err := c.dialer.resolveRoute(ctx, route, 0, c.use)
	if err != nil {
		return nil, err
	}
	hosts[last].identityFile = c.login.IdentityFile
	return hosts, nil
}

func (c *chain) newHandshake(host host, position int, from forwarder) *handshake {
	key := historyKey{position: position, user: host.settings.Get("user"), address: host.settings.Address()}
	if c.histories[key] == nil {
		c.histories[key] = new(history)
	}
	mayPromptLater := c.dialer.options.MayPromptLater
	return &handshake{
		host:    host,
		dialer:  c.dialer,
		from:    from,
		redial:  c.redial,
		mayAsk:  !c.redial || mayPromptLater != nil && mayPromptLater(),
		history: c.histories[key],
		turn:    c.dialer.turns[c.use],
	}
}
