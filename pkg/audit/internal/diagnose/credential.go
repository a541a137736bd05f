package diagnose

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/kubectl-belay/belay/pkg/audit/internal/evidence"
	"github.com/kubectl-belay/belay/pkg/audit/internal/identity"
	"github.com/kubectl-belay/belay/pkg/audit/internal/mend"
	"github.com/kubectl-belay/belay/pkg/audit/internal/model"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

const logInAgain = "log in again, or have a new token issued"

// rejection tells apart the causes to which a server gives the same refusal.
func rejection(e *evidence.Context) *Finding {
	return rejectedCredential(e).showAnswer(e)
}

func rejectedCredential(e *evidence.Context) *Finding {
	credential := e.Credential
	switch {
	case credential.Certificate != nil:
		return rejectedCertificate(e)
	case e.Live.Outcome == evidence.Alerted:
		const message = "What ends TLS at this address insists on a client certificate, and the context has none. " +
			"An API server never insists, so that is a load balancer or a gateway."
		return newError(model.CredentialMissing, atUserOrContext(e), message, "ask its owner for a certificate")
	case credential.Token != "":
		return cmp.Or(expiredToken(e), rejectedToken(e))
	case danglingUser(e) != nil:
		return danglingUser(e)
	case credential.HasPassword:
		const message = "The server does not take this user name and password."
		return newError(model.CredentialMissing, inUser(e, "username"), message, FetchAgain(e))
	}
	const message = "The context has no credential, and the server needs one."
	return newError(model.CredentialMissing, atUserOrContext(e), message, FetchAgain(e))
}

func rejectedToken(e *evidence.Context) *Finding {
	reason := describeDamagedToken(e.Credential.Token)
	hint := logInAgain
	switch {
	case reason != "":
	case takenForAnonymous(e):
		reason = "it took you for an anonymous caller, where a bad token gets a 401. " +
			"Something in front of it removes the Authorization header, or it takes no tokens"
		hint = "have the gateway pass the Authorization header on, or use a client certificate"
	case fromPlugin(e):
		reason = "the plugin has just given it, so the cluster does not know this identity, " +
			"or the plugin logs in for another cluster or keeps a stale token"
		hint = "check which account the plugin uses, and that the cluster admits that account"
	case identity.TokenExpiry(e.Credential.Token).IsZero():
		reason = "it has expired or was revoked, or is another cluster's"
	default:
		reason = "it has not expired, so it was revoked, or is for another cluster or audience"
	}
	message := fmt.Sprintf("The server rejects the token: %s.", reason)
	// An API server that admits no anonymous caller gives the same 401 where the token never arrives.
	isPlain := e.Live.Reply.Kind == "Status" && e.Live.Reply.Code == http.StatusUnauthorized
	if isPlain && neverAsksForCertificate(e) && describeDamagedToken(e.Credential.Token) == "" {
		message += " Or something that ends TLS in front of it removes the Authorization header."
	}
	return newError(model.TokenRejected, atToken(e), message, hint)
}

func describeCertificate(certificate *x509.Certificate) string {
	name := certificate.Subject.CommonName
	return fmt.Sprintf("%q, issued by %q on %s", name, issuerName(certificate), date(certificate.NotBefore))
}

// describeDamagedToken gives "" for a token whose form is sound.
func describeDamagedToken(bearer string) string {
	switch {
	case mend.Placeholder.MatchString(bearer):
		return "it is a placeholder, from a template or from `kubectl config view` without --raw"
	case strings.HasPrefix(bearer, "Bearer "):
		return `it starts with "Bearer", which kubectl adds by itself`
	case mend.DecodedJWT(bearer) != "":
		return "it is still base64-encoded, as it is in a Secret"
	}
	return ""
}

func expiredCertificate(e *evidence.Context) *Finding {
	certificate := e.Credential.Certificate
	if certificate == nil || e.Clock.ServerNow().Before(certificate.NotAfter) {
		return nil
	}
	name := certificate.Subject.CommonName
	message := fmt.Sprintf("The client certificate of %q expired on %s.", name, date(certificate.NotAfter))
	return newError(model.ClientCertExpired, atCertificate(e), message, ReplaceExpired(e))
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

// credentialWarning is a fault that another credential makes up for.
func credentialWarning(e *evidence.Context) *Finding {
	fault := cmp.Or(expiredCertificate(e), danglingUser(e))
	if fault == nil && !isRefreshed(e) {
		fault = expiredToken(e)
	}
	if fault == nil {
		return nil
	}
	return fault.asWarning()
}

// credentialExpiry is that of the credential that works: the server tries the certificate first.
func credentialExpiry(e *evidence.Context) time.Time {
	if usesCertificate(e) {
		return e.Credential.Certificate.NotAfter
	}
	return identity.TokenExpiry(e.Credential.Token)
}

// usesCertificate is false where a token must make up for a certificate that has expired, or is never asked for.
func usesCertificate(e *evidence.Context) bool {
	certificate := e.Credential.Certificate
	isIgnored := e.Credential.Token != "" && neverAsksForCertificate(e)
	return certificate != nil && e.Clock.ServerNow().Before(certificate.NotAfter) && !isIgnored
}

// isRefreshed is a credential of a plugin, which gets the next one by itself.
func isRefreshed(e *evidence.Context) bool {
	return e.Credential.UsesExec || e.Credential.Provider != nil
}
