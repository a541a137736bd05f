package diagnose

import (
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	"github.com/kubectl-belay/belay/pkg/audit/internal/evidence"
	"github.com/kubectl-belay/belay/pkg/audit/internal/identity"
	"github.com/kubectl-belay/belay/pkg/audit/internal/model"
	"github.com/kubectl-belay/belay/pkg/internal/certs"
)

const (
	// longestNotice is for a certificate of a year. One that lives for hours gets a tenth of its life.
	longestNotice = 30 * 24 * time.Hour
	// noticeWithoutStart is for a token that does not say when it was issued.
	noticeWithoutStart = time.Hour
)

// firstToEnd holds, for each part of a context, the certificate that ends first. Each is nil where it is not known.
type firstToEnd struct {
	client, server, ca *x509.Certificate
	// served is the chain that server is from.
	served []*x509.Certificate
}

func endsOf(e *evidence.Context) firstToEnd {
	var found firstToEnd
	if e.Credential.Certificate != nil {
		found.client = certs.FirstToEnd(clientChain(e))
	}
	// Behind a load balancer, the context needs every server.
	var cas []*x509.Certificate
	for _, attempt := range slices.Concat([]evidence.Attempt{e.Live.Attempt}, e.Live.Greetings, e.Live.Logins) {
		chain := attempt.Reply.Verified
		// A chain of one is a server's certificate that the file trusts as it is.
		if len(chain) > 1 {
			cas = append(cas, chain[len(chain)-1])
			chain = chain[:len(chain)-1]
		}
		first := certs.FirstToEnd(chain)
		if first != nil && (found.server == nil || first.NotAfter.Before(found.server.NotAfter)) {
			found.server = first
			found.served = chain
		}
	}
	found.ca = certs.FirstToEnd(cas)
	// Only a server shows which CA of a bundle is needed. Without one, only the end of them all is certain.
	if found.server == nil {
		found.ca = certs.LastToEnd(certs.Parse(e.CA))
	}
	return found
}

func endOf(certificate *x509.Certificate) time.Time {
	if certificate == nil {
		return time.Time{}
	}
	return certificate.NotAfter
}

func (v *Verdict) setExpiries(e *evidence.Context) {
	found := endsOf(e)
	dates := model.Expiries{
		ClientCertificate: endOf(found.client),
		Token:             identity.TokenExpiry(e.Credential.Token),
		ServerCertificate: endOf(found.server),
		CA:                endOf(found.ca),
	}
	v.Result.Expiries = dates
	if !v.Accepted || v.Cause() != nil {
		return
	}
	switch {
	case isRefreshed(e):
	case usesCertificate(e):
		v.limitBy(model.PartClientCertificate, dates.ClientCertificate)
	case e.Credential.Token != "":
		v.limitBy(model.PartToken, dates.Token)
		v.Result.UndatedToken = dates.Token.IsZero()
	}
	v.limitBy(model.PartServerCertificate, dates.ServerCertificate)
	v.limitBy(model.PartCA, dates.CA)
}

func (v *Verdict) limitBy(part model.Part, end time.Time) {
	if !end.IsZero() && (v.Result.Until.IsZero() || end.Before(v.Result.Until)) {
		v.Result.Until = end
		v.Result.LimitedBy = part
	}
}

// expiryWarnings has nil for each part that is not about to end.
func expiryWarnings(e *evidence.Context) []*Finding {
	found := endsOf(e)
	return []*Finding{
		expiringClient(e, found.client), expiringToken(e), expiringServer(e, found), expiringCA(e, found.ca),
	}
}

// isExpiring is false once the end has come, which is another finding's business.
func isExpiring(e *evidence.Context, now, start, end time.Time) bool {
	notice := e.Source.WarnWithin
	switch {
	case notice > 0:
	case start.IsZero():
		notice = noticeWithoutStart
	default:
		notice = min(longestNotice, end.Sub(start)/10)
	}
	return now.Before(end) && end.Sub(now) <= notice
}

func expiringClient(e *evidence.Context, certificate *x509.Certificate) *Finding {
	if certificate == nil || isRefreshed(e) {
		return nil
	}
	if !isExpiring(e, e.Clock.ServerNow(), certificate.NotBefore, certificate.NotAfter) {
		return nil
	}
	what := fmt.Sprintf("The client certificate of %q", e.Credential.Certificate.Subject.CommonName)
	if certificate != e.Credential.Certificate {
		what = fmt.Sprintf("The certificate of the CA %q in your own chain", certs.Name(certificate.Subject))
	}
	message := fmt.Sprintf("%s expires on %s.", what, date(certificate.NotAfter))
	return newWarning(model.ClientCertExpiring, atCertificate(e), message, replaceExpiring(e))
}

func expiringToken(e *evidence.Context) *Finding {
	token := e.Credential.Token
	end := identity.TokenExpiry(token)
	if isRefreshed(e) || !isExpiring(e, e.Clock.ServerNow(), identity.TokenStart(token), end) {
		return nil
	}
	return newWarning(model.TokenExpiring, atToken(e), fmt.Sprintf("The token expires on %s.", date(end)), logInAgain)
}

func expiringServer(e *evidence.Context, found firstToEnd) *Finding {
	certificate := found.server
	if certificate == nil || !isExpiring(e, e.Clock.Now, certificate.NotBefore, certificate.NotAfter) {
		return nil
	}
	message := fmt.Sprintf("%s expires on %s.", describeServed(certificate), date(certificate.NotAfter))
	finding := newWarning(model.ServerCertExpiring, atServer(e), message, renewServed(e, certificate, found.served))
	if countServers(e) > 1 {
		const format = "%s, one of %d that answer at this address"
		finding.show("server", fmt.Sprintf(format, identifyServer(found.served[0]), countServers(e)))
	}
	if neverAsksForCertificate(e) {
		finding.show("in front", mayEndTLS)
	}
	return finding
}

func expiringCA(e *evidence.Context, ca *x509.Certificate) *Finding {
	if ca == nil || !isExpiring(e, e.Clock.Now, ca.NotBefore, ca.NotAfter) {
		return nil
	}
	whose := "Your CA"
	hint := replaceCA(e)
	if len(e.CA) == 0 {
		whose = "This machine's root"
		hint = "update this machine's trusted roots, or have the server's certificate issued under another"
	}
	message := fmt.Sprintf("%s %q expires on %s.", whose, certs.Name(ca.Subject), date(ca.NotAfter))
	return newWarning(model.CAExpiring, atCA(e), message, hint).showCAs("yours", []*x509.Certificate{ca}, 1)
}
