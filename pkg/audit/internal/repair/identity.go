package repair

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kubectl-belay/belay/pkg/audit/internal/diagnose"
	"github.com/kubectl-belay/belay/pkg/audit/internal/evidence"
	"github.com/kubectl-belay/belay/pkg/audit/internal/identity"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

var (
	errIdentityChange = errors.New("it would change who you are")
	errNotNamed       = errors.New("the fresh credential may be another user's")
)

// checkIdentity refuses an offer whose credential is another user's, and else gives the warning
// that it needs, if any. old is who the context was before, and after is the context with the offer.
func (f *fixer) checkIdentity(
	before *evidence.Context, o offer, old []identity.Identity, after *evidence.Context,
) (warning string, err error) {
	fresh := o.identities(after)
	if len(old) == 0 {
		if !f.trust.AllowIdentityChange && f.mustBeNamed(before, o) {
			return "", errNotNamed
		}
		const format = "the old credential does not say whose it is, so this may change who you are: you will be %s"
		return fmt.Sprintf(format, fresh[0]), nil
	}
	for _, next := range fresh {
		isKept := slices.ContainsFunc(old, func(i identity.Identity) bool {
			// Whoever an unnamed token is, it can do no more than the installer's administrator.
			return i.IsKeptBy(next) || i.IsInstallersAdmin() && !next.IsKnown()
		})
		if isKept {
			continue
		}
		if !f.trust.AllowIdentityChange {
			return "", fmt.Errorf("%w, from %s to %s", errIdentityChange, old[0], next)
		}
		return fmt.Sprintf("this changes who you are, from %s to %s", old[0], next), nil
	}
	return "", nil
}

// mustBeNamed keeps a repair of all contexts from giving one credential to all of a cluster's users.
// A token may replace a token where the cluster has no other user.
func (f *fixer) mustBeNamed(e *evidence.Context, o offer) bool {
	if f.isNarrowed || e.Target.User == nil {
		return false
	}
	config := e.Source.Config
	return slices.ContainsFunc(sharers(config, e.Name, kubeconfig.KindCluster), func(other string) bool {
		return o.owner() != nil || !share(config, e.Name, other, kubeconfig.KindUser)
	})
}

// identities has one for each credential of the offer. proved is the context that logged in with them.
func (o offer) identities(proved *evidence.Context) []identity.Identity {
	var found []identity.Identity
	owner := o.owner()
	if owner != nil {
		found = append(found, identity.OfCertificate(owner))
	}
	if o.token == "" {
		return found
	}
	bearer := identity.OfToken(o.token)
	// Beside a certificate, the server's answer may be about either.
	if !bearer.IsKnown() && owner == nil {
		bearer = diagnose.Reviewed(proved)
	}
	return append(found, bearer)
}
