package audit

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kubectl-belay/belay/pkg/audit/internal/identity"
	"github.com/kubectl-belay/belay/pkg/internal/cause"
	"github.com/kubectl-belay/belay/pkg/internal/kubeapi"
	"github.com/kubectl-belay/belay/pkg/internal/probe"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// connect sets the route. Its time, which may include a prompt, is not the server's.
func (c *check) connect(ctx context.Context) (err error) {
	if c.options.Route != nil {
		c.route, err = c.options.Route(ctx, c.target)
	}
	if c.route.Dial != nil {
		kubeapi.Through(c.server.Config, c.route.Dial)
	}
	return err
}

// askServer gives the one finding that the server's answers lead to, if any.
func (c *check) askServer(ctx context.Context) *Finding {
	if err := c.connect(ctx); err != nil {
		return c.notReached(err)
	}
	started := time.Now()
	if finding := c.greet(ctx); finding != nil {
		return finding
	}
	c.trusted = true
	left := c.options.Timeout - time.Since(started)
	if finding := c.runPlugin(ctx); finding != nil {
		return finding
	}
	ctx, cancel := context.WithTimeout(ctx, left)
	defer cancel()
	reply, err := c.server.LogIn(ctx)
	switch {
	case probe.IsAlert(err):
		return c.explainRejection()
	case err != nil:
		return c.notReached(err)
	}
	return c.explainReply(reply)
}

func (c *check) greet(ctx context.Context) *Finding {
	ctx, cancel := context.WithTimeout(ctx, c.options.Timeout)
	defer cancel()
	clock, err := c.server.Greet(ctx)
	c.noteClock(clock)
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok && !isProxyFailure(err) {
		return c.explainDistrust(ctx, untrusted)
	}
	// An alert is a server that has shown its certificate, and now insists on the client's.
	if err != nil && !probe.IsAlert(err) && !errors.Is(err, probe.ErrHungUp) {
		return c.notReached(err)
	}
	return nil
}

func isProxyFailure(err error) bool {
	failed, ok := errors.AsType[*net.OpError](err)
	return ok && failed.Op == "proxyconnect"
}

func (c *check) explainReply(reply probe.Reply) *Finding {
	at := c.target.Locate(kubeconfig.KindCluster, "server")
	forbidden := reply.Code == http.StatusForbidden && reply.Kind == "Status"
	switch {
	// A server that does not take a kind of credential passes over it, and sees an anonymous caller.
	case reply.Code == http.StatusUnauthorized, forbidden && (c.credential.isEmpty() || strings.Contains(reply.Message, "system:anonymous")):
		return c.explainRejection()
	case forbidden:
		return newFinding(AccessDenied, c.target.Locate(kubeconfig.KindUser, "as"), "The server refuses this user even the list of its APIs.").
			show("server", "%s", c.credential.redact(reply.Message)).hint("ask the cluster's administrator for access")
	case reply.IsFromAPI():
		c.accepted = true
		if c.server.Config.Impersonate.UserName == "" {
			c.reviewed = identity.Identity{Name: c.credential.redact(reply.User), Groups: reply.Groups}
		}
		c.result.User, c.result.Expires = c.credential.redact(reply.User), c.credential.expiry(c.serverNow())
		return nil
	case reply.Code == http.StatusBadRequest && c.server.URL.Scheme == "http":
		c.wantsTLS = true
		return newFinding(FileInvalid, at, "kubectl speaks plain HTTP to this server, which expects TLS.").
			hint("write the server as %s", &url.URL{Scheme: "https", Host: c.server.URL.Host, Path: c.server.URL.Path})
	}
	return newFinding(Unreachable, at, "Something answers at %s, but not as a working Kubernetes API (HTTP %d).", c.target.Address(), reply.Code).
		hint("check the server's address and path, and that the API server behind it is up")
}

// notReached reports a server that gave no answer, or the bastion before it.
func (c *check) notReached(err error) *Finding {
	c.starved = isStarvation(err)
	// This is a cause of its own: it would stop kubectl even once the server answers.
	c.add(c.certainRejection())
	at := c.target.Locate(kubeconfig.KindCluster, "server")
	if bastion, ok := errors.AsType[*BastionError](err); ok {
		return newFinding(BastionFailed, at, "The server was not tried: %v.", bastion).hint("%s", bastion.Hint)
	}
	finding := newFinding(Unreachable, at, "%s cannot be reached: %s.", c.target.Address(), c.whyNot(err)).
		hint("check your VPN, and that the cluster is up; if it is private, give its bastion with --via DEST")
	if c.route.Dial != nil {
		finding = newFinding(Unreachable, at, "%s cannot be reached through %s: %s.", c.target.Address(), c.route.Name, c.whyNot(err)).
			hint("check that the API server is up, and that this is the right bastion for it")
	}
	finding.gone = !c.trusted && !errors.Is(err, probe.ErrEndless) && !c.route.Borrowed && c.server.Proxy() == nil
	return finding
}

func (c *check) whyNot(err error) string {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return fmt.Sprintf("the name %s does not resolve", lookup.Name)
	}
	if errors.Is(err, probe.ErrEndless) {
		return probe.ErrEndless.Error()
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Sprintf("no answer within %s", c.options.Timeout)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return "what answers there does not speak TLS"
	}
	prefix := ""
	if isProxyFailure(err) {
		prefix = "its proxy fails: "
	}
	return prefix + c.credential.redact(cause.Root(err).Error())
}

// anonymous gives a check with the address and the proxy of this one, and nothing else.
func (c *check) anonymous() (*check, error) {
	server, err := c.target.Server()
	if err != nil {
		return nil, err
	}
	config := &rest.Config{Host: server.String(), TLSClientConfig: rest.TLSClientConfig{ServerName: c.target.Cluster.TLSServerName}}
	if proxy, err := url.Parse(c.target.Cluster.ProxyURL); err == nil && c.target.Cluster.ProxyURL != "" {
		config.Proxy = http.ProxyURL(proxy)
	}
	return &check{options: c.options, target: c.target, server: probe.Server{URL: server, Config: config}}, nil
}
