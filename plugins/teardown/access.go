package teardown

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/pkg/sshclient"
	"github.com/kubectl-belay/belay/pkg/teardown"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/console"
	"github.com/kubectl-belay/belay/plugins/internal/kubeflags"
	"github.com/kubectl-belay/belay/plugins/internal/route"
)

// access reaches one cluster and its machines.
type access struct {
	console *console.Console
	kube    *kubeflags.Flags
	router  *route.Router
	route   route.Bastion
	final   route.FinalHop
	trace   bool

	asking      sync.Once
	password    []byte
	passwordErr error
}

func (p *plugin) newAccess(final route.FinalHop) (*access, error) {
	router, err := route.NewRouter(&p.route, final, p.Console)
	return &access{console: p.Console, kube: p.kube, router: router, final: final, trace: p.trace}, err
}

// toMachines reaches those that dests names there, and the others as their Nodes say.
func (a *access) toMachines(dests map[string]sshclient.Route) teardown.Access {
	return teardown.Access{Report: newProgress(a.console.Err).report, WayTo: func(ctx context.Context, node, address string) teardown.Way {
		if dest, named := dests[node]; named {
			return a.wayTo(dest)
		}
		// A controller that only the record names is called by its DEST.
		if dest, err := sshclient.ParseRoute(node); err == nil && address == "" {
			return a.wayTo(dest)
		}
		return a.wayTo(a.router.NodeDest(ctx, node, address))
	}}
}

func (a *access) toCluster(ctx context.Context, target *kubeconfig.Target, dests map[string]sshclient.Route) (teardown.Access, error) {
	access := a.toMachines(dests)
	var err error
	access.Config, err = a.connectAPI(ctx, target)
	if len(a.route.Via) > 0 {
		access.Bastion, access.Dial = a.route.Via.String(), a.router.Hosts(a.route)
	}
	return access, err
}

func (a *access) wayTo(dest sshclient.Route) teardown.Way {
	way := teardown.Way{Dest: dest.String(), Connect: func(ctx context.Context) (teardown.Machine, error) {
		client, err := a.router.Machine(ctx, a.route, dest)
		if err != nil {
			return nil, err
		}
		return client, nil
	}}
	if a.trace {
		way.Trace = func(function string, args []string) {
			a.console.Err.Printf("trace: %s: %s\n", dest.String(), traceLine(function, args))
		}
	}
	if a.console.HasTerminal() {
		// Once for all the machines.
		way.Password = func(ctx context.Context) ([]byte, error) {
			a.asking.Do(func() {
				a.password, a.passwordErr = a.console.Secret(ctx, fmt.Sprintf("Password for sudo on %s:", dest))
			})
			return a.password, a.passwordErr
		}
	}
	return way
}

func (a *access) connectAPI(ctx context.Context, target *kubeconfig.Target) (*rest.Config, error) {
	if err := a.kube.ApplyPluginPolicy(target); err != nil {
		return nil, cli.Usage(err)
	}
	config, err := target.RESTConfig()
	if err != nil {
		return nil, cli.Hint(cli.Usage(err), "kubectl kubeconfig-audit names the cause")
	}
	a.route, err = a.router.Resolve(target)
	if err != nil {
		return nil, cli.Usage(err)
	}
	dial, err := a.router.API(ctx, a.route)
	if dial != nil {
		// As under `kubectl bastion`, the tunnel takes the place of $HTTPS_PROXY.
		config.Dial, config.Proxy = dial, http.ProxyURL(nil)
	}
	return config, err
}

// showLooking leaves the line free where a credential plugin may print a prompt on it.
func (p *plugin) showLooking(access teardown.Access, status string) {
	if access.Config == nil || access.Config.ExecProvider == nil {
		p.Err.Status(status)
	}
}

// pluginPolicy is for the contexts that are asked on the side. A kuberc that cannot be read does not stop the
// command for their sake, but lets none of their plugins run.
func (a *access) pluginPolicy() clientcmdapi.PluginPolicy {
	policy, err := a.kube.PluginPolicy()
	if err != nil {
		a.console.Err.Warning("%s; no credential plugin will run", err)
	}
	return policy
}

func (a *access) explainAPI(target *kubeconfig.Target, err error) error {
	if interrupt, ok := errors.AsType[cli.Interrupt](err); ok {
		return fmt.Errorf("%w; nothing was changed", interrupt)
	}
	hint := cli.HintOf(err)
	if target == nil {
		return err
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	switch {
	case hint != "":
		return cli.Hint(err, "%s", hint)
	case apierrors.IsUnauthorized(err) || len(a.route.Via) > 0:
		hint = "kubectl kubeconfig-audit names the cause"
	default:
		hint = "if the cluster is private, give its bastion with --via DEST; kubectl kubeconfig-audit names other causes"
	}
	return cli.Hint(fmt.Errorf("the API server at %s cannot be used: %w", target.Address(), err), "%s", hint)
}

// laterCommand gives the command that cleans a node's machine later.
func laterCommand(
	ctx context.Context, command *cobra.Command, access teardown.Access, way route.Bastion,
) func(teardown.NodePlan) string {
	return func(node teardown.NodePlan) string {
		return hostCommandLine(command, way, access.WayTo(ctx, node.Name, node.Address).Dest, node.HostID)
	}
}

// hostCommandLine is `teardown host`, by the way that this run takes. id may be empty.
func hostCommandLine(command *cobra.Command, way route.Bastion, dest, id string) string {
	const untested = string(teardown.UntestedDistribution)
	words := []string{"kubectl", "teardown", "host", dest}
	if id != "" {
		words = append(words, "--confirm", id)
	}
	if allowed, _ := command.Flags().GetStringSlice("allow"); slices.Contains(allowed, untested) {
		words = append(words, "--allow", untested)
	}
	// The context that has the bastion may be retired by then.
	if len(way.Via) > 0 {
		words = append(words, "--via", way.Via.String())
	}
	names := []string{"ssh-config", "ssh-known-hosts"}
	// With --skip-host, the user and the key are the bastion's.
	if skipsHost, _ := command.Flags().GetBool("skip-host"); !skipsHost {
		names = append([]string{"ssh-user", "ssh-identity"}, names...)
	}
	for _, name := range names {
		if flag := command.Flags().Lookup(name); flag.Changed {
			words = append(words, "--"+name, flag.Value.String())
		}
	}
	return shellescape.QuoteCommand(words)
}
