package bastion

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/pkg/tunnel"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/route"
)

// wants are what a command needs of its tunnel, besides the flags.
type wants struct {
	// oneContext is for a command that cannot leave the selected context.
	oneContext bool
	// ports is for a client that ignores proxy-url, and oneFile for one that takes no list of files.
	ports, oneFile bool
	// serving is for `serve`.
	serving bool
}

// plan is where a tunnel will lead. Making one opens no connection.
type plan struct {
	tunnel.Options
	router *route.Router
	way    route.Bastion
	// others are the further contexts that have a bastion.
	others []other
	// reached, if it is set before the probe, is called once the server has taken a connection.
	reached func()
}

// planFor adds the selected context, and the way to it, to what the flags gave.
func (p *plugin) planFor(router *route.Router, options tunnel.Options) (*plan, error) {
	plan, err := p.planSelected(router, options)
	if err != nil {
		return nil, err
	}
	if plan.lacksBastion() {
		return nil, noBastion(plan.Target)
	}
	return plan, p.completePlan(plan)
}

// planAll is planFor with every other context that has a saved bastion.
func (p *plugin) planAll(router *route.Router, options tunnel.Options, wants wants) (*plan, error) {
	options.PreferPorts = wants.ports
	choose := p.planCommand
	if wants.serving {
		choose = p.planServed
	}
	plan, err := choose(router, options, wants)
	if err != nil {
		return nil, err
	}
	for _, other := range plan.others {
		plan.Others = append(plan.Others, other.Other)
	}
	if wants.oneFile && !plan.Flatten {
		p.flattenIfWhole(plan)
	}
	return plan, p.completePlan(plan)
}

func (p *plugin) planSelected(router *route.Router, options tunnel.Options) (*plan, error) {
	target, err := p.kube.SelectForClient()
	if err != nil {
		return nil, err
	}
	// For a forward to a pod, this process logs in to the cluster itself.
	if slices.ContainsFunc(options.Forwards, func(f tunnel.Forward) bool { return !f.ToHost() }) {
		if err := p.kube.ApplyPluginPolicy(target); err != nil {
			return nil, err
		}
	}
	way, err := router.Resolve(target)
	if err != nil {
		return nil, err
	}
	options.Target = target
	return &plan{Options: options, router: router, way: way}, nil
}

func (p *plan) needsHosts() bool {
	return len(p.AllowHosts) > 0 || slices.ContainsFunc(p.Forwards, tunnel.Forward.ToHost)
}

// lacksBastion is false where only pods are forwarded to, which needs none.
func (p *plan) lacksBastion() bool {
	return p.way.Origin == "" && (len(p.Forwards) == 0 || p.needsHosts())
}

// othersWillDo says that the user has asked for nothing that only the current context can give.
func (p *plugin) othersWillDo(plan *plan) bool {
	chosen := *p.kube.Context != "" || *p.kube.ClusterName != "" || len(plan.Forwards) > 0 || plan.needsHosts()
	return len(plan.others) > 0 && !chosen
}

// planCommand lets a command start where the current context has no bastion, and others have.
func (p *plugin) planCommand(router *route.Router, options tunnel.Options, wants wants) (*plan, error) {
	plan, err := p.planSelected(router, options)
	if err != nil {
		return nil, err
	}
	if err := p.findOthers(plan, wants); err != nil {
		return nil, err
	}
	switch {
	case !plan.lacksBastion():
	case p.othersWillDo(plan) && !wants.oneContext:
		p.Err.Warning("the current context, %s, has no bastion, so it is reached directly", plan.Target.Name)
	default:
		return nil, noBastion(plan.Target)
	}
	return plan, nil
}

func (p *plugin) completePlan(plan *plan) (err error) {
	if err := checkTunnellable(plan.Target, plan.way, plan.Flatten); err != nil {
		return err
	}
	plan.Mode, err = modeOf(plan.Target, plan.Mode)
	if err != nil {
		return err
	}
	if plan.Mode == tunnel.ModePort && len(plan.AllowHosts) > 0 {
		err := errors.New("--allow-host needs the proxy, which port mode does not offer")
		return cli.Hint(err, "give --mode proxy, or forward the host with -L")
	}
	plan.Files = p.kube.Files()
	plan.Outer = plan.way.Outer
	plan.Route = plan.router.Describe(plan.way)
	plan.Dial = plan.dialer()
	plan.DialHost = plan.router.Hosts(plan.way)
	plan.Named = tunnel.Named{
		Context:   *p.kube.Context != "",
		Cluster:   *p.kube.ClusterName != "",
		User:      *p.kube.AuthInfoName != "",
		Namespace: *p.kube.Namespace != "",
	}
	plan.Warn = func(err error) { p.Err.Warning("%s", err) }
	return nil
}

// dialer gives nil where the selected cluster is reached directly.
func (p *plan) dialer() tunnel.DialFunc {
	switch {
	case len(p.way.Via) == 0:
		return nil
	case p.Lasting: // a first login that failed must not be the last
		return p.router.OnDemand(p.way)
	}
	dial := p.router.LazyAPI(p.way)
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err == nil && p.reached != nil {
			p.reached()
		}
		return conn, err
	}
}

func noBastion(target *kubeconfig.Target) error {
	return cli.Hint(fmt.Errorf("no bastion is known for cluster %q", target.Context.Cluster),
		"give one with --via DEST, or save one: kubectl bastion set DEST")
}

func checkTunnellable(target *kubeconfig.Target, way route.Bastion, flatten bool) error {
	if target.Name == "" {
		return cli.Hint(kubeconfig.ErrNoContext, "choose one with --context NAME")
	}
	for _, file := range []string{target.Cluster.LocationOfOrigin, target.Context.LocationOfOrigin} {
		info, err := os.Stat(file)
		if err == nil && !info.Mode().IsRegular() && !flatten {
			err := fmt.Errorf("the kubeconfig %s is a pipe, which the command could not read again", file)
			return cli.Hint(err, "save it to a file first, or give --flatten")
		}
	}
	server, err := target.Server()
	if err == nil && server.Scheme != "https" && len(way.Via) > 0 {
		err = fmt.Errorf("the server of cluster %q is %s, and only https is tunnelled", target.Context.Cluster, server)
	}
	if err != nil {
		return cli.Hint(err, "mend the server at %s", target.Locate(kubeconfig.KindCluster, "server"))
	}
	return nil
}
