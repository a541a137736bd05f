package bastion

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/pkg/sshclient"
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
	options, err = p.scopeOptions(router, options)
	if err != nil {
		return err
	}
	scope, err := tunnel.Open(ctx, options)
	if err != nil {
		return cmp.Or(signalStatus(ctx), explainOpen(err))
	}
	defer func() {
		kept, err := scope.Close()
		if err != nil {
			p.Err.Warning("the temporary kubeconfig stays: %s", err)
		} else if kept != "" {
			p.reportKept("the command", kept)
		}
	}()
	return command(options.Target, scope)
}

// scopeOptions adds the cluster, and the way to it, to what the flags gave. It opens no connection.
func (p *plugin) scopeOptions(router *route.Router, options tunnel.Options) (tunnel.Options, error) {
	target, err := p.kube.SelectForClient()
	if err != nil {
		return options, err
	}
	way, err := router.Resolve(target)
	if err != nil {
		return options, err
	}
	needsHosts := len(options.AllowHosts) > 0 || slices.ContainsFunc(options.Forwards, tunnel.Forward.ToHost)
	onlyPods := len(options.Forwards) > 0 && !needsHosts
	if way.Origin == "" && !onlyPods {
		return options, noBastion(target)
	}
	if err := checkTunnellable(target, way, options.Flatten); err != nil {
		return options, err
	}
	if options.Mode == "" {
		options.Mode, err = savedMode(target)
		if err != nil {
			return options, err
		}
	}
	if options.Mode == tunnel.ModePort && len(options.AllowHosts) > 0 {
		err := errors.New("--allow-host needs the proxy, which port mode does not offer")
		return options, cli.Hint(err, "give --mode proxy, or forward the host with -L")
	}
	options.Target = target
	options.Files = p.kube.Files()
	options.Outer = way.Outer
	options.Route = router.Describe(way)
	options.Dial = router.LazyAPI(way)
	options.DialHost = router.Hosts(way)
	options.Named = tunnel.Named{
		Context: *p.kube.Context != "",
		Cluster: *p.kube.ClusterName != "",
		User:    *p.kube.AuthInfoName != "",
	}
	options.Warn = func(err error) { p.Err.Warning("%s", err) }
	return options, nil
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

// explainOpen adds a hint to an error of tunnel.Open.
func explainOpen(err error) error {
	target, isTarget := errors.AsType[*tunnel.TargetError](err)
	hop, isSSH := errors.AsType[*sshclient.Error](err)
	switch {
	case errors.Is(err, tunnel.ErrRotatingLogin):
		return cli.Hint(err, "leave out --flatten, or move the user to an exec credential plugin")
	case errors.Is(err, tunnel.ErrNoFolder):
		return cli.Hint(err, "set XDG_STATE_HOME or TMPDIR to a folder of your own")
	case !isTarget:
		return err
	case errors.Is(err, tunnel.ErrLocalPort):
		return cli.Hint(err, "choose another port, or write NAME=TARGET:PORT and read a free one from $NAME_PORT")
	case errors.Is(err, tunnel.ErrDuplicateName):
		return cli.Hint(err, "give each forward a NAME of its own")
	case target.Namespace != "":
		namespace := shellescape.Quote(target.Namespace)
		return cli.Hint(err, "see what is there: kubectl bastion -- get pods,svc -n %s --show-labels", namespace)
	case !isSSH || hop.Failure == sshclient.TargetUnreachable:
		return cli.Hint(err, "check that something listens there; for a pod, write pod/NAME or svc/NAME")
	}
	return err
}

func (p *plugin) reportKept(who string, paths ...string) {
	for _, path := range paths {
		p.Err.Warning("%s saved settings into the temporary kubeconfig, not into yours; "+
			"a copy is in %s, and may hold credentials", who, console.ShortPath(path))
	}
}
