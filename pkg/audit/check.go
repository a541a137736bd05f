package audit

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/url"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubectl-belay/belay/pkg/audit/internal/probe"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// check is the audit of one context. It follows kubectl's steps, and stops at the first that fails.
type check struct {
	config  *kubeconfig.Config
	options Options

	target     *kubeconfig.Target
	server     probe.Server
	route      Route
	credential credential

	result   Context
	findings []Finding
}

func (c *check) run(ctx context.Context) error {
	overrides := c.options.Overrides
	overrides.CurrentContext = c.result.Name
	c.result.File = c.config.Locate(kubeconfig.KindContext, c.result.Name).File
	var err error
	c.target, err = c.config.Select(overrides)
	missing, isMissing := errors.AsType[*kubeconfig.MissingError](err)
	switch {
	case c.result.Name == "":
		c.add(newFinding(FileInvalid, c.config.Locate(kubeconfig.KindContext, ""), "A context has no name.").
			hint("give it one, or remove it").asWarning())
	case isMissing && missing.Kind == kubeconfig.KindCluster && overrides.Context.Cluster == "":
		c.add(c.dangling(missing.Kind, missing.Name))
	case err != nil:
		return err
	case !c.add(c.readEntries()):
		c.add(c.askServer(ctx))
	}
	c.result.Status = statusOf(c.findings)
	return nil
}

// add says whether there was a finding.
func (c *check) add(finding *Finding) bool {
	if finding != nil {
		finding.Context = c.result.Name
		c.findings = append(c.findings, *finding)
	}
	return finding != nil
}

func (c *check) askServer(ctx context.Context) *Finding {
	if c.options.Route != nil {
		var err error
		if c.route, err = c.options.Route(ctx, c.target); err != nil {
			return c.notReached(err)
		}
	}
	if c.route.Dial != nil {
		// As under `kubectl bastion`, the tunnel takes the place of $HTTPS_PROXY.
		c.server.Config.Dial = c.route.Dial
		c.server.Config.Proxy = http.ProxyURL(nil)
	}
	ctx, cancel := context.WithTimeout(ctx, c.options.Timeout)
	defer cancel()

	err := c.server.Greet(ctx)
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok && !isOperation(err, "proxyconnect") {
		return c.explainDistrust(ctx, untrusted)
	}
	// An alert is a server that has shown its certificate, and now insists on the client's.
	if err != nil && !isOperation(err, tlsAlert) {
		return c.notReached(err)
	}
	c.add(c.insecurity())
	if c.credential.plugin != "" {
		return newFinding(PluginNotRun, c.target.Locate(kubeconfig.KindUser, "exec", "auth-provider"),
			"The server is sound. The credential comes from the plugin %q, which an audit does not run.", c.credential.plugin).
			hint("to try it: %s", c.kubectl("auth", "whoami")).asWarning()
	}
	reply, err := c.server.LogIn(ctx)
	switch {
	case isOperation(err, tlsAlert):
		return c.explainRejection()
	case err != nil:
		return c.notReached(err)
	}
	return c.explainReply(reply)
}

// tlsAlert is crypto/tls's name for an alert from the peer.
const tlsAlert = "remote error"

func isOperation(err error, operation string) bool {
	failed, ok := errors.AsType[*net.OpError](err)
	return ok && failed.Op == operation
}

func (c *check) explainReply(reply probe.Reply) *Finding {
	at := c.target.Locate(kubeconfig.KindCluster, "server")
	switch {
	case reply.Code == http.StatusUnauthorized, reply.Code == http.StatusForbidden && reply.Kind == "Status" && c.credential.isEmpty():
		return c.explainRejection()
	case reply.Code == http.StatusForbidden && reply.Kind == "Status":
		return newFinding(AccessDenied, c.target.Locate(kubeconfig.KindUser, "as"), "The server refuses this user even the list of its APIs.").
			show("server", "%s", c.credential.redact(reply.Message)).hint("ask the cluster's administrator for access")
	case reply.Code/100 == 2 && reply.Kind != "":
		c.result.User, c.result.Expires = reply.User, c.credential.expiry(time.Now())
		return c.harmlessFault()
	case reply.Code == http.StatusBadRequest && c.server.URL.Scheme == "http":
		return newFinding(FileInvalid, at, "kubectl speaks plain HTTP to this server, which expects TLS.").
			hint("write the server as %s", &url.URL{Scheme: "https", Host: c.server.URL.Host, Path: c.server.URL.Path})
	}
	return newFinding(Unreachable, at, "Something answers at %s, but not as a working Kubernetes API (HTTP %d).", c.target.Address(), reply.Code).
		hint("check the server's address, and that the API server behind it is up")
}

func (c *check) insecurity() *Finding {
	if !c.server.Config.Insecure {
		return nil
	}
	return newFinding(InsecureTLS, c.target.Locate(kubeconfig.KindCluster, "insecure-skip-tls-verify"),
		"The server's certificate is not checked, so anyone on the way can pose as it.").
		hint("replace insecure-skip-tls-verify with the cluster's certificate-authority-data").asWarning()
}

// kubectl writes a command line for this context.
func (c *check) kubectl(args ...string) string {
	return shellescape.QuoteCommand(append([]string{"kubectl", "--context=" + c.result.Name}, args...))
}

// editCluster writes the command line that changes this context's cluster, in the file that defines it.
func (c *check) editCluster(flag string) string {
	return shellescape.QuoteCommand([]string{"kubectl", "config", "set-cluster", "--kubeconfig=" + c.target.Cluster.LocationOfOrigin, flag, "--", c.target.Context.Cluster})
}
