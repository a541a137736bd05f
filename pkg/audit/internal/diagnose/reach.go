package diagnose

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"

	"github.com/kubectl-belay/belay/internal/cause"
	"github.com/kubectl-belay/belay/pkg/audit/internal/evidence"
	"github.com/kubectl-belay/belay/pkg/audit/internal/model"
	"github.com/kubectl-belay/belay/pkg/internal/probe"
)

const checkBackends = "check the API servers behind the load balancer, and its health checks"

// notReached is a server that gave no answer, or whatever stands before it.
func notReached(e *evidence.Context) *Finding {
	err := e.Live.Err
	stage := e.Live.Reply.Stage
	bastion, isBastion := errors.AsType[*model.BastionError](err)
	switch {
	case isBastion:
		message := fmt.Sprintf("The server was not tried: %v.", bastion)
		return newError(model.BastionFailed, atServer(e), message, bastion.Hint)
	case e.Live.Proxy != nil && stage < probe.ServerHandshake:
		return proxyFault(e)
	case stage == probe.ServerHandshake && !isTimeout(err), probe.IsAlert(err):
		return tlsFault(e).showProxy(e)
	case errors.Is(err, probe.ErrHungUp):
		return hungUp(e).showProxy(e)
	}
	return unreachable(e).showProxy(e)
}

func isTimeout(err error) bool { return errors.Is(err, context.DeadlineExceeded) }

// rootOf is the innermost reason of the attempt's error.
func rootOf(e *evidence.Context) string { return e.Credential.Redact(cause.Root(e.Live.Err).Error()) }

// way completes a sentence about the server's address.
func way(e *evidence.Context) string {
	if e.Live.Tunnelled {
		return " through " + e.Live.Tunnel
	}
	return ""
}

func unreachable(e *evidence.Context) *Finding {
	hint := "check your VPN, and that the cluster is up; if it is private, give its bastion with --via DEST"
	switch {
	case e.Live.Reply.Stage > probe.Dialling:
		hint = "check that the API server is up, with any load balancer before it; if it is slow, raise --timeout"
	case e.Live.Tunnelled:
		hint = "check that the API server is up, and that this is the right bastion for it"
	}
	message := fmt.Sprintf("%s cannot be reached%s: %s.", e.Target.Address(), way(e), whyNotReached(e))
	finding := newError(model.Unreachable, atServer(e), message, hint)
	finding.Gone = !e.Live.Trusted && !e.Live.Relayed && !errors.Is(e.Live.Err, probe.ErrEndless)
	return finding.asLost()
}

func whyNotReached(e *evidence.Context) string {
	err := e.Live.Err
	lookup, isLookup := errors.AsType[*net.DNSError](err)
	silence := fmt.Sprintf("no answer within %s", e.Live.Timeout)
	switch {
	case isLookup:
		return fmt.Sprintf("the name %s does not resolve", lookup.Name)
	case errors.Is(err, probe.ErrEndless):
		return probe.ErrEndless.Error()
	case isTimeout(err) && e.Live.Reply.Stage > probe.Dialling:
		return silence + ", though it takes the connection. The API server is stuck or slow, " +
			"or a load balancer waits for one that is down"
	case isTimeout(err):
		return silence
	}
	return rootOf(e)
}

// tlsFault is a handshake that failed before any certificate was judged.
func tlsFault(e *evidence.Context) *Finding {
	err := e.Live.Err
	failed := func(reason, hint string) *Finding {
		message := fmt.Sprintf("TLS with %s fails%s: %s.", e.Target.Address(), way(e), reason)
		return newError(model.TLSFailed, atServer(e), message, hint)
	}
	_, isNotTLS := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case isNotTLS:
		finding := failed("what answers there does not speak TLS", "check the server's port, and its scheme")
		finding.Gone = !e.Live.Trusted && !e.Live.Relayed
		return finding
	case probe.IsAlert(err):
		reason := fmt.Sprintf("what answers there refuses the handshake (%s). "+
			"It shares no TLS version or cipher with kubectl, or serves nothing under this name", probe.AlertIn(err))
		return failed(reason, "check the TLS settings of the server, or of the load balancer that ends TLS, "+
			"and the name in server or tls-server-name")
	case cause.IsHangUp(err):
		const reason = "what answers there closes the connection at once. It is a load balancer or a forwarded port " +
			"with no API server behind it, or a firewall that cuts TLS"
		return failed(reason, checkBackends).asLost()
	}
	return failed(rootOf(e), "have the server's certificate or its TLS settings corrected")
}

// hungUp is a server that passed verification, and then closed the connection.
func hungUp(e *evidence.Context) *Finding {
	message := fmt.Sprintf("%s ends TLS and then closes the connection%s, as a load balancer does that has "+
		"no API server behind it.", e.Target.Address(), way(e))
	if !e.Live.Reply.AsksForCertificate {
		return newError(model.Unreachable, atServer(e), message, checkBackends).asLost()
	}
	message += " Or it refuses your client certificate, or the lack of one, and its alert was lost."
	return newError(model.TLSFailed, atServer(e), message, checkBackends+", and which clients it admits").asLost()
}

// greetingFault lets pass a server that refuses every caller without a credential, in whatever way.
func greetingFault(e *evidence.Context) *Finding {
	switch {
	case e.Live.Reply.LacksBackend():
		return notAnAPI(e)
	case e.Live.Err == nil || probe.IsAlert(e.Live.Err):
		return nil
	}
	for _, other := range e.Live.Greetings {
		if other.IsTrusted() && other.Err == nil {
			return hungUp(e)
		}
	}
	return nil
}
