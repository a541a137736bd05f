// Package tunnel gives one command a way to a private API server: a loopback proxy, and a
// kubeconfig overlay that names it.
//
// The proxy lives in the calling process, so no port outlasts it, and admits only the API server.
// The overlay holds no credentials and leaves the server's name, and so every TLS check, as it
// was. The user's own files are never written.
package tunnel

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

const (
	envKubeconfig = "KUBECONFIG"
	envContext    = "KUBECTL_BASTION_CONTEXT"
	envOverlay    = "KUBECTL_BASTION_OVERLAY"
)

// proxyVariables are for any tool, for Ansible and for Terraform. HTTPS_PROXY is not among them:
// it would send a tool's other traffic to a proxy that refuses it.
var proxyVariables = []string{"KUBECTL_BASTION_PROXY", "K8S_AUTH_PROXY", "KUBE_PROXY_URL"}

// DialFunc connects to an address on the far side of the tunnel.
type DialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// Options describe a scope.
type Options struct {
	Target *kubeconfig.Target
	// Files are the user's kubeconfig files, which the overlay lies over.
	Files []string
	// Dial reaches the API server. With nil, the command reaches it directly.
	Dial DialFunc
	// Outer, if set, lends its proxy, so that a scope inside it does not tunnel twice.
	Outer *Outer
	// Route is kept for plugins that the command starts.
	Route Route
}

// Scope is an open tunnel. Close it after the command has exited.
type Scope struct {
	files   scopeFiles
	release func()
	proxy   *proxy
	summary summary
}

// Open returns once the API server has taken a connection. The context bounds only that.
func Open(ctx context.Context, options Options) (*Scope, error) {
	target := options.Target
	s := &Scope{summary: summary{
		Version: summaryVersion, Route: options.Route,
		Context: target.Name, Cluster: target.Context.Cluster, Address: target.Address(),
	}}
	for _, file := range options.Files {
		// The command may change its folder.
		file, err := filepath.Abs(file)
		if err != nil {
			return nil, err
		}
		if strings.ContainsRune(file, os.PathListSeparator) {
			return nil, fmt.Errorf("%s cannot be listed in %s, because its path holds %q", file, envKubeconfig, os.PathListSeparator)
		}
		s.summary.Files = append(s.summary.Files, file)
	}
	if options.Dial != nil {
		probe, err := options.Dial(ctx, "tcp", target.Address())
		if err != nil {
			return nil, err
		}
		_ = probe.Close()
		if options.Outer != nil {
			s.summary.Proxy = options.Outer.proxy
		} else {
			if s.proxy, err = startProxy(ctx, options.Dial, target.Address()); err != nil {
				return nil, err
			}
			s.summary.Proxy = s.proxy.url()
		}
	}
	if err := s.writeFiles(target); err != nil {
		s.proxy.close()
		return nil, fmt.Errorf("cannot write the kubeconfig overlay: %w", err)
	}
	return s, nil
}

// Environ gives the command's environment, made from the one that it would otherwise have.
func (s *Scope) Environ(environ []string) []string {
	overlay := s.files.overlay()
	// Go takes the first file's current-context, and Python the last's.
	list := slices.Concat([]string{overlay}, s.summary.Files, []string{overlay})
	environ = append(Outside(environ),
		envKubeconfig+"="+strings.Join(list, string(os.PathListSeparator)),
		envOverlay+"="+overlay,
		envContext+"="+s.summary.Context,
		"K8S_AUTH_CONTEXT="+s.summary.Context,
	)
	if s.summary.Proxy != "" {
		for _, name := range proxyVariables {
			environ = append(environ, name+"="+s.summary.Proxy)
		}
	}
	return environ
}

// Close ends the tunnel. If the command saved anything but a context or namespace choice into
// the overlay, kept is the path of a copy.
func (s *Scope) Close() (kept string, err error) {
	s.proxy.close()
	kept, err = s.files.retire(s.summary.Overlay)
	s.release()
	if err == nil {
		err = os.Remove(s.files.lock())
	}
	if errors.Is(err, os.ErrNotExist) { // a sweep came first
		err = nil
	}
	return kept, err
}
