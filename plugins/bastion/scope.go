package bastion

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/pkg/tunnel"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/console"
	"github.com/kubectl-belay/belay/plugins/internal/route"
)

// inTunnel opens the tunnel, runs the command, and only then closes it.
func (p *plugin) inTunnel(ctx context.Context, command func(*kubeconfig.Target, *tunnel.Scope) error) error {
	options, err := p.tunnel.options()
	if err != nil {
		return err
	}
	p.reportKept("an earlier command", tunnel.Sweep()...)
	router, err := route.NewRouter(&p.route, route.FinalIsBastion, p.Console)
	if err != nil {
		return err
	}
	defer router.Close()
	if options.Target, err = p.kube.Select(); err != nil {
		return err
	}
	scope, err := p.openScope(ctx, router, options)
	if interrupt, ok := errors.AsType[cli.Interrupt](context.Cause(ctx)); ok && err != nil {
		return statusSignalBase + cli.Status(interrupt.Signal)
	} else if err != nil {
		return err
	}
	defer func() {
		if kept, err := scope.Close(); err != nil {
			p.Err.Printf("%s the temporary kubeconfig stays: %s\n", p.Err.Warn("warning:"), err)
		} else if kept != "" {
			p.reportKept("the command", kept)
		}
	}()
	return command(options.Target, scope)
}

func (p *plugin) openScope(ctx context.Context, router *route.Router, options tunnel.Options) (*tunnel.Scope, error) {
	target := options.Target
	way, err := router.Resolve(target)
	if err != nil {
		return nil, err
	}
	onlyPods := len(options.Forwards) > 0 && len(options.AllowHosts) == 0 && !slices.ContainsFunc(options.Forwards, tunnel.Forward.ToHost)
	if way.Origin == "" && !onlyPods {
		return nil, noBastion(target)
	}
	if err := checkTunnellable(target, way, options.Flatten); err != nil {
		return nil, err
	}
	if options.Mode == "" {
		if options.Mode, err = savedMode(target); err != nil {
			return nil, err
		}
	}
	if options.Mode == tunnel.ModePort && len(options.AllowHosts) > 0 {
		return nil, cli.Hint(errors.New("--allow-host needs the proxy, which port mode does not offer"), "give --mode proxy, or forward the host with -L")
	}
	options.Files, options.Outer, options.Route = p.kube.Files(), way.Outer, router.Describe(way)
	options.Dial, options.DialHost = router.LazyAPI(way), router.Hosts(way)
	options.Warn = func(err error) { p.Err.Interject("%s %s", p.Err.Warn("warning:"), err) }
	scope, err := tunnel.Open(ctx, options)
	return scope, explainOpen(err)
}

func noBastion(target *kubeconfig.Target) error {
	return cli.Hint(fmt.Errorf("no bastion is known for cluster %q", target.Context.Cluster),
		"give one with --via DEST, or save one: kubectl bastion set DEST")
}

func checkTunnellable(target *kubeconfig.Target, way route.Route, flatten bool) error {
	if target.Name == "" {
		return cli.Hint(kubeconfig.ErrNoContext, "choose one with --context NAME")
	}
	for _, file := range []string{target.Cluster.LocationOfOrigin, target.Context.LocationOfOrigin} {
		if info, err := os.Stat(file); err == nil && !info.Mode().IsRegular() && !flatten {
			return cli.Hint(fmt.Errorf("the kubeconfig %s is a pipe, which the command could not read again", file), "save it to a file first, or give --flatten")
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

func (p *plugin) reportKept(who string, paths ...string) {
	for _, path := range paths {
		p.Err.Printf("%s %s saved settings into the temporary kubeconfig, not into yours; a copy is in %s, and may hold credentials\n",
			p.Err.Warn("warning:"), who, console.ShortPath(path))
	}
}
