package audit

import (
	"errors"
	"fmt"
	"slices"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubectl-belay/belay/pkg/audit/internal/identity"
	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/internal/namedfile"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

var errIdentityChange = errors.New("it would change who you are")

// identities lists whose credentials the context holds, as far as they or the server say. It reads
// the entry itself, since the check may have stopped at the CA.
func (c *check) identities() []identity.Identity {
	user := c.target.User
	if user == nil {
		return nil
	}
	var found []identity.Identity
	chain := certs.Parse(namedfile.Content(user.ClientCertificateData, user.ClientCertificate))
	if len(chain) > 0 {
		found = append(found, identity.OfCertificate(chain[0]))
	}
	if c.credential.certificate != nil {
		found = append(found, identity.OfCertificate(c.credential.certificate))
	}
	found = append(found,
		identity.OfToken(mendedToken(string(namedfile.Content(nil, user.TokenFile)))),
		identity.OfToken(mendedToken(user.Token)),
		identity.OfToken(c.credential.token),
		identity.Identity{Name: user.Username},
		c.reviewed)
	if user.AuthProvider != nil {
		found = append(found, identity.OfToken(user.AuthProvider.Config["id-token"]))
	}
	return slices.DeleteFunc(found, func(i identity.Identity) bool { return !i.IsKnown() })
}

// identities has one for each credential of the offer. proved is the check that used them.
func (o offer) identities(proved *check) []identity.Identity {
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
		bearer = proved.reviewed
	}
	return append(found, bearer)
}

// checkIdentity refuses a credential that is another user's, and else gives the warning that it needs, if any.
func (f *fixer) checkIdentity(c *check, o offer, old, fresh []identity.Identity) (warning string, err error) {
	if len(old) == 0 {
		if !f.trust.AllowIdentityChange && f.mustBeNamed(c, o) {
			return "", errors.New("the fresh credential may be another user's; to take it all the same, name this context with --context")
		}
		return fmt.Sprintf("the old credential does not say whose it is, so this may change who you are: you will be %s", fresh[0]), nil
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
func (f *fixer) mustBeNamed(c *check, o offer) bool {
	if f.options.Overrides.CurrentContext != "" || c.target.User == nil {
		return false
	}
	config := c.source.Config
	name := c.result.Name
	return slices.ContainsFunc(f.sharers(config, name, kubeconfig.KindCluster), func(other string) bool {
		return o.owner() != nil || config.Uses(other, kubeconfig.KindUser) != config.Uses(name, kubeconfig.KindUser)
	})
}

func (c *check) isInstallersAdmin() bool {
	return slices.ContainsFunc(c.identities(), identity.Identity.IsInstallersAdmin)
}

// fetchOwn is the remedy for a user whom the control plane's admin kubeconfig would turn into another.
func (c *check) fetchOwn() string {
	then := ", then: " + c.fix() + " --from FILE"
	known := c.identities()
	if len(known) == 0 {
		return "get a new kubeconfig for your own user" + then
	}
	ask := fmt.Sprintf("get a new kubeconfig for %q", known[0].Name)
	user := c.target.User
	if len(certs.Parse(namedfile.Content(user.ClientCertificateData, user.ClientCertificate))) == 0 {
		return ask + then
	}
	issue := []string{"kubeadm", "kubeconfig", "user", "--client-name=" + known[0].Name}
	for _, group := range known[0].Groups {
		issue = append(issue, "--org="+group)
	}
	return fmt.Sprintf("%s (kubeadm, as root on a control plane: `%s >FILE`)%s", ask, shellescape.QuoteCommand(issue), then)
}
