package diagnose

import (
	"crypto/x509"
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-belay/belay/pkg/audit/internal/evidence"
	"github.com/kubectl-belay/belay/pkg/audit/internal/model"
	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/internal/probe"
	"github.com/kubectl-belay/belay/pkg/internal/tlsfault"
)

const passTCP = "have the load balancer pass TCP through (haproxy: mode tcp, and no ssl), " +
	"or point the context at an API server itself, or log in with a token"

// rejectedCertificate looks at the way first: no certificate is at fault where none arrives.
func rejectedCertificate(e *evidence.Context) *Finding {
	dropped := droppedCertificate(e)
	if dropped != nil {
		return dropped
	}
	certificate := e.Credential.Certificate
	if e.Clock.IsAtFault(certificate) && !tlsfault.IsValidAt(certificate, e.Clock.ServerNow()) {
		return wrongClock(e.Clock, "The client certificate", certificate, atCertificate(e))
	}
	expired := expiredCertificate(e)
	if expired != nil {
		if !e.Insecure {
			expired.Message += " Your CA is fine."
		}
		return expired
	}
	who := "The server"
	reason, hint := whyRejected(e)
	// An API server finishes every handshake, and judges the certificate afterwards.
	if e.Live.Outcome == evidence.Alerted {
		who = "A load balancer or a gateway that ends TLS"
		hint = "have it admit your certificate's CA, or pass TCP through; if the cluster has a new CA: " + hint
	}
	message := fmt.Sprintf("%s rejects your client certificate: %s.", who, reason)
	finding := newError(model.ClientCertRejected, atCertificate(e), message, hint)
	return finding.show("yours", describeCertificate(certificate))
}

func neverAsksForCertificate(e *evidence.Context) bool {
	connection := e.Live.Reply.Connection
	return connection.Stage == probe.Established && !connection.AsksForCertificate
}

func droppedCertificate(e *evidence.Context) *Finding {
	var message string
	switch {
	case neverAsksForCertificate(e):
		message = "Your client certificate was never asked for: a load balancer or a gateway ends TLS in front of " +
			"the API server, or the API server has no --client-ca-file."
	// The API server passes over a certificate that has no name.
	case takenForAnonymous(e) && e.Credential.Certificate.Subject.CommonName != "":
		message = "Your client certificate was asked for, but the API server never saw it, or it would have judged " +
			"it: a load balancer or a gateway ends TLS in front of the API server."
	default:
		return nil
	}
	if e.Credential.Token != "" {
		return rejectedToken(e).show("certificate", message)
	}
	return newError(model.ClientCertDropped, atServer(e), message, passTCP).showProxy(e)
}

func whyRejected(e *evidence.Context) (reason, hint string) {
	certificate := e.Credential.Certificate
	issuer := issuerName(certificate)
	asked := e.Live.Reply.ClientCAs
	link := certs.FirstToEnd(clientChain(e))
	switch {
	case !isForClients(certificate):
		return "it was not issued for client authentication", FetchAgain(e)
	case certificate.Subject.CommonName == "":
		return "it has no common name, and so names no user", FetchAgain(e)
	case e.Clock.ServerNow().After(link.NotAfter):
		const format = "the certificate of its CA %q expired on %s"
		return fmt.Sprintf(format, certs.Name(link.Subject), date(link.NotAfter)), FetchAgain(e)
	case len(asked) > 0 && !isAskedFor(clientChain(e), asked):
		const format = "it takes clients of %s, and yours is from %q"
		return fmt.Sprintf(format, quoteFew(asked), issuer), FetchAgain(e)
	}
	return compareWithServersCA(e)
}

// compareWithServersCA says what the CAs of the file show, where the names that the server lists show nothing.
func compareWithServersCA(e *evidence.Context) (reason, hint string) {
	certificate := e.Credential.Certificate
	verified := e.Live.Reply.Verified
	hasSigned := func(ca *x509.Certificate) bool { return certificate.CheckSignatureFrom(ca) == nil }
	hasItsName := func(ca *x509.Certificate) bool { return isNamesake(ca.Subject, certificate.Issuer) }
	switch {
	case e.Live.Outcome == evidence.Alerted:
		return "it has not expired, so its CA is not admitted there, or it was revoked there", FetchAgain(e)
	case slices.ContainsFunc(verified, hasSigned):
		const reason = "the server's own CA signed it, and it has not expired. So a load balancer ends TLS and does " +
			"not pass it on, or the server takes its clients from another CA"
		return reason, "if a load balancer ends TLS, " + passTCP + "; else: " + FetchAgain(e)
	case len(verified) > 0 && slices.ContainsFunc(certs.Parse(e.CA), hasSigned):
		return "it is from another CA in your file than the server's certificate is. In a rotation that is half " +
			"done, the server takes that CA no longer, or not yet", FetchAgain(e)
	case slices.ContainsFunc(verified, hasItsName):
		return "its CA has the name of the server's, but another key. It is from an earlier CA of this cluster, " +
			"or from another cluster", FetchAgain(e)
	}
	return "it has not expired. It is from an earlier CA or another cluster's, or a load balancer ends TLS and " +
		"does not pass it on", FetchAgain(e)
}

// clientChain is the certificate and the intermediates that go with it. The server has its own copy of the root.
func clientChain(e *evidence.Context) []*x509.Certificate {
	chain := []*x509.Certificate{e.Credential.Certificate}
	for _, link := range certs.Parse(e.Credential.CertPEM) {
		if link.IsCA && signedAny(link, chain) && link.CheckSignatureFrom(link) != nil {
			chain = append(chain, link)
		}
	}
	return chain
}

func signedAny(ca *x509.Certificate, certificates []*x509.Certificate) bool {
	return slices.ContainsFunc(certificates, func(c *x509.Certificate) bool { return c.CheckSignatureFrom(ca) == nil })
}

func isAskedFor(chain []*x509.Certificate, names []string) bool {
	return slices.ContainsFunc(chain, func(c *x509.Certificate) bool { return slices.Contains(names, issuerName(c)) })
}

func isForClients(certificate *x509.Certificate) bool {
	usages := certificate.ExtKeyUsage
	return len(usages) == 0 ||
		slices.Contains(usages, x509.ExtKeyUsageClientAuth) ||
		slices.Contains(usages, x509.ExtKeyUsageAny)
}

func quoteFew(names []string) string {
	var quoted []string
	for _, name := range names[:min(len(names), mostCAsShown)] {
		quoted = append(quoted, fmt.Sprintf("%q", name))
	}
	if len(names) > mostCAsShown {
		quoted = append(quoted, "others")
	}
	return strings.Join(quoted, ", ")
}
