package route

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/pkg/sshclient"
	"github.com/kubectl-belay/belay/pkg/tunnel"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/console"
)

const (
	envBastion = "KUBECTL_BASTION"
	fromFlag   = "from --via"
	fromOuter  = "from the enclosing kubectl bastion"
)

// Bastion is the one that was chosen for a cluster, or none.
type Bastion struct {
	// Via is empty where the cluster is reached directly.
	Via sshclient.Route
	// Origin says where Via came from. It is empty where nothing names a bastion, not even None.
	Origin string
	// Outer is the enclosing `kubectl bastion`, if this is its route.
	Outer *tunnel.Outer

	// other is set for the bastion of a context that was not selected, which the flags are not for.
	other bool
}

// IsOff says that `--via none` was given.
func (b Bastion) IsOff() bool { return b.Origin == fromFlag && len(b.Via) == 0 }

// AsSelected gives the same bastion, with the SSH flags that are for the selected context's.
func (b Bastion) AsSelected() Bastion {
	b.other = false
	return b
}

// outerMayFail says that the enclosing command logs in to this bastion only when it is first needed.
func (b Bastion) outerMayFail() bool { return b.Outer != nil && !b.Outer.IsLoggedIn() }

// Resolve takes --via, else the enclosing `kubectl bastion`'s route, else the saved bastion,
// else $KUBECTL_BASTION. It opens no connection.
func (r *Router) Resolve(target *kubeconfig.Target) (Bastion, error) {
	route, err := r.choose(target)
	if err != nil {
		return route, err
	}
	return r.complete(route, target)
}

// ResolveOther is Resolve for a context besides the selected one. --via and $KUBECTL_BASTION are not for it,
// and --ssh-user and --ssh-identity only if its bastion is the selected one's.
func (r *Router) ResolveOther(target *kubeconfig.Target, selected Bastion) (Bastion, error) {
	route, err := r.recorded(target)
	if err != nil {
		return route, err
	}
	route.other = !slices.Equal(route.Via, selected.Via)
	return r.complete(route, target)
}

func (r *Router) complete(route Bastion, target *kubeconfig.Target) (Bastion, error) {
	if len(route.Via) == 0 {
		return route, nil
	}
	route.Outer = r.outerFor(route, target)
	if target.Cluster.ProxyURL != "" {
		err := fmt.Errorf("cluster %q has a proxy-url of its own, which cannot be combined with %s",
			target.Context.Cluster, route)
		return route, cli.Hint(err, "use the proxy alone with --via none, or remove the proxy-url")
	}
	return route, nil
}

// outerFor gives nil where no enclosing command's tunnel is to be used.
func (r *Router) outerFor(route Bastion, target *kubeconfig.Target) *tunnel.Outer {
	if r.flags.serving {
		return nil
	}
	for _, outer := range r.outers() {
		if outer.Address == target.Address() && outer.Route.Via == route.Via.String() {
			return outer
		}
	}
	return nil
}

// outers has an entry for each cluster of the enclosing command.
func (r *Router) outers() []*tunnel.Outer {
	if r.outer == nil {
		return nil
	}
	return append([]*tunnel.Outer{r.outer}, r.outer.Others...)
}

func (r *Router) choose(target *kubeconfig.Target) (Bastion, error) {
	if r.flags.via.given {
		return Bastion{Via: r.via, Origin: fromFlag}, nil
	}
	route, err := r.recorded(target)
	switch {
	case err != nil || route.Origin != "":
		return route, err
	case r.outer != nil && r.outer.Address == target.Address():
		return newBastion(cmp.Or(r.outer.Route.Via, None), fromOuter)
	case os.Getenv(envBastion) != "":
		return newBastion(os.Getenv(envBastion), "from $"+envBastion)
	}
	return Bastion{}, nil
}

// recorded gives the route that the enclosing command, or else the kubeconfig, has for this very cluster.
// Private addresses repeat, so another cluster at a tunnelled address keeps its own bastion.
func (r *Router) recorded(target *kubeconfig.Target) (Bastion, error) {
	for _, outer := range r.outers() {
		if outer.LeadsTo(target) {
			return newBastion(cmp.Or(outer.Route.Via, None), fromOuter)
		}
	}
	cluster := target.Context.Cluster
	saved, err := kubeconfig.SavedBastion(target.Cluster)
	origin := fmt.Sprintf("saved for cluster %q in %s", cluster, console.ShortPath(target.Cluster.LocationOfOrigin))
	if err != nil {
		err = fmt.Errorf("the bastion %s cannot be read: %w", origin, err)
	}
	switch {
	case errors.Is(err, kubeconfig.ErrNewerBastion):
		return Bastion{}, cli.Hint(err, "kubectl krew upgrade, or give --via DEST")
	case err != nil:
		return Bastion{}, cli.Hint(err, "save it again: kubectl bastion set DEST")
	case saved.Via != "":
		return newBastion(saved.Via, origin)
	}
	return Bastion{}, nil
}

// ResolveWithoutCluster is Resolve for a machine whose kubeconfig is gone.
func (r *Router) ResolveWithoutCluster() (Bastion, error) {
	if r.outer != nil && r.outer.Route.Via != "" && !r.flags.via.given {
		return newBastion(r.outer.Route.Via, fromOuter)
	}
	return r.choose(&kubeconfig.Target{Context: clientcmdapi.NewContext(), Cluster: clientcmdapi.NewCluster()})
}

func newBastion(text, origin string) (Bastion, error) {
	via, err := Parse(text, origin)
	return Bastion{Via: via, Origin: origin}, err
}

func (b Bastion) String() string { return fmt.Sprintf("the bastion %q (%s)", b.Via.String(), b.Origin) }
