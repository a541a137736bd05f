package sshclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
)

const defaultTimeout = 10 * time.Second

// Prompter asks a person. Its methods may be called from several goroutines.
type Prompter interface {
	Confirm(ctx context.Context, question string) (bool, error)
	Secret(ctx context.Context, prompt string) ([]byte, error)
}

// Options override ssh_config for every hop. The zero value overrides nothing and never prompts.
type Options struct {
	// ConfigFile replaces the user's and the system's ssh_config, as `ssh -F` does.
	ConfigFile string
	// KnownHostsFile replaces UserKnownHostsFile.
	KnownHostsFile string
	// Timeout bounds each hop, from dial to login. Zero means ConnectTimeout, else 10 seconds.
	Timeout time.Duration
	// AcceptNew trusts and records the key of a host that is not known yet.
	AcceptNew bool
	Prompter  Prompter
}

// Login overrides ssh_config for the final hop alone.
type Login struct {
	User string
	// IdentityFile is then the only key that is offered.
	IdentityFile string
}

// Dialer makes connections, and remembers the keys that it unlocked. It is safe for concurrent use.
type Dialer struct {
	options   Options
	unlocking sync.Mutex
	unlocked  map[string]ssh.Signer
}

// NewDialer opens no connection.
func NewDialer(options Options) *Dialer {
	return &Dialer{options: options, unlocked: map[string]ssh.Signer{}}
}

// Dial logs in to the route's last hop, through the others. With a nil from, the first hop is
// reached as ssh_config says, by its own ProxyJump or ProxyCommand if it has one; otherwise
// through from, which stays the caller's to close. The context bounds the dial, not the Client.
// A failure is an *Error, unless the context ended.
func (d *Dialer) Dial(ctx context.Context, from *Client, route Route, login Login) (*Client, error) {
	if len(route) == 0 {
		return nil, errors.New("the route has no hop")
	}
	route = slices.Clone(route)
	final := &route[len(route)-1]
	final.User = cmp.Or(login.User, final.User)
	if login.IdentityFile != "" {
		if _, err := os.Stat(login.IdentityFile); err != nil {
			return nil, &Error{Failure: BadSettings, Hop: *final, Err: fmt.Errorf("cannot read the key: %w", err)}
		}
	}
	hops, err := d.resolveRoute(ctx, route, from == nil)
	if err != nil {
		return nil, err
	}
	var reached *Client
	for i, hop := range hops {
		next := &attempt{Dialer: d, settings: hop}
		if i == len(hops)-1 {
			next.identityFile = login.IdentityFile
		}
		client, err := next.connect(ctx, cmp.Or(reached, from))
		if err != nil {
			if reached != nil {
				_ = reached.Close()
			}
			return nil, err
		}
		client.previous, reached = reached, client
	}
	return reached, nil
}

// resolveRoute gives each hop's settings, after those of the first hop's own jumps if asked.
func (d *Dialer) resolveRoute(ctx context.Context, route Route, followJumps bool) ([]*settings, error) {
	var hops []*settings
	for len(route) > 0 {
		hop := route[len(route)-1]
		route = route[:len(route)-1]
		if len(hops) == maxHops {
			return nil, &Error{Failure: BadSettings, Hop: hop, Err: fmt.Errorf("its ProxyJump settings loop, or take more than %d hops", maxHops)}
		}
		s, err := d.resolve(ctx, hop)
		if err != nil {
			return nil, err
		}
		hops = slices.Insert(hops, 0, s)
		if len(route) == 0 && followJumps {
			if route, err = s.jumps(); err != nil {
				return nil, err
			}
		}
	}
	return hops, nil
}

func (d *Dialer) resolve(ctx context.Context, hop Hop) (*settings, error) {
	if err := hop.validate(); err != nil {
		return nil, &Error{Failure: BadSettings, Hop: hop, Err: err}
	}
	bounded, cancel := context.WithTimeout(ctx, max(d.options.Timeout, defaultTimeout))
	defer cancel()
	s, err := resolve(bounded, d.options.ConfigFile, hop)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if err != nil {
		return nil, &Error{Failure: BadSettings, Hop: hop, Err: err}
	}
	return s, nil
}

func (s *settings) jumps() (Route, error) {
	text := s.optional("proxyjump")
	if text == "" {
		return nil, nil
	}
	route, err := ParseRoute(s.expandTokens(text))
	if err != nil {
		return nil, &Error{Failure: BadSettings, Hop: s.hop, Err: fmt.Errorf("its ProxyJump %q: %w", text, err)}
	}
	return route, nil
}

// Entry is what ssh_config says of the way to a host.
type Entry struct {
	HasHostName     bool
	HasProxyCommand bool
	ProxyJump       Route
}

// HasProxy says whether the host has a way of its own to be reached.
func (e Entry) HasProxy() bool { return e.HasProxyCommand || len(e.ProxyJump) > 0 }

// Lookup reads the hop's ssh_config entry, and opens no connection.
func (d *Dialer) Lookup(ctx context.Context, hop Hop) (Entry, error) {
	s, err := d.resolve(ctx, hop)
	if err != nil {
		return Entry{}, err
	}
	jumps, err := s.jumps()
	return Entry{
		HasHostName:     !strings.EqualFold(s.get("hostname"), hop.Host),
		HasProxyCommand: s.optional("proxycommand") != "",
		ProxyJump:       jumps,
	}, err
}
