package route

import (
	"cmp"
	"context"
	"net"
	"sync"
	"sync/atomic"

	"github.com/kubectl-belay/belay/pkg/sshclient"
	"github.com/kubectl-belay/belay/pkg/tunnel"
)

// link is the connection to one bastion.
type link struct {
	*sshclient.Link
	// connect logs in with prompts only once, so that many callers cost one question, or one timeout.
	connect sync.Once
	failure error
}

type linkKey struct {
	via   string
	login sshclient.Login
}

// API gives the dialer for the route's API server, or nil where the route is direct.
// Its errors, and the dialer's, name the bastion's origin and have hints.
func (r *Router) API(ctx context.Context, route Bastion) (tunnel.DialFunc, error) {
	if route.outerMayFail() && !answers(ctx, route.Outer) {
		route.Outer = nil
	}
	if len(route.Via) > 0 && route.Outer == nil {
		if _, err := r.bastion(ctx, route); err != nil {
			return nil, err
		}
	}
	return r.LazyAPI(route), nil
}

func answers(ctx context.Context, outer *tunnel.Outer) bool {
	conn, err := outer.DialContext(ctx, "tcp", outer.Address)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

// LazyAPI is API, but logs in only at the first dial.
func (r *Router) LazyAPI(route Bastion) tunnel.DialFunc {
	if len(route.Via) == 0 {
		return nil
	}
	return r.throughOuterOr(route, r.Hosts(route))
}

// OnDemand is LazyAPI for a bastion that may be needed once a command has the terminal. Its login does
// not prompt, and is tried again after a failure.
func (r *Router) OnDemand(route Bastion) tunnel.DialFunc {
	return r.throughOuterOr(route, func(ctx context.Context, network, address string) (net.Conn, error) {
		return r.explained(route, r.link(route).DialContext)(ctx, network, address)
	})
}

// throughOuterOr keeps the enclosing command's tunnel. That one cannot prompt for a bastion that it
// has not logged in to yet, so there own is tried next. The first of the two that works is kept: each heals
// by itself, and a later turn to own could prompt while a command has the terminal.
func (r *Router) throughOuterOr(route Bastion, own tunnel.DialFunc) tunnel.DialFunc {
	if route.Outer == nil {
		return own
	}
	borrowed := r.explained(route, route.Outer.DialContext)
	if !route.outerMayFail() {
		return borrowed
	}
	var kept atomic.Pointer[tunnel.DialFunc]
	return func(ctx context.Context, network, address string) (conn net.Conn, err error) {
		if dial := kept.Load(); dial != nil {
			return (*dial)(ctx, network, address)
		}
		for _, dial := range []tunnel.DialFunc{borrowed, own} {
			conn, err = dial(ctx, network, address)
			if err == nil {
				kept.Store(&dial)
			}
			if err == nil || ctx.Err() != nil {
				break
			}
		}
		return conn, err
	}
}

// Hosts gives a dialer for any address that the bastion reaches, which logs in at the first dial.
// An enclosing scope's tunnel does not lead to those, so it is not used.
func (r *Router) Hosts(route Bastion) tunnel.DialFunc {
	if len(route.Via) == 0 {
		return (&net.Dialer{Timeout: r.Timeout()}).DialContext
	}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		link, err := r.bastion(ctx, route)
		if err != nil {
			return nil, err
		}
		return r.explained(route, link.DialContext)(ctx, network, address)
	}
}

func (r *Router) explained(route Bastion, dial tunnel.DialFunc) tunnel.DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, r.explain(route.String(), route.Via, err)
		}
		return conn, nil
	}
}

// link opens no connection.
func (r *Router) link(route Bastion) *link {
	key := linkKey{route.Via.String(), r.bastionLogin(route)}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.links[key] == nil {
		r.links[key] = &link{Link: r.dialer.NewLink(route.Via, key.login)}
		r.opened = append(r.opened, r.links[key])
	}
	return r.links[key]
}

// bastion gives a link that has logged in.
func (r *Router) bastion(ctx context.Context, route Bastion) (*sshclient.Link, error) {
	l := r.link(route)
	l.connect.Do(func() { l.failure = l.Connect(ctx) })
	if l.failure != nil && !l.HasLoggedIn() {
		return nil, r.explain(route.String(), route.Via, l.failure)
	}
	return l.Link, nil
}

func (r *Router) flagLogin() sshclient.Login {
	return sshclient.Login{User: r.flags.user, IdentityFile: string(r.flags.identity)}
}

func (r *Router) bastionLogin(route Bastion) sshclient.Login {
	var login sshclient.Login
	if r.final == FinalIsBastion && !route.other {
		login = r.flagLogin()
	}
	if r.outer != nil && r.outer.Route.Via == route.Via.String() {
		login.User = cmp.Or(login.User, r.outer.Route.User)
		login.IdentityFile = cmp.Or(login.IdentityFile, r.outer.Route.IdentityFile)
	}
	return login
}
