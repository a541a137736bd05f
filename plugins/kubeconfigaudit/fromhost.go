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
	router   *route.Router
	host     sshclient.Route
	password askPassword
	fetched  map[string]func() (*kubeconfig.Config, error)
}

func (p *plugin) newFetcher(router *route.Router, host sshclient.Route) *fetcher {
	f := &fetcher{router: router, host: host, fetched: map[string]func() (*kubeconfig.Config, error){}}
	if p.HasTerminal() {
		// Behind another bastion the same name may be another machine, so each is asked for by itself.
		f.password = func(ctx context.Context) ([]byte, error) {
			return p.Secret(ctx, fmt.Sprintf("Password for sudo on %s:", host))
		}
	}
	return f
}

func (f *fetcher) fetch(ctx context.Context, target *kubeconfig.Target) (*kubeconfig.Config, error) {
	way, err := f.router.Resolve(target)
	if err != nil {
		return nil, blameBastion(err)
	}
	if f.fetched[way.Via.String()] == nil {
		f.fetched[way.Via.String()] = sync.OnceValues(func() (*kubeconfig.Config, error) { return f.load(ctx, way) })
	}
	return f.fetched[way.Via.String()]()
}

func (f *fetcher) load(ctx context.Context, way route.Bastion) (*kubeconfig.Config, error) {
	file, err := f.read(ctx, way)
	if err != nil {
		return nil, err
	}
	return kubeconfig.Read(f.host.String(), strings.NewReader(file.content))
}

// read fails with an *audit.BastionError.
func (f *fetcher) read(ctx context.Context, way route.Bastion) (adminFile, error) {
	machine, err := f.router.Machine(ctx, way, f.host)
	if err != nil {
		return adminFile{}, blameBastion(err)
	}
	defer machine.Close()
	file, err := readFirst(ctx, machine, f.password, adminFiles())

	const copyIt = "copy its admin kubeconfig here, which fix and import take with --from FILE"
	hint := copyIt
	switch {
	case err == nil:
		return file, nil
	case errors.Is(err, rootshell.ErrNotRoot):
		err = fmt.Errorf("on %s, %w", f.host, err)
		hint = "give sudo's password on a terminal, or log in as root with --ssh-user, or " + copyIt
	case errors.Is(err, errNoFile):
		err = fmt.Errorf("%s has no %s, nor another distribution's", f.host, adminFiles()[0])
		hint = "name a control plane, or " + copyIt
	default:
		err = fmt.Errorf("%s did not give its admin kubeconfig: %w", f.host, err)
	}
	return adminFile{}, &audit.BastionError{Err: err, Hint: hint}
}
