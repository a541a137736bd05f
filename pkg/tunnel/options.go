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

// Other is a further context that the command may use. Nothing is dialled for it until a client connects.
type Other struct {
	Target *kubeconfig.Target
	// Via names its bastion. Clusters at one address are kept apart where this differs.
	Via string
	// Dial reaches its API server. With nil, the command reaches it directly.
	Dial DialFunc
	Mode Mode
}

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
	// Others are tunnelled too. One that names the target's cluster takes the target's way.
	Others []Other
	// Lazy leaves the target's API server out of the probe.
	Lazy bool
	// Lasting gives the overlay the same path on every run, and each cluster and forward the same port.
	Lasting bool

	Mode Mode
	// PreferPorts gives a port to each cluster that has no Mode, unless its server looks like a gateway
	// that routes by name. The variables stay those of ModeProxy.
	PreferPorts bool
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
	for _, other := range o.Others {
		if other.Target == nil || other.Target.Address() == "" {
			return errors.New("each other context needs a target with a server")
		}
	}
	_, err := o.Target.Server()
	return err
}
