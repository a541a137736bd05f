package diagnose

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-belay/belay/pkg/audit/internal/evidence"
	"github.com/kubectl-belay/belay/pkg/audit/internal/identity"
	"github.com/kubectl-belay/belay/pkg/audit/internal/mend"
	"github.com/kubectl-belay/belay/pkg/audit/internal/model"
	"github.com/kubectl-belay/belay/pkg/internal/tlsfault"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

const (
	logInAgain = "log in again, or have a new token issued"
	// longestNotice is for a certificate of a year. One that lives for hours gets a tenth of its life.
	longestNotice = 30 * 24 * time.Hour
)

// rejection tells apart the causes to which the server gives the same 401.
func rejection(e *evidence.Context) *Finding {
	credential := e.Credential
	switch {
	case credential.Certificate != nil:
		return rejectedCertificate(e)
	case credential.Token != "":
		message := fmt.Sprintf("The server rejects the token: %s.", describeToken(credential.Token))
		return cmp.Or(expiredToken(e), newError(model.TokenRejected, atToken(e), message, logInAgain))
	case danglingUser(e) != nil:
		return danglingUser(e)
	case credential.HasPassword:
		const message = "The server does not take this user name and password."
		return newError(model.CredentialMissing, inUser(e, "username"), message, fetchAgain(e))
	}
	const message = "The context has no credential, and the server needs one."
	return newError(model.CredentialMissing, atUserOrContext(e), message, fetchAgain(e))
}

func rejectedCertificate(e *evidence.Context) *Finding {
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
	message := "The server rejects your client certificate, which has not expired: " +
		"it was probably issued by an earlier CA."
	if !isForClients(certificate) {
		message = "The server rejects your client certificate: it was not issued for client authentication."
	}
	finding := newError(model.ClientCertRejected, atCertificate(e), message, fetchAgain(e))
	return finding.show("yours", describeCertificate(certificate))
}

func isForClients(certificate *x509.Certificate) bool {
	usages := certificate.ExtKeyUsage
	return len(usages) == 0 ||
		slices.Contains(usages, x509.ExtKeyUsageClientAuth) ||
		slices.Contains(usages, x509.ExtKeyUsageAny)
}

func describeCertificate(certificate *x509.Certificate) string {
	name := certificate.Subject.CommonName
	return fmt.Sprintf("%q, issued by %q on %s", name, issuerName(certificate), date(certificate.NotBefore))
}

func describeToken(bearer string) string {
	switch {
	case mend.Placeholder.MatchString(bearer):
		return "it is a placeholder, from a template or from `kubectl config view` without --raw"
	case strings.HasPrefix(bearer, "Bearer "):
		return `it starts with "Bearer", which kubectl adds by itself`
	case mend.DecodedJWT(bearer) != "":
		return "it is still base64-encoded, as it is in a Secret"
	}
	return "it was revoked, or is another cluster's"
}

func expiredCertificate(e *evidence.Context) *Finding {
	certificate := e.Credential.Certificate
	if certificate == nil || e.Clock.ServerNow().Before(certificate.NotAfter) {
		return nil
	}
	name := certificate.Subject.CommonName
	message := fmt.Sprintf("The client certificate of %q expired on %s.", name, date(certificate.NotAfter))
	return newError(model.ClientCertExpired, atCertificate(e), message, renew(e))
}

func expiredToken(e *evidence.Context) *Finding {
	end := identity.TokenExpiry(e.Credential.Token)
	if end.IsZero() || !e.Clock.ServerNow().After(end) {
		return nil
	}
	return newError(model.TokenExpired, atToken(e), fmt.Sprintf("The token expired on %s.", date(end)), logInAgain)
}

func danglingUser(e *evidence.Context) *Finding {
	if e.Target.User != nil || e.Target.Context.AuthInfo == "" {
		return nil
	}
	return dangling(e, kubeconfig.KindUser, e.Target.Context.AuthInfo)
}

// certainRejection is one that is known without the server. One good credential of two is enough.
func certainRejection(e *evidence.Context) *Finding {
	credential := e.Credential
	certificateMayWork := credential.Certificate != nil && expiredCertificate(e) == nil
	tokenMayWork := credential.Token != "" && expiredToken(e) == nil
	switch {
	case e.URL.Scheme == "http": // kubectl sends no credential, as to `kubectl proxy`
		return nil
	case credential.IsEmpty():
		return danglingUser(e)
	case certificateMayWork || tokenMayWork:
		return nil
	}
	return cmp.Or(expiredCertificate(e), expiredToken(e))
}

// credentialWarning is a fault that does not stop kubectl yet, or that another credential makes up for.
func credentialWarning(e *evidence.Context) *Finding {
	fault := cmp.Or(expiredCertificate(e), danglingUser(e))
	if fault != nil {
		return fault.asWarning()
	}
	certificate := e.Credential.Certificate
	// A plugin gets the next one by itself.
	if certificate == nil || e.Credential.UsesExec {
		return nil
	}
	life := certificate.NotAfter.Sub(certificate.NotBefore)
	left := certificate.NotAfter.Sub(e.Clock.ServerNow())
	if left > min(longestNotice, life/10) {
		return nil
	}
	name := certificate.Subject.CommonName
	message := fmt.Sprintf("The client certificate of %q expires on %s.", name, date(certificate.NotAfter))
	return newWarning(model.ClientCertExpiring, atCertificate(e), message, renew(e))
}

// expiry is that of the credential that works: the server tries the certificate first.
func expiry(e *evidence.Context) time.Time {
	certificate := e.Credential.Certificate
	if certificate != nil && e.Clock.ServerNow().Before(certificate.NotAfter) {
		return certificate.NotAfter
	}
	return identity.TokenExpiry(e.Credential.Token)
}
