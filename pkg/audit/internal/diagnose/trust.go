package diagnose

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-belay/belay/pkg/audit/internal/evidence"
	"github.com/kubectl-belay/belay/pkg/audit/internal/model"
	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/internal/tlsfault"
)

// distrust puts the root cause of a failed verification into words.
func distrust(e *evidence.Context) *Finding {
	finding := verificationFault(e)
	if e.Live.Handshake.AsksForNoCertificate && finding.Code != model.ClockSkew {
		finding.show("in front", mayEndTLS)
	}
	return finding.showProxy(e)
}

func verificationFault(e *evidence.Context) *Finding {
	handshake := e.Live.Handshake
	fault := tlsfault.Classify(handshake)
	certificate := fault.Certificate
	switch fault.Kind {
	case tlsfault.NoCA:
		const format = "The cluster has no CA, and this machine does not trust the server's issuer, %q."
		message := fmt.Sprintf(format, issuerName(certificate))
		return newError(model.CAMissing, atCA(e), message, FetchCA(e)).showLiveCA(handshake)
	case tlsfault.WrongCA:
		return wrongCA(e).showLiveCA(handshake)
	case tlsfault.CAClock:
		return wrongClock(e.Clock, "Your CA", certificate, atCA(e))
	case tlsfault.CAExpired:
		message := "Your CA has the right key, but its certificate expired on " + date(certificate.NotAfter) + "."
		return newError(model.CAExpired, atCA(e), message, replaceCA(e))
	case tlsfault.ServerClock:
		return wrongClock(e.Clock, "The server's certificate", certificate, atServer(e))
	case tlsfault.ServerExpired:
		const format = "%s expired on %s. Your CA is fine."
		message := fmt.Sprintf(format, describeServed(certificate), date(certificate.NotAfter))
		return newError(model.ServerCertExpired, atServer(e), message, renewServed(e, certificate, handshake.Presented))
	case tlsfault.WrongName:
		return wrongName(e, certificate)
	default:
		message := fmt.Sprintf("Your CA does not vouch for the server's certificate: %v.", handshake.Err)
		return newError(model.CAMismatch, atCA(e), message, "have the server's certificate issued again")
	}
}

// describeServed starts a sentence about one certificate of the server's chain.
func describeServed(certificate *x509.Certificate) string {
	if isLink(certificate) {
		return fmt.Sprintf("The certificate of the CA %q in the server's chain", certs.Name(certificate.Subject))
	}
	return "The server's certificate"
}

// isLink is an intermediate or a cross-signed CA.
func isLink(certificate *x509.Certificate) bool {
	return certificate.IsCA && len(certificate.DNSNames)+len(certificate.IPAddresses) == 0
}

func renewServed(e *evidence.Context, certificate *x509.Certificate, chain []*x509.Certificate) string {
	if isLink(certificate) {
		return "have that certificate renewed on the server; if it only ties a new CA to yours, take the new CA: " +
			FetchCA(e)
	}
	return remediesOf(chain).RenewServer
}

func wrongCA(e *evidence.Context) *Finding {
	handshake := e.Live.Handshake
	if tlsfault.LacksLink(handshake) {
		const message = "Your CA has signed the server's CA, but the server leaves that certificate out of its chain."
		hint := "have the server present its whole chain, or take its CA: " + FetchCA(e)
		return newError(model.CAMismatch, atCA(e), message, hint).showCAs("yours", handshake.CAs, mostCAsShown)
	}
	namesake := slices.IndexFunc(handshake.CAs, func(ca *x509.Certificate) bool {
		return slices.ContainsFunc(handshake.Presented, func(link *x509.Certificate) bool {
			return isNamesake(ca.Subject, link.Issuer)
		})
	})
	if namesake >= 0 {
		return sameNameOtherKey(e, handshake.CAs[namesake])
	}
	return otherIssuer(e)
}

func sameNameOtherKey(e *evidence.Context, yours *x509.Certificate) *Finding {
	handshake := e.Live.Handshake
	name := certs.Name(yours.Subject)
	isGone := false
	var meaning string
	switch {
	case shareKey(handshake.CAs, handshake.Published):
		meaning = "The cluster also publishes yours, so a rotation of its CA is half done."
	case countNamesakes(handshake.ClientCAs, name) > 1:
		meaning = "The server takes clients from two CAs of that name, as it does while a rotation is half done."
	case yours.NotBefore.After(handshake.Presented[0].NotBefore):
		meaning = "Yours is the newer: this server is from before the cluster was rebuilt or its CA was rotated, " +
			"or it is another cluster's."
		isGone = true
	default:
		meaning = "The cluster was rebuilt, or its CA was rotated, or the address now leads to another cluster."
		isGone = true
	}
	message := fmt.Sprintf("The server's CA has the name of yours (%q) but another key. %s", name, meaning)
	finding := newError(model.CAMismatch, atCA(e), message, FetchCA(e))
	finding.Gone = isGone
	return finding.showCAs("yours", []*x509.Certificate{yours}, 1)
}

