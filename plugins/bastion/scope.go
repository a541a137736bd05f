package bastion

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubectl-belay/belay/pkg/sshclient"
	"github.com/kubectl-belay/belay/pkg/tunnel"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/console"
	"github.com/kubectl-belay/belay/plugins/internal/route"
)

// withScope listens and writes the overlay, calls use, and only then closes the tunnel. It logs in nowhere.
func (p *plugin) withScope(ctx context.Context, wants wants, use func(*plan, *tunnel.Scope) error) error {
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
	plan, err := p.planAll(router, options, wants)
	if err != nil {
		return err
	}
	scope, err := tunnel.Prepare(ctx, plan.Options)
	if err != nil {
		return explainOpen(err)
	}
	defer func() {
		kept, err := scope.Close()
		if err != nil {
			p.Err.Warning("the temporary kubeconfig stays: %s", err)
		} else if kept != "" {
			p.reportKept("the command", kept)
		}
	}()
	return use(plan, scope)
}

// connect logs in to the selected context's bastion, and then to those of --login.
func (p *plugin) connect(ctx context.Context, plan *plan, scope *tunnel.Scope) error {
	if err := scope.Probe(ctx); err != nil {
		return cmp.Or(signalStatus(ctx), explainOpen(err))
	}
	warned := map[string]bool{}
	for _, other := range plan.others {
		via := other.way.Via.String()
		if warned[via] || !p.tunnel.loginAll && !slices.Contains(p.tunnel.logins, other.Target.Name) {
			continue
		}
		_, err := plan.router.API(ctx, other.way)
		if ctx.Err() != nil {
			return signalStatus(ctx)
		}
		if err != nil {
			warned[via] = true
			p.warnOfBastion(err)
		}
	}
	return nil
}

// warnOfBastion is for a failure that costs only some of the contexts.
func (p *plugin) warnOfBastion(err error) {
	p.Err.Warning("%s", err)
	if hint := cli.HintOf(err); hint != "" {
		p.Err.Interject("%s %s", p.Err.Strong("hint:"), hint)
	}
}

// explainOpen adds a hint to an error of tunnel.Open.
func explainOpen(err error) error {
	target, isTarget := errors.AsType[*tunnel.TargetError](err)
	hop, isSSH := errors.AsType[*sshclient.Error](err)
	saved, isSaved := errors.AsType[*tunnel.SavedPortError](err)
	switch {
	case isSaved:
		const hint = "stop what listens there, which may be another kubectl bastion serve; or change port %d in %s"
		return cli.Hint(err, hint, saved.Port, console.ShortPath(saved.File))
	case errors.Is(err, tunnel.ErrRunning):
		return cli.Hint(err, "stop the other kubectl bastion serve first")
	case errors.Is(err, tunnel.ErrRotatingLogin):
		return cli.Hint(err, "leave out --flatten, or move the user to an exec credential plugin")
	case errors.Is(err, tunnel.ErrNoFolder):
		return cli.Hint(err, "set XDG_STATE_HOME or TMPDIR to a folder of your own")
	case !isTarget, !isSSH && cli.HintOf(err) != "":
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
