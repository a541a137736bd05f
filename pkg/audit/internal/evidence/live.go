package evidence

import (
	"crypto/x509"
	"time"

	"github.com/kubectl-belay/belay/pkg/internal/probe"
	"github.com/kubectl-belay/belay/pkg/internal/tlsfault"
)

// Outcome is where the talk with a server ended.
type Outcome int

// The outcomes.
const (
	NotAsked Outcome = iota
	// NotReached has an Err.
	NotReached
	// Distrusted has a Handshake.
	Distrusted
	// Greeted is a server that passed verification, and was sent no credential. It has a Reply, or an Err.
	Greeted
	// PluginsOff and the five after it are a credential plugin that gave nothing to log in with.
	PluginsOff
	PluginDenied
	PluginNeedsTerminal
	PluginNeedsRefresh
	// PluginFailed has an Err.
	PluginFailed
	PluginGaveBadPair
	// Alerted is a client certificate, or the lack of one, that was refused in TLS's own terms.
	Alerted
	// Replied has a Reply.
	Replied
)

// Attempt is how one try at a server ended. Whatever the outcome, its Reply says how far the connection got.
type Attempt struct {
	Outcome   Outcome
	Err       error
	Handshake tlsfault.Handshake
	Reply     probe.Reply
}

// Presented is the server's chain, whether or not that passed.
func (a Attempt) Presented() []*x509.Certificate {
	if a.Outcome == Distrusted {
		return a.Handshake.Presented
	}
	return a.Reply.Presented
}

// IsTrusted is a greeting that passed verification.
func (a Attempt) IsTrusted() bool { return a.Outcome == Greeted }

// IsAccepted is a login that an API server answered with success.
func (a Attempt) IsAccepted() bool { return a.Outcome == Replied && a.Reply.IsFromAPI() }

// Live is what the server said. The zero value is a server that was not asked.
type Live struct {
	// Attempt is the one that got furthest.
	Attempt
	// Greetings and Logins hold every attempt. Behind a load balancer, each may have met another server.
	Greetings, Logins []Attempt
	// Trusted is a server that passed verification.
	Trusted bool

	Timeout time.Duration
	// Tunnel completes "through ...", where Tunnelled is set.
	Tunnel    string
	Tunnelled bool
	// Proxy is nil where there is none.
	Proxy *Proxy
	// Relayed is a proxy or a borrowed tunnel, behind which a silent server may be alive.
	Relayed bool
}

// Proxy stands between kubectl and the server.
type Proxy struct {
	// URL has no user name or password.
	URL string
	// Variable is the one of the environment that names the proxy. It is empty for a proxy-url.
	Variable string
}
