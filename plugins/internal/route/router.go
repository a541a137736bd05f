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
)

// FinalHop is the host that --ssh-user and --ssh-identity are for.
type FinalHop int

// The final hops.
const (
	FinalIsBastion FinalHop = iota
	FinalIsMachine
)

// Router makes at most one SSH connection to each bastion. It is safe for concurrent use.
type Router struct {
	flags   *Flags
	via     sshclient.Route
	final   FinalHop
	outer   *tunnel.Outer
	options sshclient.Options
	dialer  *sshclient.Dialer

	mutex    sync.Mutex
	bastions map[string]func() (*sshclient.Client, error)
	opened   []*sshclient.Client
}

// NewRouter checks the flags. Close the router to end its connections.
func NewRouter(flags *Flags, final FinalHop, con *console.Console) (*Router, error) {
	r := &Router{flags: flags, final: final, outer: tunnel.Enclosing(), bastions: map[string]func() (*sshclient.Client, error){}}
	if flags.via.given {
		var err error
		if r.via, err = Parse(flags.via.text, fromFlag); err != nil {
			return nil, cli.Usage(err)
		}
	}
	var inherited tunnel.Route
	if r.outer != nil {
		inherited = r.outer.Route
	}
	r.options = sshclient.Options{
		ConfigFile:     cmp.Or(string(flags.configFile), inherited.ConfigFile),
		KnownHostsFile: cmp.Or(string(flags.knownHosts), inherited.KnownHostsFile),
		Timeout:        cmp.Or(time.Duration(flags.Timeout), inherited.Timeout),
		AcceptNew:      flags.acceptNew,
	}
	if con.HasTerminal() {
		r.options.Prompter = con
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
func (r *Router) API(ctx context.Context, route Route) (tunnel.DialFunc, error) {
	var dial tunnel.DialFunc
	switch {
	case len(route.Via) == 0:
		return nil, nil //nolint:nilnil // no dialer is the direct route
	case route.Outer != nil:
		dial = route.Outer.DialContext
	default:
		client, err := r.bastion(ctx, route)
		if err != nil {
			return nil, err
		}
		dial = client.DialContext
	}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, r.explain(route.String(), route.Via, err)
		}
		return conn, nil
	}, nil
}

func (r *Router) bastion(ctx context.Context, route Route) (*sshclient.Client, error) {
	r.mutex.Lock()
	connect, started := r.bastions[route.Via.String()]
	if !started {
		connect = sync.OnceValues(func() (*sshclient.Client, error) {
			client, err := r.dialer.Dial(ctx, nil, route.Via, r.bastionLogin(route))
			if err == nil {
				r.mutex.Lock()
				defer r.mutex.Unlock()
				r.opened = append(r.opened, client)
			}
			return client, err
		})
		r.bastions[route.Via.String()] = connect
	}
	r.mutex.Unlock()
	client, err := connect()
	if err != nil {
		return nil, r.explain(route.String(), route.Via, err)
	}
	return client, nil
}

func (r *Router) flagLogin() sshclient.Login {
	return sshclient.Login{User: r.flags.user, IdentityFile: string(r.flags.identity)}
}

func (r *Router) bastionLogin(route Route) sshclient.Login {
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
func (r *Router) Describe(route Route) tunnel.Route {
	login := r.bastionLogin(route)
	return tunnel.Route{
		Via: route.Via.String(), User: login.User, IdentityFile: login.IdentityFile,
		ConfigFile: r.options.ConfigFile, KnownHostsFile: r.options.KnownHostsFile, Timeout: r.options.Timeout,
	}
}
