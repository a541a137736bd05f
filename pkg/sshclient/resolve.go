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
	settings *config.Settings
	timeout  time.Duration
	// identityFile is set for the last hop alone, by Login.
	identityFile string
}

func (h host) fail(failure Failure, err error) *Error {
	return &Error{Failure: failure, Hop: h.hop, Err: err}
}

// resolve reads the settings of a hop that is reached through the jumps.
func (d *Dialer) resolve(ctx context.Context, hop Hop, jumps Route) (host, error) {
	for _, each := range append(slices.Clone(jumps), hop) {
		if err := each.validate(); err != nil {
			return host{}, &Error{Failure: BadSettings, Hop: each, Err: err}
		}
	}
	bounded, cancel := context.WithTimeout(ctx, max(d.options.Timeout, defaultTimeout))
	defer cancel()
	settings, err := config.Resolve(bounded, config.Query{
		File:  d.options.ConfigFile,
		User:  hop.User,
		Host:  hop.Host,
		Port:  hop.Port,
		Jumps: jumps.String(),
	})
	if ctx.Err() != nil {
		return host{}, context.Cause(ctx)
	}
	if err != nil {
		return host{}, &Error{Failure: BadSettings, Hop: hop, Err: err}
	}
	configured, err := ParseRoute(settings.Optional("proxyjump"))
	if err == nil {
		settings.JumpHost = configured[len(configured)-1].Host
	}
	if d.options.KnownHostsOnly {
		settings.Set("stricthostkeychecking", "yes")
	}
	timeout := cmp.Or(d.options.Timeout, settings.Seconds("connecttimeout", defaultTimeout))
	return host{hop: hop, settings: settings, timeout: timeout}, nil
}

// resolveRoute reads the settings of each hop. later counts those that will follow the route.
func (d *Dialer) resolveRoute(ctx context.Context, route Route, later int) ([]host, error) {
	if len(route)+later > maxHops {
		return nil, jumpLoop(route[len(route)-1])
	}
	hosts := make([]host, len(route))
	for i, hop := range slices.Backward(route) {
		resolved, err := d.resolve(ctx, hop, route[:i])
		if err != nil {
			return nil, err
		}
		hosts[i] = resolved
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
		earlier, err := d.resolveRoute(ctx, jumps, len(hosts))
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
	route, err := ParseRoute(h.settings.ExpandTokens(text))
	if err != nil {
		return nil, h.fail(BadSettings, fmt.Errorf("its ProxyJump %q: %w", text, err))
	}
	return route, nil
}
