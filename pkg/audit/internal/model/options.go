package model

import (
	"context"
	"errors"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-belay/belay/internal/hint"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// DefaultTimeout is the time that one context's server gets.
const DefaultTimeout = 5 * time.Second

// Options adjust an audit. The zero value checks every context directly, and runs no plugin.
type Options struct {
	// Overrides apply to every context. With a CurrentContext, only that one is checked.
	Overrides clientcmd.ConfigOverrides
	// Timeout is for each server, and again for each credential plugin.
	Timeout time.Duration
	// WarnWithin is the notice for every certificate and token. Zero scales the notice to each one's lifetime.
	WarnWithin time.Duration
	// Offline opens no connection and runs no program.
	Offline bool
	// Plugins, if it is not nil, lets the credential plugins run that the policy allows.
	Plugins *clientcmdapi.PluginPolicy
	// Route gives the way to a context's server. It is called concurrently, and the time that
	// it takes, which may include a prompt, does not count against Timeout.
	Route func(context.Context, *kubeconfig.Target) (Route, error)
	// Progress is called, one call at a time, as contexts finish.
	Progress func(done, total int)
}

// Route is the way to a server. The zero value is the direct one.
type Route struct {
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Name completes "through ...".
	Name string
	// Borrowed is another process's tunnel, whose own faults cannot be told from the server's.
	Borrowed bool
}

// BastionError is how Options.Route and Route.Dial blame the bastion, and not the server behind it.
// Trust.Fresh gives one for any SSH failure that has a hint.
type BastionError hint.Error

func (e *BastionError) Error() string { return e.Err.Error() }
func (e *BastionError) Unwrap() error { return e.Err }

// ErrNoDescriptors ends an audit that would otherwise blame a server for this process's limit.
var ErrNoDescriptors = errors.New("the audit ran out of file descriptors")

// IsOutOfDescriptors goes by the text, because the resolver and ssh pass on no more than that.
func IsOutOfDescriptors(err error) bool {
	if err == nil {
		return false
	}
	return errors.Is(err, ErrNoDescriptors) || strings.Contains(strings.ToLower(err.Error()), syscall.EMFILE.Error())
}

// AsArgument writes a path so that a command line cannot take it for a flag or a subcommand.
func AsArgument(path string) string {
	commands := []string{"fix", "renew", "import", "prune", "undo", "completion", "help"}
	if strings.HasPrefix(path, "-") || slices.Contains(commands, path) {
		return "." + string(filepath.Separator) + path
	}
	return path
}
