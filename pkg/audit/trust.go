package audit

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/internal/probe"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// explainDistrust finds the root cause of a failed verification. Go reports the first fault that
// it meets, and it checks dates and names before keys, though a wrong CA makes both beside the point.
func (c *check) explainDistrust(ctx context.Context, failure *tls.CertificateVerificationError) *Finding {
	presented, now := failure.UnverifiedCertificates, time.Now()
	leaf, serverAt := presented[0], c.target.Locate(kubeconfig.KindCluster, "server")
	yours := certs.Parse(c.server.Config.CAData)
	authority, claims := findAuthority(presented, yours), c.server.Claims(ctx)
	c.noteClock(claims.Clock)
	switch {
	case len(yours) == 0 && !trustedBySystem(presented):
		return newFinding(CAMissing, c.caPosition(), "The cluster has no CA, and this machine does not trust the server's issuer, %q.", issuerName(leaf)).
			showLive(presented, claims).hint("%s", c.fetchCA())
	case len(yours) > 0 && authority == nil:
		return c.explainMismatch(presented, yours).showLive(presented, claims)
	case authority != nil && c.isClockAtFault(authority):
		return c.clockAtFault("Your CA", authority, c.caPosition())
	case authority != nil && now.After(authority.NotAfter):
		return newFinding(CAExpired, c.caPosition(), "Your CA has the right key, but its certificate expired on %s.", date(authority.NotAfter)).hint("%s", c.fetchCA())
	}
	for _, certificate := range presented {
		if c.isClockAtFault(certificate) {
			return c.clockAtFault("The server's certificate", certificate, serverAt)
		}
		if now.After(certificate.NotAfter) {
			return newFinding(ServerCertExpired, serverAt, "The server's certificate expired on %s. Your file is fine.", date(certificate.NotAfter)).
				hint("with kubeadm, run `kubeadm certs renew all` on each control plane and restart its static pods")
		}
	}
	if name := cmp.Or(c.server.Config.ServerName, c.server.URL.Hostname()); leaf.VerifyHostname(name) != nil {
		return c.explainName(leaf, name)
	}
	return newFinding(CAMismatch, c.caPosition(), "Your CA does not vouch for the server's certificate: %v.", failure.Err).
		hint("have the server's certificate issued again")
}

// findAuthority gives the candidate whose key is behind the chain, and prefers one that is valid now.
func findAuthority(chain, candidates []*x509.Certificate) *x509.Certificate {
	vouched := []*x509.Certificate{chain[0]}
	for range chain {
		for _, link := range chain {
			if !slices.Contains(vouched, link) && signedAny(link, vouched) {
				vouched = append(vouched, link)
			}
		}
	}
	var authority *x509.Certificate
	for _, candidate := range candidates {
		if (candidate.Equal(chain[0]) || signedAny(candidate, vouched)) && (authority == nil || time.Now().After(authority.NotAfter)) {
			authority = candidate
		}
	}
	return authority
}

func signedAny(signer *x509.Certificate, certificates []*x509.Certificate) bool {
	return slices.ContainsFunc(certificates, func(c *x509.Certificate) bool { return c.CheckSignatureFrom(signer) == nil })
}

// trustedBySystem leaves the name aside, and the date if the leaf is out of date.
func trustedBySystem(chain []*x509.Certificate) bool {
	options := x509.VerifyOptions{Intermediates: x509.NewCertPool()}
	for _, link := range chain[1:] {
		options.Intermediates.AddCert(link)
	}
	if now := time.Now(); now.After(chain[0].NotAfter) || now.Before(chain[0].NotBefore) {
		options.CurrentTime = chain[0].NotBefore
	}
	_, err := chain[0].Verify(options)
	return err == nil
}

func (c *check) explainMismatch(presented, yours []*x509.Certificate) *Finding {
	issuer := issuerName(presented[len(presented)-1])
	namesake := slices.IndexFunc(yours, func(ca *x509.Certificate) bool {
		return slices.ContainsFunc(presented, func(link *x509.Certificate) bool { return isNamesake(ca.Subject, link.Issuer) })
	})
	var finding *Finding
	switch {
	case namesake >= 0:
		yours = yours[namesake : namesake+1]
		finding = newFinding(CAMismatch, c.caPosition(),
			"The server's CA has the name of yours (%q) but another key: the cluster was probably rebuilt.", issuer).
			hint("%s", c.fetchCA()).asGone()
	case trustedBySystem(presented):
		finding = newFinding(CAMismatch, c.caPosition(),
			"The server's certificate is from %q, which this machine trusts but your file does not: the cluster moved to that CA, or something on the way inspects TLS.", issuer).
			hint("only if it moved, drop the embedded CA: %s", c.dropCA())
	default:
		finding = newFinding(CAMismatch, c.caPosition(),
			"The server's certificate is from %q, not from your CA: this is another cluster, or something on the way inspects TLS.", issuer).
			hint("check the address, and your VPN or proxy; if both are right: %s", c.fetchCA())
	}
	for _, ca := range yours[:min(len(yours), mostCAsShown)] {
		finding.showCA("yours", ca)
	}
	return finding
}

// mostCAsShown keeps a bundle of the world's roots from filling the screen.
const mostCAsShown = 5

// isNamesake leaves aside the time of creation that k3s and RKE2 put after an @.
func isNamesake(a, b pkix.Name) bool {
	a.CommonName, _, _ = strings.Cut(a.CommonName, "@")
	b.CommonName, _, _ = strings.Cut(b.CommonName, "@")
	return a.String() == b.String()
}

func (f *Finding) showCA(label string, ca *x509.Certificate) *Finding {
	return f.show(label, "%s  created %s", certs.PinOf(ca).Short(), date(ca.NotBefore))
}

func (f *Finding) showLive(presented []*x509.Certificate, claims probe.Claims) *Finding {
	if live := findAuthority(presented, slices.Concat(presented[1:], claims.Published)); live != nil {
		return f.showCA("live", live)
	}
	return f.show("live", "not published; it issued the server's certificate on %s", date(presented[0].NotBefore))
}

func (c *check) explainName(leaf *x509.Certificate, name string) *Finding {
	names := slices.Clone(leaf.DNSNames)
	for _, address := range leaf.IPAddresses {
		names = append(names, address.String())
	}
	finding := newFinding(NameMismatch, c.target.Locate(kubeconfig.KindCluster, "tls-server-name", "server"),
		"The server's certificate is from a CA that you trust, but is not valid for %q.", name)
	usable := slices.IndexFunc(names, func(name string) bool { return !strings.HasPrefix(name, "*") })
	if usable < 0 {
		return finding.hint("have the server's certificate issued again, with that name")
	}
	return finding.show("valid for", "%s", strings.Join(names, ", ")).
		hint("%s", c.editCluster("--tls-server-name="+names[usable]))
}

func issuerName(certificate *x509.Certificate) string {
	return cmp.Or(certificate.Issuer.CommonName, certificate.Issuer.String())
}
