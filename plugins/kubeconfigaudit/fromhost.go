package kubeconfigaudit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"al.essio.dev/pkg/shellescape"
	"golang.org/x/crypto/ssh"

	"github.com/kubectl-belay/belay/internal/capped"
	"github.com/kubectl-belay/belay/pkg/audit"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/pkg/sshclient"
	"github.com/kubectl-belay/belay/plugins/internal/route"
)

const (
	fetchPatience  = 30 * time.Second
	maxFetchedSize = 4 << 20
	// startMark parts the file from whatever a login script prints.
	startMark = "--- belay: kubeconfig follows ---"
	noSudo    = 3
	noFile    = 4
)

// adminFiles are those of kubeadm, k3s, RKE2, k0s, and clusters that were built by hand.
var adminFiles = []string{
	"/etc/kubernetes/admin.conf", "/etc/rancher/k3s/k3s.yaml", "/etc/rancher/rke2/rke2.yaml", "/var/lib/k0s/pki/admin.conf",
	"/var/lib/kubernetes/admin.kubeconfig", "/root/admin.kubeconfig", "admin.kubeconfig",
}

// fetchScript uses sudo only where the login cannot read the file by itself.
var fetchScript = fmt.Sprintf(`echo; echo '%s'
for f; do [ -r "$f" ] && exec cat "$f"; [ -e "$f" ] && break; done
[ "$(id -u)" = 0 ] && exit %[3]d
sudo -n true 2>/dev/null || exit %[2]d
for f; do sudo -n test -f "$f" && exec sudo -n cat "$f"; done
exit %[3]d`, startMark, noSudo, noFile)

// fetchCommand is one line, since the login shell may be one that takes no line break in quotes.
func fetchCommand(files []string) string {
	return shellescape.QuoteCommand(append([]string{"sh", "-c", strings.ReplaceAll(fetchScript, "\n", "; "), "sh"}, files...))
}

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
	ctx, cancel := context.WithTimeout(ctx, fetchPatience)
	defer cancel()
	output := capped.Buffer{Limit: maxFetchedSize}
	err = machine.Run(ctx, fetchCommand(adminFiles), nil, &output, io.Discard)

	const copyIt = "copy its admin kubeconfig here, and give that with --from FILE"
	exit, exited := errors.AsType[*ssh.ExitError](err)
	switch {
	case exited && exit.ExitStatus() == noSudo:
		return nil, &audit.BastionError{Err: fmt.Errorf("on %s, sudo needs a password or is not allowed", f.host), Hint: "log in as root with --ssh-user, or " + copyIt}
	case exited && exit.ExitStatus() == noFile:
		return nil, &audit.BastionError{Err: fmt.Errorf("%s has no %s, nor another distribution's", f.host, adminFiles[0]), Hint: "name a control plane, or " + copyIt}
	case err != nil:
		return nil, &audit.BastionError{Err: fmt.Errorf("%s did not give its admin kubeconfig: %w", f.host, err), Hint: copyIt}
	}
	_, content, _ := bytes.Cut(output.Bytes(), []byte(startMark+"\n"))
	return kubeconfig.Read(f.host.String(), bytes.NewReader(content))
}
