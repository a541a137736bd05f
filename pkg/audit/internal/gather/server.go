package gather

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-belay/belay/pkg/audit/internal/credplugin"
	"github.com/kubectl-belay/belay/pkg/audit/internal/evidence"
	"github.com/kubectl-belay/belay/pkg/audit/internal/identity"
	"github.com/kubectl-belay/belay/pkg/audit/internal/model"
	"github.com/kubectl-belay/belay/pkg/internal/kubeapi"
	"github.com/kubectl-belay/belay/pkg/internal/probe"
	"github.com/kubectl-belay/belay/pkg/internal/tlsfault"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// Ask follows kubectl's steps, and stops at the first that fails. So no plugin runs for, and no
// credential goes to, a server that failed verification. Its one error is ErrNoDescriptors.
func (r *Reading) Ask(ctx context.Context) error {
	live := &r.Evidence.Live
	live.Timeout = r.gatherer.options.Timeout
	live.Outcome, live.Err = r.ask(ctx)
	r.Evidence.Clock.Now = time.Now()
	if model.IsOutOfDescriptors(live.Err) {
		return model.ErrNoDescriptors
	}
	return nil
}

func (r *Reading) ask(ctx context.Context) (evidence.Outcome, error) {
	e := r.Evidence
	route, err := r.gatherer.connect(ctx, e.Target, r.server.Config)
	e.Live.Tunnel = route.Name
	e.Live.Tunnelled = route.Dial != nil
	e.Live.Relayed = route.Borrowed || r.server.Proxy() != nil
	if err != nil {
		return evidence.NotReached, err
	}

	started := time.Now()
	outcome, err := r.verify(ctx)
	if !e.Live.Trusted {
		return outcome, err
	}
	// A plugin's time is not the server's.
	left := e.Live.Timeout - time.Since(started)
	outcome, err = r.runPlugin(ctx)
	if outcome != goOn {
		return outcome, err
	}
	return r.logIn(ctx, left)
}

// goOn is the outcome of a step that has not ended the talk.
const goOn = evidence.NotAsked

// connect sets the route. Its time, which may include a prompt, is not the server's.
func (g *Gatherer) connect(ctx context.Context, target *kubeconfig.Target, config *rest.Config) (model.Route, error) {
	if g.options.Route == nil {
		return model.Route{}, nil
	}
	route, err := g.options.Route(ctx, target)
	if route.Dial != nil {
		kubeapi.Through(config, route.Dial)
	}
	return route, err
}

func (r *Reading) verify(ctx context.Context) (evidence.Outcome, error) {
	e := r.Evidence
	ctx, cancel := context.WithTimeout(ctx, e.Live.Timeout)
	defer cancel()
	serverTime, err := r.server.Greet(ctx)
	e.Clock = tlsfault.Compare(time.Now(), serverTime)
	handshake, distrusted := r.server.Distrust(ctx, err)
	if distrusted {
		e.Live.Handshake = handshake
		e.Clock = handshake.Clock
		return evidence.Distrusted, nil
	}
	// An alert is a server that has shown its certificate, and now insists on the client's.
	if err != nil && !probe.IsAlert(err) && !errors.Is(err, probe.ErrHungUp) {
		return evidence.NotReached, err
	}
	e.Live.Trusted = true
	return goOn, nil
}

// runPlugin puts the plugin's credential in place, if the context has one.
func (r *Reading) runPlugin(ctx context.Context) (evidence.Outcome, error) {
	credential := &r.Evidence.Credential
	switch {
	case !credential.UsesExec && credential.Provider == nil:
		return goOn, nil
	case r.gatherer.options.Plugins == nil:
		return evidence.PluginsOff, nil
	case credential.Provider != nil:
		return takeIDToken(credential), nil
	case credential.Exec.InteractiveMode == clientcmdapi.AlwaysExecInteractiveMode:
		return evidence.PluginNeedsTerminal, nil
	}
	status, err := r.gatherer.plugins.Run(ctx, credential.Exec, r.server.Config)
	if errors.Is(err, credplugin.ErrDenied) {
		return evidence.PluginDenied, nil
	}
	if err != nil {
		return evidence.PluginFailed, err
	}
	credential.Token = status.Token
	credential.CertPEM = []byte(status.ClientCertificateData)
	credential.KeyPEM = []byte(status.ClientKeyData)
	credential.Certificate = certificateOf(credential.CertPEM, credential.KeyPEM)
	if len(credential.CertPEM) > 0 && credential.Certificate == nil {
		return evidence.PluginGaveBadPair, nil
	}
	return goOn, nil
}

// takeIDToken never refreshes the token, since that would write to the file.
func takeIDToken(credential *evidence.Credential) evidence.Outcome {
	saved := credential.Provider.Config["id-token"]
	if !time.Now().Before(identity.TokenExpiry(saved)) {
		credential.Token = ""
		return evidence.PluginNeedsRefresh
	}
	credential.Token = saved
	return goOn
}

func (r *Reading) logIn(ctx context.Context, timeout time.Duration) (evidence.Outcome, error) {
	e := r.Evidence
	r.server.Config.BearerToken = e.Credential.Token
	r.server.Config.CertData = e.Credential.CertPEM
	r.server.Config.KeyData = e.Credential.KeyPEM
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	reply, err := r.server.LogIn(ctx)
	switch {
	case probe.IsAlert(err):
		return evidence.Alerted, nil
	case err != nil:
		return evidence.NotReached, err
	}
	e.Live.Reply = reply
	return evidence.Replied, nil
}

// Claims asks the target's server what it says of itself. It uses the address and the proxy alone,
// so it works for a context whose CA or credential cannot be read.
func (g *Gatherer) Claims(ctx context.Context, target *kubeconfig.Target) (probe.Claims, error) {
	server, err := target.Server()
	if err != nil {
		return probe.Claims{}, err
	}
	config := &rest.Config{Host: server.String()}
	config.ServerName = target.Cluster.TLSServerName
	proxy, err := url.Parse(target.Cluster.ProxyURL)
	if err == nil && target.Cluster.ProxyURL != "" {
		config.Proxy = http.ProxyURL(proxy)
	}
	_, err = g.connect(ctx, target, config)
	if err != nil {
		return probe.Claims{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, g.options.Timeout)
	defer cancel()
	return probe.Server{URL: server, Config: config}.Claims(ctx), nil
}