func countNamesakes(names []string, name string) int {
	return len(slices.DeleteFunc(slices.Clone(names), func(other string) bool { return stemOf(other) != stemOf(name) }))
}

func otherIssuer(e *evidence.Context) *Finding {
	handshake := e.Live.Handshake
	meaning := "not from your CA: this is another cluster, or it has a new CA or leaves out an intermediate one"
	hint := "check the address, and your VPN or proxy; if both are right: " + FetchCA(e)
	switch {
	case shareKey(handshake.CAs, handshake.Published):
		meaning = "though the cluster behind it publishes your CA: a load balancer ends TLS with a certificate of " +
			"its own, or a rotation of the CA is half done"
		hint = "have the load balancer pass TCP through; or, for a rotation: " + FetchCA(e)
	case handshake.SystemTrusts:
		meaning = "which this machine trusts but your file does not: the cluster moved to that CA"
		hint = "only if it moved, drop the embedded CA: " + dropCACommand(e)
	}
	if e.Live.Proxy != nil {
		hint = bypassProxy(e) + "; else " + hint
	}
	const format = "The server's certificate is from %q, %s, or something on the way inspects TLS."
	issuer := issuerName(handshake.Presented[len(handshake.Presented)-1])
	finding := newError(model.CAMismatch, atCA(e), fmt.Sprintf(format, issuer, meaning), hint)
	return finding.showCAs("yours", handshake.CAs, mostCAsShown)
}

func isNamesake(a, b pkix.Name) bool {
	a.CommonName = stemOf(a.CommonName)
	b.CommonName = stemOf(b.CommonName)
	return a.String() == b.String()
}

// stemOf leaves aside the time of creation that k3s and RKE2 put after an @.
func stemOf(name string) string {
	stem, _, _ := strings.Cut(name, "@")
	return stem
}

func (f *Finding) showLiveCA(handshake tlsfault.Handshake) *Finding {
	live := tlsfault.LiveCA(handshake.Presented, handshake.Published, handshake.Clock.Now)
	if live != nil {
		return f.showCAs("live", []*x509.Certificate{live}, 1)
	}
	issued := date(handshake.Presented[0].NotBefore)
	return f.show("live", "not published; it issued the server's certificate on "+issued)
}

func wrongName(e *evidence.Context, leaf *x509.Certificate) *Finding {
	names := namesIn(leaf)
	const format = "The server's certificate is from a CA that you trust, but is not valid for %q."
	message := fmt.Sprintf(format, e.Live.Handshake.Name)
	at := inCluster(e, "tls-server-name", "server")
	addName := remediesOf(e.Live.Handshake.Presented).AddName
	usable := slices.IndexFunc(names, func(name string) bool { return !strings.HasPrefix(name, "*") })
	if usable < 0 {
		return newError(model.NameMismatch, at, message, addName)
	}
	hint := configCommand(e, "set-cluster", "--tls-server-name="+names[usable], "--", e.Target.Context.Cluster)
	finding := newError(model.NameMismatch, at, message, hint).show("valid for", strings.Join(names, ", "))
	return finding.show("or else", addName)
}

// certainDistrust is a CA that could vouch for no server.
func certainDistrust(e *evidence.Context) *Finding {
	last := certs.LastToEnd(certs.Parse(e.CA))
	if last == nil || e.Clock.Now.Before(last.NotAfter) {
		return nil
	}
	return newError(model.CAExpired, atCA(e), fmt.Sprintf("Your CA expired on %s.", date(last.NotAfter)), replaceCA(e))
}

func replaceCA(e *evidence.Context) string {
	return "unless the cluster has a newer one: " + Remedies(e).ReplaceCA + "; then: " + FetchCA(e)
}

func insecureWarning(e *evidence.Context) *Finding {
	if !e.Insecure {
		return nil
	}
	const message = "The server's certificate is not checked, so anyone on the way can pose as it."
	return newWarning(model.InsecureTLS, inCluster(e, "insecure-skip-tls-verify"), message, FetchCA(e))
}

func issuerName(certificate *x509.Certificate) string {
	return certs.Name(certificate.Issuer)
}
