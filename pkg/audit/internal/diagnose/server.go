package diagnose

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/kubectl-belay/belay/pkg/audit/internal/evidence"
	"github.com/kubectl-belay/belay/pkg/audit/internal/model"
	"github.com/kubectl-belay/belay/pkg/internal/probe"
)

const (
	anonymous = "system:anonymous"
	// unauthenticated is the name that Rancher gives to a caller whose token it does not take.
	unauthenticated = `User "system:unauthenticated"`
	mayEndTLS       = "it asks for no client certificate, so a load balancer or a gateway may end TLS there"
)

// attemptFault is the one finding that the context's own attempt leads to, if any.
func attemptFault(e *evidence.Context) *Finding {
	switch e.Live.Outcome {
	case evidence.NotAsked:
		return cmp.Or(certainDistrust(e), certainRejection(e))
	case evidence.NotReached:
		return notReached(e)
	case evidence.Distrusted:
		return distrust(e)
	case evidence.Greeted:
		return greetingFault(e)
	case evidence.Alerted:
		return rejection(e)
	case evidence.Replied:
		return replyFault(e)
	default:
		return pluginOutcome(e)
	}
}

// isAccepted is false for a server that lets anyone in, but never saw the credential.
func isAccepted(e *evidence.Context) bool {
	isOverlooked := takenForAnonymous(e) && !e.Credential.IsEmpty()
	return e.Live.IsAccepted() && !isOverlooked
}

// takenForAnonymous is the answer of an API server that saw no credential of a kind that it takes.
func takenForAnonymous(e *evidence.Context) bool {
	reply := e.Live.Reply
	if reply.User == anonymous {
		return !e.Credential.Impersonates
	}
	return reply.Code == http.StatusForbidden && strings.Contains(reply.Message, `User "`+anonymous+`"`)
}

func replyFault(e *evidence.Context) *Finding {
	reply := e.Live.Reply
	isForbidden := reply.Code == http.StatusForbidden
	isFromAPI := reply.Kind == "Status"
	switch {
	case isAccepted(e):
		return nil
	case reply.Code == http.StatusUnauthorized, takenForAnonymous(e),
		isForbidden && strings.Contains(reply.Message, unauthenticated),
		isForbidden && isFromAPI && e.Credential.IsEmpty():
		return rejection(e)
	case isForbidden && isFromAPI:
		const message = "The server refuses this user even the list of its APIs."
		finding := newError(model.AccessDenied, inUser(e, "as"), message, "ask the cluster's administrator for access")
		return finding.show("server", e.Credential.Redact(reply.Message))
	case isForbidden:
		const message = "A gateway or a proxy refuses the request, in words that are not an API server's. " +
			"It does not take your credential, or does not admit your address or this path."
		const hint = "log in to the gateway again, check your VPN, or ask its owner for access"
		return newError(model.AccessDenied, atServer(e), message, hint).showAnswer(e).showProxy(e)
	case e.WantsTLS():
		const message = "kubectl speaks plain HTTP to this server, which expects TLS."
		secure := url.URL{Scheme: "https", Host: e.URL.Host, Path: e.URL.Path}
		return newError(model.FileInvalid, atServer(e), message, "write the server as "+secure.String())
	}
	return notAnAPI(e)
}

func notAnAPI(e *evidence.Context) *Finding {
	reply := e.Live.Reply
	var meaning string
	hint := "check the server's address and path, and that the API server behind it is up"
	switch {
	case reply.LacksBackend():
		meaning = " It is a load balancer, a gateway or a proxy, and no API server behind it answers."
		hint = checkBackends
	case reply.RedirectsTo != "":
		meaning = fmt.Sprintf(" It redirects to %s, as a gateway with a login page does.", reply.RedirectsTo)
		hint = "check the server's address and path; if they are right, use the gateway's own way in for kubectl"
	case reply.Code == http.StatusProxyAuthRequired:
		meaning = " It is a proxy, which wants a login."
		hint = proxyLogin
	case reply.Code == http.StatusTooManyRequests:
		meaning = " It turns requests away as too many."
		hint = "try again later, or with a longer --timeout"
	case reply.Kind == "Status" && reply.Code >= http.StatusInternalServerError:
		meaning = " The API server, or a gateway that speaks like one, reports a fault of its own."
		hint = "see the log of the API server, and that its etcd is up"
	}
	const format = "Something answers at %s, but not as a working Kubernetes API (HTTP %d).%s"
	message := fmt.Sprintf(format, e.Target.Address(), reply.Code, meaning)
	finding := newError(model.Unreachable, atServer(e), message, hint).showAnswer(e).showProxy(e)
	finding.lost = reply.Code >= http.StatusInternalServerError
	return finding
}

// showAnswer quotes a refusal, unless it is an API server's 401, which says no more than its code.
func (f *Finding) showAnswer(e *evidence.Context) *Finding {
	reply := e.Live.Reply
	if e.Live.Outcome == evidence.Alerted {
		return f.show("answer", probe.AlertIn(e.Live.Err))
	}
	if reply.Software != "" {
		f.show("answered by", e.Credential.Redact(reply.Software))
	}
	isPlain := reply.Kind == "Status" && reply.Code == http.StatusUnauthorized
	// A password could come back in a form that Redact does not know.
	if isPlain || reply.Message == "" || e.Credential.HasPassword {
		return f
	}
	label := "answer"
	// An API server gives its own 404 and 429 as plain text too.
	mayBeAPIs := reply.Code == http.StatusNotFound || reply.Code == http.StatusTooManyRequests
	if reply.Kind == "" && reply.Code >= http.StatusBadRequest && !mayBeAPIs {
		label = "a gateway's answer"
	}
	return f.show(label, e.Credential.Redact(reply.Message))
}
