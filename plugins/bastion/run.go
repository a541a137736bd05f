package bastion

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/pkg/tunnel"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/console"
	"github.com/kubectl-belay/belay/plugins/internal/kubeflags"
	"github.com/kubectl-belay/belay/plugins/internal/route"
)

// overlayFlags are those of kubectl's flags that the overlay and KUBECONFIG can carry to any program.
var overlayFlags = []string{"kubeconfig", "context", "cluster", "user", "namespace"}

func (p *plugin) runKubectl(ctx context.Context, args []string) error {
	if len(args) == 0 {
		return cli.Hint(cli.Usage(errors.New("there is no kubectl command to run")), "put it after \"--\": kubectl bastion -- get nodes")
	}
	line, err := readKubectlLine(args, p.kube.TakesValue)
	if err != nil {
		return cli.Usage(err)
	}
	kubectl, err := findProgram(cmp.Or(os.Getenv("KUBECTL_PATH"), "kubectl"))
	if err != nil {
		return err
	}
	given := p.kube.Given()
	if line.verb == "config" {
		// What it saves belongs in the user's files, and it needs no server.
		return kubectl.run(ctx, withFlags(args, given), tunnel.Outside(os.Environ()))
	}
	for _, flag := range given {
		if flag.Name == "server" || flag.Name == "proxy-url" {
			line.bypass = "--" + flag.Name
		}
	}
	if line.bypass != "" {
		err := fmt.Errorf("%s would take kubectl round the tunnel", line.bypass)
		return cli.Hint(cli.Usage(err), "choose the cluster with --context, --cluster or --kubeconfig")
	}
	selectors := map[string]*string{"kubeconfig": p.kube.KubeConfig, "context": p.kube.Context, "cluster": p.kube.ClusterName}
	for _, flag := range line.selecting {
		*selectors[flag.Name] = flag.Value
	}
	// The overlay carries the selection. kubectl itself takes the rest, credentials among them.
	passed := slices.DeleteFunc(given, func(flag kubeflags.Given) bool { return selectors[flag.Name] != nil })
	return p.inTunnel(ctx, func(_ *kubeconfig.Target, environ []string) error {
		return kubectl.run(ctx, withFlags(line.args, passed), environ)
	})
}

func (p *plugin) runProgram(ctx context.Context, args []string) error {
	for _, flag := range p.kube.Given() {
		if !slices.Contains(overlayFlags, flag.Name) {
			err := fmt.Errorf("--%s cannot be handed on to another program", flag.Name)
			return cli.Hint(cli.Usage(err), "put the setting in the kubeconfig, or give it to the program after \"--\"")
		}
	}
	opensShell := len(args) == 0
	if opensShell {
		args = []string{userShell()}
	}
	program, err := findProgram(args[0])
	if err != nil {
		return err
	}
	return p.inTunnel(ctx, func(target *kubeconfig.Target, environ []string) error {
		if opensShell && p.Interactive() {
			p.Err.Printf("This shell reaches context %s. Type exit to leave it and close the tunnel.\n", p.Err.Strong(target.Name))
		}
		return program.run(ctx, args[1:], environ)
	})
}

// inTunnel opens the tunnel, runs the command, and only then closes it.
func (p *plugin) inTunnel(ctx context.Context, command func(*kubeconfig.Target, []string) error) error {
	p.reportKept("an earlier command", tunnel.Sweep()...)
	router, err := route.NewRouter(&p.route, route.FinalIsBastion, p.Console)
	if err != nil {
		return err
	}
	defer router.Close()
	target, err := p.kube.Select()
	if err != nil {
		return err
	}
	scope, err := p.openScope(ctx, router, target)
	if interrupt, ok := errors.AsType[cli.Interrupt](err); ok {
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
	return command(target, scope.Environ(os.Environ()))
}

func (p *plugin) openScope(ctx context.Context, router *route.Router, target *kubeconfig.Target) (*tunnel.Scope, error) {
	way, err := router.Resolve(target)
	if err != nil {
		return nil, err
	}
	if way.Origin == "" {
		return nil, cli.Hint(fmt.Errorf("no bastion is known for cluster %q", target.Context.Cluster),
			"give one with --via DEST, or save one: kubectl bastion set DEST")
	}
	if err := checkTunnellable(target, way); err != nil {
		return nil, err
	}
	dial, err := router.API(ctx, way)
	if err != nil {
		return nil, err
	}
	return tunnel.Open(ctx, tunnel.Options{Target: target, Files: p.kube.Files(), Dial: dial, Outer: way.Outer, Route: router.Describe(way)})
}

func checkTunnellable(target *kubeconfig.Target, way route.Route) error {
	if target.Name == "" {
		return cli.Hint(kubeconfig.ErrNoContext, "choose one with --context NAME")
	}
	for _, file := range []string{target.Cluster.LocationOfOrigin, target.Context.LocationOfOrigin} {
		if info, err := os.Stat(file); err == nil && !info.Mode().IsRegular() {
			return cli.Hint(fmt.Errorf("the kubeconfig %s is a pipe, which the command could not read again", file), "save it to a file first")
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
		p.Err.Printf("%s %s saved settings into the temporary kubeconfig, not into yours; a copy is in %s\n",
			p.Err.Warn("warning:"), who, console.ShortPath(path))
	}
}
