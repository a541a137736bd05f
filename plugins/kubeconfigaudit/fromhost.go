package kubeconfigaudit

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/kubectl-belay/belay/internal/rootshell"
	"github.com/kubectl-belay/belay/pkg/audit"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/pkg/sshclient"
	"github.com/kubectl-belay/belay/plugins/internal/route"
)

const fetchTimeout = 30 * time.Second

// fetcher reads a control plane's admin kubeconfig, once for each bastion that leads to it.
type fetcher struct {
	router  *route.Router
	host    sshclient.Route
	fetched map[string]func() (*kubeconfig.Config, error)
}

func newFetcher(router *route.Router, host sshclient.Route) *fetcher {
	return &fetcher{router, host, map[string]func() (*kubeconfig.Config, error){}}
}

func (f *fetcher) fetch(ctx context.Context, target *kubeconfig.Target) (*kubeconfig.Config, error) {
	way, err := f.router.Resolve(target)
	if err != nil {
		return nil, blameBastion(err)
	}
	if f.fetched[way.Via.String()] == nil {
		f.fetched[way.Via.String()] = sync.OnceValues(func() (*kubeconfig.Config, error) { return f.read(ctx, way) })
	}
	return f.fetched[way.Via.String()]()
}

func (f *fetcher) read(ctx context.Context, way route.Bastion) (*kubeconfig.Config, error) {
	machine, err := f.router.Machine(ctx, way, f.host)
	if err != nil {
		return nil, blameBastion(err)
	}
	defer machine.Close()
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	content, err := readFirst(ctx, machine, adminFiles())

	const copyIt = "copy its admin kubeconfig here, and give that with --from FILE"
	hint := copyIt
	switch {
	case err == nil:
		return kubeconfig.Read(f.host.String(), strings.NewReader(content))
	case errors.Is(err, rootshell.ErrNotRoot):
		err = fmt.Errorf("on %s, sudo needs a password or is not allowed", f.host)
		hint = "log in as root with --ssh-user, or " + copyIt
	case errors.Is(err, errNoFile):
		err = fmt.Errorf("%s has no %s, nor another distribution's", f.host, adminFiles()[0])
		hint = "name a control plane, or " + copyIt
	default:
		err = fmt.Errorf("%s did not give its admin kubeconfig: %w", f.host, err)
	}
	return nil, &audit.BastionError{Err: err, Hint: hint}
}
