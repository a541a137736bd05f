package diagnose

import (
	"crypto/x509"
	"slices"

	"github.com/kubectl-belay/belay/pkg/audit/internal/evidence"
	"github.com/kubectl-belay/belay/pkg/audit/internal/identity"
	"github.com/kubectl-belay/belay/pkg/audit/internal/mend"
	"github.com/kubectl-belay/belay/pkg/internal/certs"
)

// Identities lists whose credentials a context holds, as far as they or the server say. It reads
// the entry too, since client-go gives nothing for a context whose CA it cannot read.
func Identities(e *evidence.Context) []identity.Identity {
	user := e.Target.User
	if user == nil {
		return nil
	}
	var found []identity.Identity
	for _, certificate := range []*x509.Certificate{SavedCertificate(e), e.Credential.Certificate} {
		if certificate != nil {
			found = append(found, identity.OfCertificate(certificate))
		}
	}
	tokens := []string{string(e.Files[user.TokenFile].Content), user.Token, e.Credential.Token}
	if user.AuthProvider != nil {
		tokens = append(tokens, user.AuthProvider.Config["id-token"])
	}
	for _, bearer := range tokens {
		found = append(found, identity.OfToken(mend.Token(bearer)))
	}
	found = append(found, identity.Identity{Name: user.Username}, Reviewed(e))
	return slices.DeleteFunc(found, func(i identity.Identity) bool { return !i.IsKnown() })
}

// Reviewed is who the server took the credential for, where it said.
func Reviewed(e *evidence.Context) identity.Identity {
	if !isAccepted(e) || e.Credential.Impersonates {
		return identity.Identity{}
	}
	return identity.Identity{Name: e.Credential.Redact(e.Live.Reply.User), Groups: e.Live.Reply.Groups}
}

// IsInstallersAdmin is true of the one user for whom a control plane's admin kubeconfig is the right source.
func IsInstallersAdmin(e *evidence.Context) bool {
	return slices.ContainsFunc(Identities(e), identity.Identity.IsInstallersAdmin)
}

// SavedCertificate is the one in the user's entry, with or without its key, or nil.
func SavedCertificate(e *evidence.Context) *x509.Certificate {
	user := e.Target.User
	if user == nil {
		return nil
	}
	chain := certs.Parse(e.Content(user.ClientCertificateData, user.ClientCertificate))
	if len(chain) == 0 {
		return nil
	}
	return chain[0]
}

func isRenewable(e *evidence.Context) bool {
	certificate := SavedCertificate(e)
	return certificate != nil && identity.OfCertificate(certificate).IsRenewable()
}
