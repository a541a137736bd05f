package diagnose

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/kubectl-belay/belay/internal/cause"
	"github.com/kubectl-belay/belay/pkg/audit/internal/evidence"
	"github.com/kubectl-belay/belay/pkg/audit/internal/model"
	"github.com/kubectl-belay/belay/pkg/internal/probe"
)

// liveFault is the one finding that the server's answers lead to, if any.
func liveFault(e *evidence.Context) *Finding {
	switch e.Live.Outcome {
	case evidence.NotAsked:
		return cmp.Or(certainDistrust(e), certainRejection(e))
	case evidence.NotReached:
		return notReached(e)
	case evidence.Distrusted:
		return distrust(e)
	case evidence.Alerted:
		return rejection(e)
	case evidence.Replied:
		return replyFault(e)
	default:
		return pluginOutcome(e)
	}
}

func isAccepted(e *evidence.Context) bool {
	return e.Live.Outcome == evidence.Replied && e.Live.Reply.IsFromAPI()
}

func replyFault(e *evidence.Context) *Finding {
	reply := e.Live.Reply
	forbidden := reply.Code == http.StatusForbidden && reply.Kind == "Status"
	// A server that does not take a kind of credential passes over it, and sees an anonymous caller.
	anonymous := e.Credential.IsEmpty() || strings.Contains(reply.Message, "system:anonymous")
	switch {
	case isAccepted(e):
		return nil
	case reply.Code == http.StatusUnauthorized, forbidden && anonymous:
		return rejection(e)
	case forbidden:
		const message = "The server refuses this user even the list of its APIs."
		finding := newError(model.AccessDenied, inUser(e, "as"), message, "ask the cluster's administrator for access")
		return finding.show("server", e.Credential.Redact(reply.Message))
	case e.WantsTLS():
		const message = "kubectl speaks plain HTTP to this server, which expects TLS."
		secure := url.URL{Scheme: "https", Host: e.URL.Host, Path: e.URL.Path}
		return newError(model.FileInvalid, inCluster(e, "server"), message, "write the server as "+secure.String())
	}
	const format = "Something answers at %s, but not as a working Kubernetes API (HTTP %d)."
	const hint = "check the server's address and path, and that the API server behind it is up"
	message := fmt.Sprintf(format, e.Target.Address(), reply.Code)
	return newError(model.Unreachable, inCluster(e, "server"), message, hint)
}

// notReached is a server that gave no answer, or the bastion before it.
func notReached(e *evidence.Context) *Finding {
	at := inCluster(e, "server")
	bastion, isBastion := errors.AsType[*model.BastionError](e.Live.Err)
	if isBastion {
		return newError(model.BastionFailed, at, fmt.Sprintf("The server was not tried: %v.", bastion), bastion.Hint)
	}
	way := ""
	hint := "check your VPN, and that the cluster is up; if it is private, give its bastion with --via DEST"
	if e.Live.Tunnelled {
		way = " through " + e.Live.Tunnel
		hint = "check that the API server is up, and that this is the right bastion for it"
	}
	message := fmt.Sprintf("%s cannot be reached%s: %s.", e.Target.Address(), way, whyNotReached(e))
	finding := newError(model.Unreachable, at, message, hint)
	finding.Gone = !e.Live.Trusted && !e.Live.Relayed && !errors.Is(e.Live.Err, probe.ErrEndless)
	return finding
}

func whyNotReached(e *evidence.Context) string {
	err := e.Live.Err
	lookup, isLookup := errors.AsType[*net.DNSError](err)
	_, isNotTLS := errors.AsType[tls.RecordHeaderError](err)
	root := e.Credential.Redact(cause.Root(err).Error())
	switch {
	case isLookup:
		return fmt.Sprintf("the name %s does not resolve", lookup.Name)
	case errors.Is(err, probe.ErrEndless):
		return probe.ErrEndless.Error()
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Sprintf("no answer within %s", e.Live.Timeout)
	case isNotTLS:
		return "what answers there does not speak TLS"
	case probe.IsProxyFailure(err):
		return "its proxy fails: " + root
	}
	return root
}
