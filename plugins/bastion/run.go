package bastion

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/kubectl-belay/belay/pkg/tunnel"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/console"
	"github.com/kubectl-belay/belay/plugins/internal/kubeflags"
)

// overlayFlags are those of kubectl's flags that the overlay and KUBECONFIG can carry to any program.
var overlayFlags = []string{"kubeconfig", "context", "cluster", "user", "namespace"}

func (p *plugin) runKubectl(ctx context.Context, args []string) error {
	if len(args) == 0 {
		err := errors.New("there is no kubectl command to run")
		return cli.Hint(cli.Usage(err), "add one: kubectl bastion get nodes")
	}
	line, err := readKubectlLine(args, p.kube.TakesValue)
	if err != nil {
		return cli.Usage(err)
	}
	kubectl, err := findProgram(kubectlName())
	if err != nil {
		return err
	}
	if line.verb == "config" {
		// What it saves belongs in the user's files, and it needs no server.
		return kubectl.run(ctx, withFlags(args, p.kube.Given()), tunnel.Outside(os.Environ()))
	}
	passed, err := p.aimAt(line)
	if err != nil {
		return err
	}
	args = withFlags(line.args, passed)
	wants := wants{
		oneContext: slices.Contains(kubectlVerbs, line.verb) && !hasKuberc(args),
		// kubectl proxy dials the server itself for exec, attach and port-forward, whatever proxy-url says.
		ports: line.verb == "proxy",
	}
	return p.withScope(ctx, wants, func(plan *plan, scope *tunnel.Scope) error {
		environ := scope.Environ(os.Environ())
		var early *headStart
		if wants.oneContext && canStartEarly(kubectl, args, plan.Options) {
			early = startEarly(kubectl.command(args, environ))
			plan.reached = early.settle
			defer early.abandon()
		}
		if err := p.connect(ctx, plan, scope); err != nil {
			return err
		}
		if early != nil && early.isKept() {
			return early.finish(ctx)
		}
		p.showForwards(scope, false)
		if wants.ports && plan.Dial != nil && scope.Contexts()[0].Mode != tunnel.ModePort {
			p.Err.Warning("exec, attach and port-forward through kubectl proxy need --mode port")
		}
		return kubectl.run(ctx, args, environ)
	})
}

// kubectlName is the kubectl that started the plugin, where that says so.
func kubectlName() string { return cmp.Or(os.Getenv("KUBECTL_PATH"), "kubectl") }

// aimAt makes the tunnel lead where kubectl's own flags do. It gives the plugin's flags that kubectl needs too.
func (p *plugin) aimAt(line kubectlLine) (passed []kubeflags.Given, err error) {
	given := p.kube.Given()
	for _, flag := range given {
		if flag.Name == "server" || flag.Name == "proxy-url" {
			line.bypass = "--" + flag.Name
		}
	}
	if line.bypass != "" {
		err := fmt.Errorf("%s would take kubectl round the tunnel", line.bypass)
		return nil, cli.Hint(cli.Usage(err), "choose the cluster with --context, --cluster or --kubeconfig")
	}
	selectors := map[string]*string{
		"kubeconfig": p.kube.KubeConfig,
		"context":    p.kube.Context,
		"cluster":    p.kube.ClusterName,
	}
	for _, flag := range line.selecting {
		*selectors[flag.Name] = flag.Value
	}
	// --kubeconfig would hide the overlay. kubectl takes all the rest: even --context,
	// or a default in kuberc would win over it.
	return slices.DeleteFunc(given, func(flag kubeflags.Given) bool { return flag.Name == "kubeconfig" }), nil
}

// checkOverlayFlags refuses those of kubectl's flags that a kubeconfig cannot carry.
func (p *plugin) checkOverlayFlags(hint string) error {
	for _, flag := range p.kube.Given() {
		if !slices.Contains(overlayFlags, flag.Name) {
			err := fmt.Errorf("--%s cannot be handed on to another program", flag.Name)
			return cli.Hint(cli.Usage(err), "%s", hint)
		}
	}
	return nil
}

func (p *plugin) runProgram(ctx context.Context, args []string) error {
	const hint = `put the setting in the kubeconfig, or give it to the program after "--"`
	if err := p.checkOverlayFlags(hint); err != nil {
		return err
	}
	opensShell := len(args) == 0
	if opensShell {
		args = []string{userShell()}
	}
	program, err := findProgram(args[0])
	if err != nil {
		return err
	}
	wants := wantsOf(program)
	return p.withScope(ctx, wants, func(plan *plan, scope *tunnel.Scope) error {
		if err := p.connect(ctx, plan, scope); err != nil {
			return err
		}
		target := plan.Target
		environ := scope.Environ(os.Environ())
		for _, name := range scope.Conflicts(environ) {
			p.Err.Warning("$%s is set, and may lead the command away from context %s", name, target.Name)
		}
		if wants.oneFile && plan.Flatten && !p.tunnel.flatten {
			p.tellOfOneFile(plan)
		}
		p.showForwards(scope, opensShell && p.Interactive())
		if opensShell && p.Interactive() {
			p.Err.Printf("This shell reaches context %s%s. Type exit to leave it and close the tunnel.\n",
				p.Err.Strong(target.Name), andOthers(len(plan.others)))
		}
		return program.run(ctx, args[1:], environ)
	})
}

// tellOfOneFile is for credentials that were copied though the user did not ask for that.
func (p *plugin) tellOfOneFile(plan *plan) {
	p.Err.Printf("Node's client needs one kubeconfig, so the command gets a private, temporary file "+
		"with the credentials of %s.\n", console.Count(1+len(plan.Others), "context"))
	if len(plan.Others) > 0 {
		p.Err.Printf("With --flatten, it gets only those of context %s.\n", plan.Target.Name)
	}
}

func andOthers(count int) string {
	if count == 0 {
		return ""
	}
	return ", and " + console.Count(count, "other")
}

// showForwards prints those whose port nothing else would tell, or all.
func (p *plugin) showForwards(scope *tunnel.Scope, all bool) {
	for _, each := range scope.Forwards() {
		if all || each.Forward.Anonymous() {
			p.Err.Printf("Forwarding %s from %s\n", each.Forward, p.Err.Strong(each.Address))
		}
	}
}
