package audit

import (
	"cmp"
	"crypto/x509"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

const logInAgain = "log in again, or have a new token issued"

// explainRejection tells apart the causes to which the server gives the same 401.
func (c *check) explainRejection() *Finding {
	k := c.credential
	switch {
	case k.certificate != nil && c.isClockAtFault(k.certificate) && !isValidAt(k.certificate, c.serverNow()):
		return c.clockAtFault("The client certificate", k.certificate, c.certificatePosition())
	case c.expiredCertificate() != nil:
		expired := c.expiredCertificate()
		if !c.server.Config.Insecure {
			expired.Message += " Your CA is fine."
		}
		return expired
	case k.certificate != nil:
		reason := ", which has not expired: it was probably issued by an earlier CA"
		if usages := k.certificate.ExtKeyUsage; len(usages) > 0 && !slices.Contains(usages, x509.ExtKeyUsageClientAuth) && !slices.Contains(usages, x509.ExtKeyUsageAny) {
			reason = ": it was not issued for client authentication"
		}
		return newFinding(ClientCertRejected, c.certificatePosition(), "The server rejects your client certificate%s.", reason).
			show("yours", "%s", describeCertificate(k.certificate)).hint("%s", c.fetchAgain())
	case c.expiredToken() != nil:
		return c.expiredToken()
	case k.token != "":
		return newFinding(TokenRejected, c.tokenPosition(), "The server rejects the token: %s.", describeToken(k.token)).hint(logInAgain)
	case c.danglingUser() != nil:
		return c.danglingUser()
	case k.hasPassword:
		return newFinding(CredentialMissing, c.target.Locate(kubeconfig.KindUser, "username"), "The server does not take this user name and password.").
			hint("%s", c.fetchAgain())
	}
	return newFinding(CredentialMissing, cmp.Or(c.target.Locate(kubeconfig.KindUser), c.target.Locate(kubeconfig.KindContext)),
		"The context has no credential, and the server needs one.").hint("%s", c.fetchAgain())
}

func describeToken(token string) string {
	switch {
	case placeholder.MatchString(token):
		return "it is a placeholder, from a template or from `kubectl config view` without --raw"
	case strings.HasPrefix(token, "Bearer "):
		return `it starts with "Bearer", which kubectl adds by itself`
	case decodedJWT(token) != "":
		return "it is still base64-encoded, as it is in a Secret"
	}
	return "it was revoked, or is another cluster's"
}

// decodedJWT gives "" unless the token is a JWT in base64.
func decodedJWT(token string) string {
	if decoded, ok := certs.DecodeLoosely(token); ok && strings.HasPrefix(string(decoded), "eyJ") && strings.Count(string(decoded), ".") == 2 {
		return strings.TrimSpace(string(decoded))
	}
	return ""
}

func (c *check) expiredCertificate() *Finding {
	certificate := c.credential.certificate
	if certificate == nil || c.serverNow().Before(certificate.NotAfter) {
		return nil
	}
	return newFinding(ClientCertExpired, c.certificatePosition(), "The client certificate of %q expired on %s.", certificate.Subject.CommonName, date(certificate.NotAfter)).
		hint("%s", c.renew())
}

func (c *check) renew() string {
	if !c.isInstallersAdmin() {
		return c.fetchOwn()
	}
	return "have it renewed (kubeadm: `kubeadm certs renew admin.conf`), then: " + c.fetchAgain()
}

func (c *check) expiredToken() *Finding {
	if expiry := c.credential.tokenExpiry(); !expiry.IsZero() && c.serverNow().After(expiry) {
		return newFinding(TokenExpired, c.tokenPosition(), "The token expired on %s.", date(expiry)).hint(logInAgain)
	}
	return nil
}

func (c *check) danglingUser() *Finding {
	if c.target.User != nil || c.target.Context.AuthInfo == "" {
		return nil
	}
	return c.dangling(kubeconfig.KindUser, c.target.Context.AuthInfo)
}

// certainRejection is one that is known without the server. One good credential of two is enough.
func (c *check) certainRejection() *Finding {
	k := c.credential
	switch {
	case c.server.URL.Scheme == "http": // kubectl sends no credential, as to `kubectl proxy`
		return nil
	case k.isEmpty():
		return c.danglingUser()
	case k.certificate != nil && c.expiredCertificate() == nil, k.token != "" && c.expiredToken() == nil:
		return nil
	}
	return cmp.Or(c.expiredCertificate(), c.expiredToken())
}

// certainDistrust is a CA that could vouch for no server.
func (c *check) certainDistrust() *Finding {
	yours := certs.Parse(c.server.Config.CAData)
	if len(yours) == 0 {
		return nil
	}
	last := slices.MaxFunc(yours, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
	if time.Now().Before(last.NotAfter) {
		return nil
	}
	return newFinding(CAExpired, c.caPosition(), "Your CA expired on %s.", date(last.NotAfter)).hint("%s", c.fetchCA())
}

// longestNotice is for a certificate of a year. One that lives for hours gets a tenth of its life.
const longestNotice = 30 * 24 * time.Hour

// harmlessFault is one that does not stop kubectl yet, or that another credential makes up for.
func (c *check) harmlessFault() *Finding {
	if fault := cmp.Or(c.expiredCertificate(), c.danglingUser()); fault != nil {
		return fault.asWarning()
	}
	certificate := c.credential.certificate
	if certificate == nil || c.credential.exec != nil { // a plugin gets the next one by itself
		return nil
	}
	left := certificate.NotAfter.Sub(c.serverNow())
	if left > min(longestNotice, certificate.NotAfter.Sub(certificate.NotBefore)/10) {
		return nil
	}
	return newFinding(ClientCertExpiring, c.certificatePosition(), "The client certificate of %q expires on %s.", certificate.Subject.CommonName, date(certificate.NotAfter)).
		hint("%s", c.renew()).asWarning()
}
