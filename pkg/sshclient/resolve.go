package sshclient

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kubectl-belay/belay/pkg/sshclient/internal/config"
)

// host is a hop with its settings.
type host struct {
	hop      Hop
	query    config.Query
	settings *config.Settings
	timeout  time.Duration
	// timeoutIsSet tells the user's own timeout from a default.
	timeoutIsSet bool
	// identityFile is set for the last hop alone, by Login.
	identityFile string
}

// purpose is what a host is logged in to for.
type purpose int

const (
	forForwarding purpose = iota
	forCommands
)

func (h host) usesProxyCommand() bool { return h.settings.Optional("proxycommand") != "" }
func (h host) hasJumps() bool         { return h.settings.Optional("proxyjump") != "" }

func (h host) fail(failure Failure, err error) *Error {
	return &Error{Failure: failure, Hop: h.hop, Err: err}
}

// resolve reads the settings of a hop that is reached through the jumps.
func (d *Dialer) resolve(ctx context.Context, hop Hop, jumps Route, use purpose) (host, error) {
	for _, each := range append(slices.Clone(jumps), hop) {
		if err := each.validate(configuredUserPattern); err != nil {
			return host{}, &Error{Failure: BadSettings, Hop: each, Err: err}
		}
	}
	bounded, cancel := context.WithTimeout(ctx, max(d.loginTimeout(), defaultTimeout))
	defer cancel()
	said := d.newMessages(hop)
	defer said.end()
	said.mayWaitForPerson()
	query := config.Query{
		File:       d.options.ConfigFile,
		User:       hop.User,
		Host:       hop.Host,
		Port:       hop.Port,
		Jumps:      jumps.String(),
		Forwarding: use == forForwarding,
	}
	settings, err := config.Resolve(bounded, query, said)
	if ctx.Err() != nil {
		return host{}, context.Cause(ctx)
	}
	if err != nil {
		return host{}, &Error{Failure: BadSettings, Hop: hop, Err: err}
	}
	configured, err := parseProxyJump(settings.Optional("proxyjump"))
	if err == nil {
		settings.JumpHost = configured[len(configured)-1].Host
	}
	if d.options.KnownHostsOnly {
		settings.Set("stricthostkeychecking", "yes")
	}
	timeout := cmp.Or(d.options.Timeout, settings.Seconds("connecttimeout", 0))
	return host{
		hop:          hop,
		query:        query,
		settings:     settings,
		timeout:      cmp.Or(timeout, d.options.DefaultTimeout, defaultTimeout),
		timeoutIsSet: timeout != 0,
	}, nil
}

// resolveRoute reads the settings of each hop. later counts those that will follow the route,
// and use is its last hop's.
func (d *Dialer) resolveRoute(ctx context.Context, route Route, later int, use purpose) ([]host, error) {
	if len(route)+later > maxHops {
		return nil, jumpLoop(route[len(route)-1])
	}
	hosts := make([]host, len(route))
	for i, hop := range slices.Backward(route) {
		resolved, err := d.resolve(ctx, hop, route[:i], use)
		if err != nil {
			return nil, err
		}
		hosts[i] = resolved
		use = forForwarding
	}
	return hosts, nil
}

// prependJumps puts the first host's own ProxyJump before it, and then that one's, as ssh would follow them.
func (d *Dialer) prependJumps(ctx context.Context, hosts []host) ([]host, error) {
	var followed Route
	for {
		followed = append(followed, hosts[0].hop)
		jumps, err := hosts[0].proxyJump()
		if err != nil || len(jumps) == 0 {
			return hosts, err
		}
		if slices.Contains(followed, jumps[0]) {
			return nil, jumpLoop(jumps[0])
		}
		earlier, err := d.resolveRoute(ctx, jumps, len(hosts), forForwarding)
		if err != nil {
			return nil, err
		}
		hosts = append(earlier, hosts...)
	}
}

func jumpLoop(hop Hop) *Error {
	err := fmt.Errorf("its ProxyJump settings loop, or take more than %d hops", maxHops)
	return &Error{Failure: BadSettings, Hop: hop, Err: err}
}

func (h host) proxyJump() (Route, error) {
	text := h.settings.Optional("proxyjump")
	if text == "" {
		return nil, nil
	}
	route, err := parseProxyJump(h.settings.ExpandTokens(text))
	if err != nil {
		return nil, h.fail(BadSettings, fmt.Errorf("its ProxyJump %q: %w", text, err))
	}
	return route, nil
}
