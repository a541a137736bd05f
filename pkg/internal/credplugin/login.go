package credplugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mattn/go-isatty"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-belay/belay/internal/hint"
)

const (
	// defaultTimeout lets a person log in with a browser, which a plugin may open even where there is no terminal.
	defaultTimeout = 5 * time.Minute
	envTimeout     = "BELAY_CREDENTIAL_TIMEOUT"
)

// sessions holds a *session for each invocation's key. It is the process's, as client-go's own cache is,
// so that a person logs in once, however many clients an engine makes.
var sessions sync.Map

// session is a plugin's latest credential.
type session struct {
	// turn is held while the plugin runs. Unlike a mutex, it lets a waiter give up.
	turn       chan struct{}
	credential atomic.Pointer[Credential]
}

// LogIn gives a copy of config with its plugin's credential in the plugin's place, or config itself if it uses
// none. It runs the plugin, as the ExecConfig's PluginPolicy allows, unless an earlier credential still holds.
// Nothing renews the copy's credential, so a client that lasts needs HTTPClient.
func LogIn(ctx context.Context, config *rest.Config) (*rest.Config, error) {
	if !usesPlugin(config) {
		return config, nil
	}
	_, credential, err := obtain(ctx, config)
	if err != nil {
		return nil, err
	}
	return withCredential(config, credential), nil
}

// usesPlugin follows client-go, where any other credential wins.
func usesPlugin(c *rest.Config) bool {
	hasCertificate := (len(c.CertData) > 0 || c.CertFile != "") && (len(c.KeyData) > 0 || c.KeyFile != "")
	return c.ExecProvider != nil && c.BearerToken == "" && c.BearerTokenFile == "" && c.Username == "" && !hasCertificate
}

func withCredential(from *rest.Config, credential *Credential) *rest.Config {
	config := *from
	config.ExecProvider = nil
	config.BearerToken = credential.Token
	config.CertData = []byte(credential.ClientCertificateData)
	config.KeyData = []byte(credential.ClientKeyData)
	return &config
}

// obtain gives an error that names the plugin, and has a hint.
func obtain(ctx context.Context, config *rest.Config) (*session, *Credential, error) {
	plugin := config.ExecProvider
	if !allows(plugin.PluginPolicy, plugin.Command) {
		return nil, nil, explain(plugin, ErrDenied)
	}
	interactive := plugin.InteractiveMode != clientcmdapi.NeverExecInteractiveMode &&
		!plugin.StdinUnavailable && isatty.IsTerminal(os.Stdin.Fd())
	if plugin.InteractiveMode == clientcmdapi.AlwaysExecInteractiveMode && !interactive {
		return nil, nil, explain(plugin, errNeedsTerminal)
	}
	call, err := newInvocation(plugin, config, interactive)
	if err != nil {
		return nil, nil, explain(plugin, err)
	}
	stored, _ := sessions.LoadOrStore(call.key(), &session{turn: make(chan struct{}, 1)})
	s := stored.(*session)
	credential, err := s.renewIfDue(ctx, call, interactive)
	return s, credential, err
}

func (s *session) renewIfDue(ctx context.Context, call invocation, interactive bool) (*Credential, error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	held := s.credential.Load()
	if held != nil && (held.ExpirationTimestamp == nil || time.Now().Before(held.ExpirationTimestamp.Time)) {
		return held, nil
	}
	limit, err := timeout()
	if err != nil {
		return nil, err
	}
	fresh, err := call.run(ctx, limit, func(command *exec.Cmd) {
		command.Stderr = os.Stderr
		if interactive {
			command.Stdin = os.Stdin
		}
		shareTerminal(command)
	})
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), explain(call.plugin, err))
	}
	s.credential.Store(fresh)
	return fresh, nil
}

// reject has the next request run the plugin again, unless another has done so already.
func (s *session) reject(credential *Credential) { s.credential.CompareAndSwap(credential, nil) }

func timeout() (time.Duration, error) {
	setting := os.Getenv(envTimeout)
	if setting == "" {
		return defaultTimeout, nil
	}
	limit, err := time.ParseDuration(setting)
	if err != nil || limit <= 0 {
		err = fmt.Errorf("%s cannot be %q", envTimeout, setting)
		return 0, hint.Wrap(err, "use a duration above zero, such as 30s or 10m")
	}
	return limit, nil
}

var errNeedsTerminal = errors.New("needs a terminal on the standard input")

func explain(plugin *clientcmdapi.ExecConfig, err error) error {
	named := fmt.Errorf("the credential plugin %q %w", plugin.Command, err)
	switch {
	case errors.Is(err, ErrDenied):
		return hint.Wrap(named, "if you trust it, add it to credentialPluginAllowlist in your kuberc")
	case errors.Is(err, errTooSlow):
		return hint.Wrap(named, "if the login needs longer, set %s, as in %[1]s=15m", envTimeout)
	case errors.Is(err, errNeedsTerminal):
		return hint.Wrap(named, "run this on a terminal, with nothing piped into it")
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		return hint.Wrap(named, "%s", cmp.Or(plugin.InstallHint, "install it, or correct its path in the kubeconfig"))
	}
	return hint.Wrap(named, "see what it printed, and check the exec of the context's user in the kubeconfig")
}
