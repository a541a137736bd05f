package tunnel

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// DialFunc connects to an address on the far side of the tunnel.
type DialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// Mode is how the overlay leads a client into the tunnel.
type Mode string

// The modes. The zero value means ModeProxy.
const (
	// ModeProxy sets proxy-url, and leaves the server as it is.
	ModeProxy Mode = "proxy"
	// ModePort rewrites the server and sets tls-server-name, for clients that ignore proxy-url.
	ModePort Mode = "port"
)

// Options describe a scope.
type Options struct {
	// Target is the context that is tunnelled. It is required.
	Target *kubeconfig.Target
	// Named says which parts of Target the user asked for by name.
	Named Named
	// Files are the user's kubeconfig files, which the overlay lies over.
	Files []string
	// Dial reaches the API server. With nil, the command reaches it directly.
	Dial DialFunc
	// DialHost reaches AllowHosts, and the forwards to hosts. It is needed only with those.
	DialHost DialFunc
	// Outer, if set, lends its proxy, so that a scope inside it does not tunnel twice.
	Outer *Outer
	// Route is kept for plugins that the command starts.
	Route SSHSettings

	Mode Mode
	// Flatten makes the overlay the command's only kubeconfig, credentials included.
	Flatten bool
	// AllowHosts are further addresses for the proxy, as ParseAddress gives them.
	AllowHosts []string
	Forwards   []Forward
	// Warn, if set, hears why a connection to a local port failed. It may be called concurrently.
	Warn func(error)
}

// validate refuses what would otherwise fail, or be passed over, once the command is running.
func (o Options) validate() error {
	switch {
	case o.Target == nil:
		return errors.New("a scope needs a target")
	case !slices.Contains([]Mode{"", ModeProxy, ModePort}, o.Mode):
		return fmt.Errorf("the mode %q is neither %s nor %s", o.Mode, ModeProxy, ModePort)
	case o.DialHost == nil && (len(o.AllowHosts) > 0 || slices.ContainsFunc(o.Forwards, Forward.ToHost)):
		return errors.New("a host can be reached only with DialHost")
	}
	_, err := o.Target.Server()
	return err
}
