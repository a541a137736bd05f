package tunnel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-belay/belay/pkg/tunnel/internal/pods"
)

// Why a forward cannot open, for errors.Is.
var (
	ErrLocalPort     = errors.New("cannot listen on the local port")
	ErrDuplicateName = errors.New("another forward has the same NAME")
	// ErrUnnamedContext keeps a restart of a lasting scope from leading the same port into another cluster.
	ErrUnnamedContext = errors.New("its local port would follow your current context from one run to the next")
)

// TargetError is a forward, or an allowed host, that cannot be reached.
type TargetError struct {
	// Target is as the user would write it.
	Target string
	// Namespace is empty for a host.
	Namespace string
	Err       error
}

func (e *TargetError) Error() string { return fmt.Sprintf("%s: %v", e.Target, e.Err) }
func (e *TargetError) Unwrap() error { return e.Err }

// Listening is a forward with the local address that it got.
type Listening struct {
	Forward Forward
	Address string
}

// Forwards lists the scope's, in the order that they were asked for.
func (s *Scope) Forwards() []Listening { return s.forwards }

type connectFunc func(context.Context) (io.ReadWriteCloser, error)

func (d DialFunc) to(address string) connectFunc {
	return func(ctx context.Context) (io.ReadWriteCloser, error) { return d(ctx, "tcp", address) }
}

// listenForForwards takes the ports that were asked for first, so that no free choice lands on one.
func (s *Scope) listenForForwards() error {
	s.podClient = sync.OnceValues(s.newPodClient)
	names := map[string]bool{}
	s.forwards = make([]Listening, len(s.options.Forwards))
	for _, fixed := range []bool{true, false} {
		for i, f := range s.options.Forwards {
			if fixed != (f.localPort != 0) {
				continue
			}
			if names[f.name] {
				return s.blame(f, ErrDuplicateName)
			}
			names[f.name] = f.name != ""
			address, err := s.listenForForward(f)
			if err != nil {
				return s.blame(f, err)
			}
			s.forwards[i] = Listening{f, address}
		}
	}
	return nil
}

func (s *Scope) listenForForward(f Forward) (address string, err error) {
	serve := s.carry(s.connector(f), func(err error) error { return s.blame(f, err) }, justClose)
	switch {
	case !s.options.Lasting:
		return s.listeners.listen(f.localPort, serve)
	case f.localPort == 0:
		return s.listenAgain(s.forwardKey(f), serve)
	case !s.options.Named.Context && len(s.options.Target.Siblings()) > 0:
		return "", ErrUnnamedContext
	default:
		return s.listeners.listen(f.localPort, serve)
	}
}

func (s *Scope) forwardKey(f Forward) portKey {
	key := s.clusters[0].key()
	key.Forward = f.String()
	if !f.ToHost() {
		key.Namespace = s.podTarget(f).Namespace
	}
	return key
}

func (s *Scope) podTarget(f Forward) pods.Target {
	f.pod.Namespace = cmp.Or(f.pod.Namespace, s.options.Target.Context.Namespace, "default")
	return f.pod
}

func (s *Scope) blame(f Forward, err error) error {
	failure := &TargetError{Target: "the forward " + f.String(), Err: err}
	if !f.ToHost() {
		failure.Namespace = s.podTarget(f).Namespace
	}
	return failure
}

func (s *Scope) connector(f Forward) connectFunc {
	if f.ToHost() {
		return s.options.DialHost.to(f.address)
	}
	return func(ctx context.Context) (io.ReadWriteCloser, error) {
		select {
		case <-s.prepared:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		client, err := s.podClient()
		if err != nil {
			return nil, err
		}
		return client.Dial(ctx, s.podTarget(f))
	}
}

// carry serves a port that leads to one place. A client cannot be told why it failed, so the cause is
// reported, but once for as long as it stays the same. turnAway then gets the client, before it is closed.
func (s *Scope) carry(connect connectFunc, describe func(error) error, turnAway serveFunc) serveFunc {
	var last atomic.Value
	return func(ctx context.Context, client net.Conn) {
		server, err := connect(ctx)
		if err == nil {
			err = join(ctx, client, server)
			if !errors.Is(err, pods.ErrRefused) {
				last.Store("")
				return
			}
		}
		if last.Swap(err.Error()) != err.Error() && ctx.Err() == nil && s.options.Warn != nil {
			s.options.Warn(describe(err))
		}
		turnAway(ctx, client)
	}
}

// justClose is for a forward, whose protocol is not known.
func justClose(context.Context, net.Conn) {}

func (s *Scope) newPodClient() (*pods.Client, error) {
	config, err := s.options.Target.RESTConfig()
	if err != nil {
		return nil, err
	}
	config.Timeout = 0
	if s.options.Dial != nil {
		config.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: strings.TrimPrefix(s.summary.Proxy, "http://")})
	}
	if config.ExecProvider != nil {
		// It gets the tunnel's variables, as under the command, but leaves the command its input.
		plugin := config.ExecProvider.DeepCopy()
		plugin.StdinUnavailable = plugin.InteractiveMode != clientcmdapi.AlwaysExecInteractiveMode
		for _, variable := range s.addresses() {
			name, value, _ := strings.Cut(variable, "=")
			plugin.Env = append([]clientcmdapi.ExecEnvVar{{Name: name, Value: value}}, plugin.Env...)
		}
		config.ExecProvider = plugin
	}
	return pods.NewClient(config)
}
