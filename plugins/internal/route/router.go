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

	mutex  sync.Mutex
	links  map[linkKey]*link
	opened []connection
}

type connection interface {
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
	Close() error
}

// NewRouter checks the flags. Close the router to end its connections.
func NewRouter(flags *Flags, final FinalHop, con *console.Console) (*Router, error) {
	r := &Router{flags: flags, final: final, outer: enclosing.Scope()}
	r.links = map[linkKey]*link{}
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
		DefaultTimeout: time.Duration(flags.DefaultTimeout),
		LoginTimeout:   cmp.Or(time.Duration(flags.loginTimeout), inherited.LoginTimeout),
		AcceptNew:      flags.acceptNew,
		Prompter:       prompter(con),
		Report:         func(event sshclient.Event) { announce(con.Err, event) },
	}
	if flags.unattended {
		r.options.Prompter = nil
		r.options.KnownHostsOnly = true
		r.options.Unattended = true
	}
	if flags.serving {
		// In the background, reading the terminal would stop the process, and every tunnel with it.
		_, hasAskpass := r.options.Prompter.(askpass)
		r.options.MayPromptLater = func() bool { return hasAskpass || console.InForeground() }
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

// Timeout is the deadline for a step that has no ssh_config to take one from.
func (r *Router) Timeout() time.Duration {
	return cmp.Or(r.options.Timeout, r.options.DefaultTimeout, 10*time.Second)
}

func (r *Router) keep(opened connection) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.opened = append(r.opened, opened)
}

// Describe gives what a plugin inside a new scope needs to take the same route.
func (r *Router) Describe(route Bastion) tunnel.SSHSettings {
	login := r.bastionLogin(route)
	return tunnel.SSHSettings{
		Via: route.Via.String(), User: login.User, IdentityFile: login.IdentityFile,
		ConfigFile: r.options.ConfigFile, KnownHostsFile: r.options.KnownHostsFile,
		Timeout: r.options.Timeout, LoginTimeout: r.options.LoginTimeout,
	}
}
