package teardown

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/pkg/sshclient"
	"github.com/kubectl-belay/belay/pkg/teardown"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/console"
	"github.com/kubectl-belay/belay/plugins/internal/route"
)

// access reaches one cluster and its machines.
type access struct {
	console *console.Console
	router  *route.Router
	route   route.Route

	asking      sync.Once
	password    []byte
	passwordErr error
}

func (p *plugin) newAccess(final route.FinalHop) (*access, error) {
	router, err := route.NewRouter(&p.route, final, p.Console)
	return &access{console: p.Console, router: router}, err
}

func parseDest(text string) (sshclient.Route, error) {
	dest, err := sshclient.ParseRoute(text)
	if err != nil {
		return nil, cli.Hint(cli.Usage(fmt.Errorf("the machine %q is not valid: %w", text, err)), "write it as [USER@]HOST[:PORT], or as an alias from your ssh_config")
	}
	return dest, nil
}

func (a *access) wayTo(dest sshclient.Route) teardown.Way {
	way := teardown.Way{Dest: dest.String(), Connect: func(ctx context.Context) (teardown.Machine, error) {
		client, err := a.router.Machine(ctx, a.route, dest)
		if hint := cli.HintOf(err); hint != "" {
			return nil, &teardown.HintError{Err: err, Hint: hint}
		} else if err != nil {
			return nil, err
		}
		return client, nil
	}}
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
	config, err := target.RESTConfig()
	if err != nil {
		return nil, cli.Hint(cli.Usage(err), "kubectl kubeconfig-audit names the cause")
	}
	if a.route, err = a.router.Resolve(target); err != nil {
		return nil, cli.Usage(err)
	}
	dial, err := a.router.API(ctx, a.route)
	if dial != nil {
		// As under `kubectl bastion`, the tunnel takes the place of $HTTPS_PROXY.
		config.Dial, config.Proxy = dial, http.ProxyURL(nil)
	}
	return config, err
}

func (a *access) explainAPI(target *kubeconfig.Target, err error) error {
	if interrupt, ok := errors.AsType[cli.Interrupt](err); ok {
		return fmt.Errorf("%w; nothing was changed", interrupt)
	}
	hint := cli.HintOf(err)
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
