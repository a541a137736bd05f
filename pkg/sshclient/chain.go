package sshclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"

	"github.com/kubectl-belay/belay/pkg/sshclient/internal/auth"
	"github.com/kubectl-belay/belay/pkg/sshclient/internal/hostkeys"
)

// masterUse says which hops may be reached through the user's ControlMaster.
type masterUse int

const (
	masterForNone masterUse = iota
	masterForJumps
	masterForAny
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
	// redial is set after the first time, when the terminal belongs to the user's command.
	redial  bool
	answers map[answersKey]*answers
}

// answers are those that a person gave for one hop, so that a redial can do without them.
type answers struct {
	hostKey  hostkeys.Pin
	password auth.SavedPassword
}

// answersKey has the hop's position, since private addresses repeat along a route.
type answersKey struct {
	position      int
	user, address string
}

func (d *Dialer) newChain(route Route, login Login) *chain {
	return &chain{dialer: d, route: route, login: login, answers: map[answersKey]*answers{}}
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
	for position, host := range slices.Backward(c.masterCandidates(hosts, masters)) {
		if client, attached := attachMaster(ctx, host); attached {
			c.dialer.report(Event{Kind: MasterReached, Hop: host.hop})
			return c.extend(ctx, client, hosts, position+1)
		}
	}
	first := c.newHandshake(hosts[0], 0)
	client, err := first.run(ctx, first.dialDirectly)
	if err != nil {
		return nil, err
	}
	return c.extend(ctx, client, hosts, 1)
}

// connectThrough starts from a host that stays the caller's.
func (c *chain) connectThrough(ctx context.Context, from forwarder) (*Client, error) {
	hosts, err := c.resolve(ctx)
	if err != nil {
		return nil, err
	}
	first := c.newHandshake(hosts[0], 0)
	client, err := first.run(ctx, first.dialThrough(from))
	if err != nil {
		return nil, err
	}
	return c.extend(ctx, client, hosts, 1)
}

// extend goes on from a client to the last host. If it fails, it closes the client.
func (c *chain) extend(ctx context.Context, client *Client, hosts []host, start int) (*Client, error) {
	for position := start; position < len(hosts); position++ {
		handshake := c.newHandshake(hosts[position], position)
		next, err := handshake.run(ctx, handshake.dialThrough(client))
		if err != nil {
			_ = client.Close()
			return nil, err
		}
		next.follow(client)
		client = next
	}
	return client, nil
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
	hosts, err := c.dialer.resolveRoute(ctx, route, 0)
	if err != nil {
		return nil, err
	}
	hosts[last].identityFile = c.login.IdentityFile
	return hosts, nil
}

// masterCandidates gives the leading hosts for which a ControlMaster will do. One was checked against other
// known_hosts than a KnownHostsFile, and logged in with other keys than an IdentityFile.
func (c *chain) masterCandidates(hosts []host, masters masterUse) []host {
	switch {
	case masters == masterForNone || c.dialer.options.KnownHostsFile != "":
		return nil
	case masters == masterForJumps || c.login.IdentityFile != "":
		return hosts[:len(hosts)-1]
	default:
		return hosts
	}
}

func (c *chain) newHandshake(host host, position int) *handshake {
	key := answersKey{position: position, user: host.settings.Get("user"), address: host.settings.Address()}
	if c.answers[key] == nil {
		c.answers[key] = new(answers)
	}
	return &handshake{host: host, dialer: c.dialer, redial: c.redial, answers: c.answers[key]}
}
