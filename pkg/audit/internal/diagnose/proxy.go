package diagnose

import (
	"errors"
	"fmt"
	"net/http"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubectl-belay/belay/pkg/audit/internal/evidence"
	"github.com/kubectl-belay/belay/pkg/audit/internal/model"
	"github.com/kubectl-belay/belay/pkg/internal/probe"
)

const proxyLogin = "put the right USER:PASSWORD@ before the proxy's host"

// proxyFault is a proxy that did not open the way to the server.
func proxyFault(e *evidence.Context) *Finding {
	code := model.Unreachable
	hint := bypassProxy(e)
	refusal, isRefusal := errors.AsType[*probe.ProxyRefusal](e.Live.Err)
	var what string
	switch {
	case isRefusal && refusal.Code == http.StatusProxyAuthRequired:
		what = "wants a login, or rejects the one that it was given (HTTP 407)"
		hint = proxyLogin + "; or, " + hint
	case isRefusal && refusal.Code >= http.StatusInternalServerError:
		what = fmt.Sprintf("cannot reach it (HTTP %d): the server is down, or the proxy has no way to it", refusal.Code)
	case isRefusal:
		what = fmt.Sprintf("refuses to connect to it (HTTP %d %s)", refusal.Code, http.StatusText(refusal.Code))
	case isTimeout(e.Live.Err):
		const format = "gives no answer within %s: the proxy is down, or it is still waiting for the server"
		what = fmt.Sprintf(format, e.Live.Timeout)
	case e.Live.Reply.Stage == probe.ProxyHandshake:
		code = model.TLSFailed
		what = "fails in its own TLS: " + rootOf(e)
		hint = "kubectl checks an https proxy against the cluster's CA, so try its http:// address; or, " + hint
	default:
		what = "fails: " + rootOf(e)
	}
	message := fmt.Sprintf("%s lies behind the proxy %s, which %s.", e.Target.Address(), describeProxy(e), what)
	return newError(code, inCluster(e, "proxy-url", "server"), message, hint).asLost()
}

func describeProxy(e *evidence.Context) string {
	proxy := e.Live.Proxy
	if proxy.Variable == "" {
		return proxy.URL + " (from proxy-url)"
	}
	return fmt.Sprintf("%s (from $%s)", proxy.URL, proxy.Variable)
}

// showProxy names the proxy beside a fault that it could have caused.
func (f *Finding) showProxy(e *evidence.Context) *Finding {
	if e.Live.Proxy == nil {
		return f
	}
	return f.show("proxy", describeProxy(e))
}

func bypassProxy(e *evidence.Context) string {
	const condition = "if the cluster needs no proxy, "
	if e.Live.Proxy.Variable == "" {
		return condition + "remove it: " + configCommand(e, "unset", "clusters."+e.Target.Context.Cluster+".proxy-url")
	}
	host := shellescape.Quote(e.URL.Hostname())
	return condition + `add it to NO_PROXY: export NO_PROXY="${NO_PROXY:-${no_proxy:-}}",` + host
}
