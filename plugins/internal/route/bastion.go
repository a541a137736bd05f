package route

import (
	"cmp"
	"errors"
	"fmt"
	"os"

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
}

// Resolve takes --via, else the enclosing `kubectl bastion`'s route, else the saved bastion,
// else $KUBECTL_BASTION. It opens no connection.
func (r *Router) Resolve(target *kubeconfig.Target) (Bastion, error) {
	route, err := r.choose(target)
	if err != nil || len(route.Via) == 0 {
		return route, err
	}
	if r.outer != nil && r.outer.Address == target.Address() && r.outer.Route.Via == route.Via.String() {
		route.Outer = r.outer
	}
	if target.Cluster.ProxyURL != "" {
		err := fmt.Errorf("cluster %q has a proxy-url of its own, which cannot be combined with %s",
			target.Context.Cluster, route)
		return route, cli.Hint(err, "use the proxy alone with --via none, or remove the proxy-url")
	}
	return route, nil
}

func (r *Router) choose(target *kubeconfig.Target) (Bastion, error) {
	if r.flags.via.given {
		return Bastion{Via: r.via, Origin: fromFlag}, nil
	}
	cluster := target.Context.Cluster
	saved, err := kubeconfig.SavedBastion(target.Cluster)
	// Private addresses repeat, so another cluster at the tunnelled address keeps its own bastion.
	hasNone := saved.Via == "" && err == nil
	if r.outer != nil && r.outer.Address == target.Address() && (r.outer.Cluster == cluster || hasNone) {
		return newBastion(cmp.Or(r.outer.Route.Via, None), fromOuter)
	}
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
	case os.Getenv(envBastion) != "":
		return newBastion(os.Getenv(envBastion), "from $"+envBastion)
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
