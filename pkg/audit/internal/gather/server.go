package gather

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kubectl-belay/belay/pkg/audit/internal/evidence"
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
	live.Attempt = r.ask(ctx)
	r.Evidence.Clock.Now = time.Now()
	if model.IsOutOfDescriptors(live.Err) {
		return model.ErrNoDescriptors
	}
	return nil
}

func (r *Reading) ask(ctx context.Context) evidence.Attempt {
	live := &r.Evidence.Live
	route, err := r.gatherer.connect(ctx, r.Evidence.Target, r.server.Config)
	live.Tunnel = route.Name
	live.Tunnelled = route.Dial != nil
	live.Proxy = r.proxy()
	live.Relayed = route.Borrowed || live.Proxy != nil
	if err != nil {
		return evidence.Attempt{Outcome: evidence.NotReached, Err: err}
	}

	deadline := time.Now().Add(live.Timeout)
	awaitSamples := r.gatherer.samples.start(ctx, r.server, route.Name)
	greeting := r.greet(ctx, deadline)
	awaitGreetings := func() {
		live.Greetings = aboutServer(append([]evidence.Attempt{greeting}, awaitSamples()...))
	}
	defer awaitGreetings()
	if greeting.Outcome != evidence.Greeted {
		// Behind a load balancer, the next connection may lead to a server that is sound.
		awaitGreetings()
		if !slices.ContainsFunc(live.Greetings, evidence.Attempt.IsTrusted) || time.Now().After(deadline) {
			return greeting
		}
	}
	live.Trusted = true

	// A plugin's time is not the server's.
	left := time.Until(deadline)
	outcome, err := r.runPlugin(ctx)
	if outcome != goOn {
		return evidence.Attempt{Outcome: outcome, Err: err}
	}
	ctx, cancel := context.WithTimeout(ctx, left)
	defer cancel()
	first := r.logIn(ctx)
	awaitGreetings()
	logins := r.logInToEach(ctx, first)
	best := furthest(logins)
	live.Logins = aboutServer(logins)
	return best
}

// proxy gives the one that kubectl would use, or nil.
func (r *Reading) proxy() *evidence.Proxy {
	address := r.server.Proxy()
	if address == nil {
		return nil
	}
	proxy := &evidence.Proxy{URL: address.Scheme + "://" + address.Host}
	if r.Evidence.Target.Cluster.ProxyURL != "" {
		return proxy
	}
	proxy.Variable = strings.ToUpper(r.server.URL.Scheme) + "_PROXY"
	if os.Getenv(proxy.Variable) == "" {
		proxy.Variable = strings.ToLower(proxy.Variable)
	}
	return proxy
}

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

func (r *Reading) greet(ctx context.Context, deadline time.Time) evidence.Attempt {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	greeting := greet(ctx, r.server)
	r.Evidence.Clock = tlsfault.Compare(time.Now(), greeting.Reply.Clock)
	if greeting.Outcome == evidence.Distrusted {
		greeting.Handshake, _ = r.server.Distrust(ctx, greeting.Err)
		r.Evidence.Clock = greeting.Handshake.Clock
	}
	return greeting
}

func greet(ctx context.Context, server probe.Server) evidence.Attempt {
	reply, err := server.AskAnonymously(ctx)
	attempt := classify(server, reply, err)
	// A server that has shown its certificate may refuse a caller without a credential in any way.
	if attempt.Outcome == evidence.Replied || attempt.Outcome == evidence.Alerted || errors.Is(err, probe.ErrHungUp) {
		attempt.Outcome = evidence.Greeted
	}
	return attempt
}

func classify(server probe.Server, reply probe.Reply, err error) evidence.Attempt {
	handshake, distrusted := server.FailedHandshake(err)
	attempt := evidence.Attempt{Outcome: evidence.NotReached, Err: err, Handshake: handshake, Reply: reply}
	switch {
	case err == nil:
		attempt.Outcome = evidence.Replied
	case distrusted:
		attempt.Outcome = evidence.Distrusted
	case probe.IsAlert(err) && reply.AsksForCertificate && reply.Stage != probe.ProxyHandshake:
		attempt.Outcome = evidence.Alerted
	}
	return attempt
}

func (r *Reading) logIn(ctx context.Context) evidence.Attempt {
	credential := r.Evidence.Credential
	r.server.Config.BearerToken = credential.Token
	r.server.Config.CertData = credential.CertPEM
	r.server.Config.KeyData = credential.KeyPEM
	reply, err := r.server.LogIn(ctx)
	return classify(r.server, reply, err)
}

// Client gives the way to a context's server with the context's own credential, as that user and no other.
func (g *Gatherer) Client(ctx context.Context, e *evidence.Context) (*rest.Config, error) {
	reading := &Reading{Evidence: &evidence.Context{Target: e.Target, URL: e.URL}}
	err := reading.configure()
	if err != nil {
		return nil, err
	}
	config := reading.server.Config
	config.BearerToken = e.Credential.Token
	config.Impersonate = rest.ImpersonationConfig{}
	config.Timeout = g.options.Timeout
	_, err = g.connect(ctx, e.Target, config)
	return config, err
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
