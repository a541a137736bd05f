package route

import (
	"cmp"
	"context"
	"net"
	"sync"
	"time"

	"github.com/kubectl-belay/belay/pkg/sshclient"
	"github.com/kubectl-belay/belay/pkg/tunnel"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/console"
	"github.com/kubectl-belay/belay/plugins/internal/enclosing"
)

// FinalHop is the host that --ssh-user and --ssh-identity are for.
type FinalHop int

// The final hops.
const (
	FinalIsBastion FinalHop = iota
	FinalIsMachine
)

// Router makes one SSH connection to each bastion, and makes it again if it is lost. It is safe for concurrent use.
type Router struct {
	flags   *Flags
	via     sshclient.Route
	final   FinalHop
	outer   *tunnel.Outer
	options sshclient.Options
	dialer  *sshclient.Dialer

	mutex    sync.Mutex
	bastions map[string]func() (*sshclient.Link, error)
	opened   []connection
}

type connection interface {
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
	Close() error
}

// NewRouter checks the flags. Close the router to end its connections.
func NewRouter(flags *Flags, final FinalHop, con *console.Console) (*Router, error) {
	r := &Router{flags: flags, final: final, outer: enclosing.Scope()}
	r.bastions = map[string]func() (*sshclient.Link, error){}
	if flags.via.given {
		var err error
		r.via, err = Parse(flags.via.text, fromFlag)
		if err != nil {
			return nil, cli.Usage(err)
		}
	}
	var inherited tunnel.SSHSettings
	if r.outer != nil {
		inherited = r.outer.Route
	}
	r.options = sshclient.Options{
		ConfigFile:     flags.sshConfig(),
		KnownHostsFile: cmp.Or(string(flags.knownHosts), inherited.KnownHostsFile),
		Timeout:        cmp.Or(time.Duration(flags.Timeout), inherited.Timeout),
		AcceptNew:      flags.acceptNew,
		Prompter:       prompter(con),
		Report:         func(event sshclient.Event) { announce(con.Err, event) },
	}
	if flags.unattended {
		r.options.Prompter = nil
		r.options.KnownHostsOnly = true
	}
	r.dialer = sshclient.NewDialer(r.options)
	return r, nil
}

// Close ends the connections to the bastions.
func (r *Router) Close() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, client := range r.opened {
		_ = client.Close()
	}
}

// API gives the dialer for the route's API server, or nil where the route is direct.
// Its errors, and the dialer's, name the bastion's origin and have hints.
func (r *Router) API(ctx context.Context, route Bastion) (tunnel.DialFunc, error) {
	if len(route.Via) > 0 && route.Outer == nil {
		if _, err := r.bastion(ctx, route); err != nil {
			return nil, err
		}
	}
	return r.LazyAPI(route), nil
}

// LazyAPI is API, but logs in only at the first dial.
func (r *Router) LazyAPI(route Bastion) tunnel.DialFunc {
	switch {
	case len(route.Via) == 0:
		return nil
	case route.Outer != nil:
		return r.explained(route, route.Outer.DialContext)
	}
	return r.Hosts(route)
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

// Timeout is the deadline for a step that has no ssh_config to take one from.
func (r *Router) Timeout() time.Duration { return cmp.Or(r.options.Timeout, 10*time.Second) }

func (r *Router) explained(route Bastion, dial tunnel.DialFunc) tunnel.DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, r.explain(route.String(), route.Via, err)
		}
		return conn, nil
	}
}

func (r *Router) keep(opened connection) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.opened = append(r.opened, opened)
}

func (r *Router) bastion(ctx context.Context, route Bastion) (*sshclient.Link, error) {
	r.mutex.Lock()
	connect, started := r.bastions[route.Via.String()]
	if !started {
		connect = sync.OnceValues(func() (*sshclient.Link, error) {
			link, err := r.dialer.Hold(ctx, route.Via, r.bastionLogin(route))
			if err == nil {
				r.keep(link)
			}
			return link, err
		})
		r.bastions[route.Via.String()] = connect
	}
	r.mutex.Unlock()
	link, err := connect()
	if err != nil {
		return nil, r.explain(route.String(), route.Via, err)
	}
	return link, nil
}

func (r *Router) flagLogin() sshclient.Login {
	return sshclient.Login{User: r.flags.user, IdentityFile: string(r.flags.identity)}
}

func (r *Router) bastionLogin(route Bastion) sshclient.Login {
	var login sshclient.Login
	if r.final == FinalIsBastion {
		login = r.flagLogin()
	}
	if r.outer != nil && r.outer.Route.Via == route.Via.String() {
		login.User = cmp.Or(login.User, r.outer.Route.User)
		login.IdentityFile = cmp.Or(login.IdentityFile, r.outer.Route.IdentityFile)
	}
	return login
}

// Describe gives what a plugin inside a new scope needs to take the same route.
func (r *Router) Describe(route Bastion) tunnel.SSHSettings {
	login := r.bastionLogin(route)
	return tunnel.SSHSettings{
		Via: route.Via.String(), User: login.User, IdentityFile: login.IdentityFile,
		ConfigFile: r.options.ConfigFile, KnownHostsFile: r.options.KnownHostsFile, Timeout: r.options.Timeout,
	}
}
