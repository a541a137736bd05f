package audit

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// notReached reports a server that gave no answer, or the bastion before it.
func (c *check) notReached(err error) *Finding {
	// This is a cause of its own: it would stop kubectl even once the server answers.
	if c.credential.token == "" {
		c.add(c.expiredCertificate())
	}
	at := c.target.Locate(kubeconfig.KindCluster, "server")
	if bastion, ok := errors.AsType[*BastionError](err); ok {
		return newFinding(BastionFailed, at, "The server was not tried: %v.", bastion).hint("%s", bastion.Hint)
	}
	if c.route.Dial != nil {
		return newFinding(Unreachable, at, "%s cannot be reached through %s: %s.", c.target.Address(), c.route.Name, c.whyNot(err)).
			hint("check that the API server is up, and that this is the right bastion for it")
	}
	return newFinding(Unreachable, at, "%s cannot be reached: %s.", c.target.Address(), c.whyNot(err)).
		hint("check your VPN, and that the cluster is up; if it is private, give its bastion with --via DEST")
}

func (c *check) whyNot(err error) string {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return fmt.Sprintf("the name %s does not resolve", lookup.Name)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Sprintf("no answer within %s", c.options.Timeout)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return "what answers there does not speak TLS"
	}
	prefix := ""
	if isOperation(err, "proxyconnect") {
		prefix = "its proxy fails: "
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return prefix + c.credential.redact(err.Error())
}
