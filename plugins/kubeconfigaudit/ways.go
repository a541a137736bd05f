package kubeconfigaudit

import (
	"context"
	"slices"

	"github.com/kubectl-belay/belay/pkg/audit"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/pkg/sshclient"
	"github.com/kubectl-belay/belay/plugins/internal/route"
)

// wayFinder lists the bastions that an import may save, and connects through whichever is being tried.
type wayFinder struct {
	router *route.Router
	// user is --ssh-user, which a saved bastion must have in its DEST.
	user string
	// chosen is the bastion that any other command would use.
	chosen route.Bastion
}

// route takes the target's own bastion even over --via, since it must prove what will be saved.
func (w *wayFinder) route(ctx context.Context, target *kubeconfig.Target) (audit.Route, error) {
	const origin = "to be saved"
	saved, err := kubeconfig.SavedBastion(target.Cluster)
	if err != nil || saved.Via == "" {
		return audit.Route{}, err
	}
	via, err := route.Parse(saved.Via, origin)
	if err != nil {
		return audit.Route{}, blameBastion(err)
	}
	way := route.Bastion{Via: via, Origin: origin}
	if slices.Equal(via, w.chosen.Via) {
		way = w.chosen
	}
	return routeThrough(ctx, w.router, way)
}

func (w *wayFinder) waysForFile(source *kubeconfig.Target) ([]audit.Way, error) {
	var err error
	w.chosen, err = w.router.Resolve(source)
	if len(w.chosen.Via) > 0 {
		return []audit.Way{{Via: w.withUser(w.chosen.Via).String()}}, err
	}
	return []audit.Way{{Via: w.direct()}}, err
}

// direct saves "none" where the user said so, lest $KUBECTL_BASTION apply later.
func (w *wayFinder) direct() string {
	if w.chosen.Origin != "" {
		return route.None
	}
	return ""
}

// waysForHost starts where SSH reached the machine from. Where its API's port is closed to that, the
// machine itself becomes the last hop. address is its own for the SSH connection, if it said.
func (w *wayFinder) waysForHost(ctx context.Context, dest sshclient.Route, address string) ([]audit.Way, error) {
	machine := dest[len(dest)-1]
	settings := sshclient.Options{ConfigFile: w.router.Describe(w.chosen).ConfigFile, Timeout: w.router.Timeout()}
	entry, err := sshclient.NewDialer(settings).Lookup(ctx, machine)
	if err != nil {
		return nil, err
	}
	var hosts []string
	if !entry.HasHostName {
		hosts = append(hosts, machine.Host)
	}
	if address != "" {
		hosts = append(hosts, address)
	}

	jumps := w.chosen.Via
	through := slices.Concat(jumps, dest)
	switch {
	case slices.Equal(dest, jumps):
		return []audit.Way{{Via: w.withUser(dest).String(), Hosts: hosts, EndsOnControlPlane: true}}, nil
	case len(dest) > 1:
		jumps = dest[:len(dest)-1]
		through = dest
	case entry.HasProxy():
		jumps = entry.ProxyJump
		through = dest
	}
	before := audit.Way{Via: w.direct(), Hosts: hosts}
	if len(jumps) > 0 {
		before.Via = jumps.String()
	}
	return []audit.Way{before, {Via: w.withUser(through).String(), Hosts: hosts, EndsOnControlPlane: true}}, nil
}

func (w *wayFinder) withUser(hops sshclient.Route) sshclient.Route {
	hops = slices.Clone(hops)
	if w.user != "" {
		hops[len(hops)-1].User = w.user
	}
	return hops
}
