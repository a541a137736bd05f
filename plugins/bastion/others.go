package bastion

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/pkg/sshclient"
	"github.com/kubectl-belay/belay/pkg/tunnel"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/route"
)

// other is a context besides the selected one, with its bastion.
type other struct {
	tunnel.Other
	way route.Bastion
}

// findOthers adds each further context that has a bastion. One that cannot be used costs only itself.
func (p *plugin) findOthers(plan *plan, wants wants) error {
	if p.tunnel.singleContext || plan.way.IsOff() {
		return nil
	}
	for _, target := range plan.Target.Siblings() {
		asked := p.tunnel.loginAll || slices.Contains(p.tunnel.logins, target.Name)
		// The file of --flatten is often handed to another tool, so it has no credential that was not asked for.
		if p.tunnel.flatten && !wants.serving && !asked {
			continue
		}
		// Even a command that stays in one context must not share kubectl's cache with another at its address.
		if wants.oneContext && !asked && target.Address() != plan.Target.Address() {
			continue
		}
		found, err := plan.wayToOther(target)
		if err == nil && len(found.way.Via) == 0 {
			continue
		}
		if err == nil && plan.Flatten {
			err = tunnel.CheckFlatten(target)
		}
		switch {
		case err == nil:
			plan.others = append(plan.others, found)
		case wants.serving || asked:
			p.warnOfLeftOut(target, err)
		case !plan.Flatten && target.Address() != "" && target.Cluster.ProxyURL == "":
			// Its private address could be another server's on this network, so it must not be dialled directly.
			refusal := func(context.Context, string, string) (net.Conn, error) { return nil, err }
			plan.Others = append(plan.Others, tunnel.Other{Target: target, Dial: refusal, Mode: plan.Mode})
		}
	}
	return p.checkLogins(plan)
}

func (p *plugin) checkLogins(plan *plan) error {
	for _, name := range p.tunnel.logins {
		isOther := slices.ContainsFunc(plan.others, func(o other) bool { return o.Target.Name == name })
		if !isOther && name != plan.Target.Name {
			err := fmt.Errorf("--login %q names no context that has a saved bastion", name)
			return cli.Hint(cli.Usage(err), "see the saved ones with: kubectl bastion list")
		}
	}
	return nil
}

// wayToOther gives an empty route for a context that has no bastion.
func (p *plan) wayToOther(target *kubeconfig.Target) (other, error) {
	way := p.way
	if !isSameServer(target, p.Target) {
		var err error
		way, err = p.router.ResolveOther(target, p.way)
		if err != nil {
			return other{}, err
		}
	}
	if len(way.Via) == 0 {
		return other{}, nil
	}
	if err := checkTunnellable(target, way, true); err != nil {
		return other{}, err
	}
	mode, err := modeOf(target, p.Mode)
	dial := p.router.OnDemand(way)
	if !p.Lasting {
		dial = namingLoginFlag(dial, target.Name)
	}
	return other{tunnel.Other{Target: target, Via: way.Via.String(), Dial: dial, Mode: mode}, way}, err
}

// isSameServer is true of two entries for one cluster, so that a --via holds for both.
func isSameServer(a, b *kubeconfig.Target) bool {
	savedA, _ := kubeconfig.SavedBastion(a.Cluster)
	savedB, _ := kubeconfig.SavedBastion(b.Cluster)
	sameWay := savedA.Via != "" && savedA.Via == savedB.Via && a.Address() == b.Address() && a.Cluster.ProxyURL == ""
	return a.Context.Cluster == b.Context.Cluster || sameWay
}

// namingLoginFlag puts the way round into the error itself, which is all that a client shows.
func namingLoginFlag(dial tunnel.DialFunc, name string) tunnel.DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		failure, isSSH := errors.AsType[*sshclient.Error](err)
		if isSSH && (failure.Failure == sshclient.LoginRejected || failure.Failure == sshclient.UnknownHostKey) {
			err = fmt.Errorf("%w; so that it can prompt, start with --login %s", err, shellescape.Quote(name))
		}
		return conn, err
	}
}

// flattenIfWhole makes the overlay the only file, unless the command would lose a login by that.
func (p *plugin) flattenIfWhole(plan *plan) {
	var direct []tunnel.Other
	for _, target := range append(plan.Target.Siblings(), plan.Target) {
		err := tunnel.CheckFlatten(target)
		isListed := target == plan.Target ||
			slices.ContainsFunc(plan.Others, func(o tunnel.Other) bool { return o.Target.Name == target.Name })
		switch {
		case errors.Is(err, tunnel.ErrRotatingLogin), err != nil && isListed:
			p.Err.Warning("Node's Kubernetes client will need --flatten, which leaves out context %s: %s",
				target.Name, err)
			return
		case err == nil && !isListed && !p.tunnel.singleContext && target.Address() != "":
			direct = append(direct, tunnel.Other{Target: target})
		}
	}
	plan.Flatten = true
	plan.Others = append(plan.Others, direct...)
}
