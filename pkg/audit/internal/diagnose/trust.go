package diagnose

import (
	"cmp"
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
		return newError(model.CAExpired, atCA(e), message, FetchCA(e))
	case tlsfault.ServerClock:
		return wrongClock(e.Clock, "The server's certificate", certificate, inCluster(e, "server"))
	case tlsfault.ServerExpired:
		message := fmt.Sprintf("The server's certificate expired on %s. Your file is fine.", date(certificate.NotAfter))
		const hint = "with kubeadm, run `kubeadm certs renew all` on each control plane and restart its static pods"
		return newError(model.ServerCertExpired, inCluster(e, "server"), message, hint)
	case tlsfault.WrongName:
		return wrongName(e, certificate)
	default:
		message := fmt.Sprintf("Your CA does not vouch for the server's certificate: %v.", handshake.Err)
		return newError(model.CAMismatch, atCA(e), message, "have the server's certificate issued again")
	}
}

func wrongCA(e *evidence.Context) *Finding {
	handshake := e.Live.Handshake
	issuer := issuerName(handshake.Presented[len(handshake.Presented)-1])
	namesake := slices.IndexFunc(handshake.CAs, func(ca *x509.Certificate) bool {
		return slices.ContainsFunc(handshake.Presented, func(link *x509.Certificate) bool {
			return isNamesake(ca.Subject, link.Issuer)
		})
	})
	if namesake >= 0 {
		const format = "The server's CA has the name of yours (%q) but another key: the cluster was probably rebuilt."
		finding := newError(model.CAMismatch, atCA(e), fmt.Sprintf(format, issuer), FetchCA(e))
		finding.Gone = true
		return finding.showCAs("yours", handshake.CAs[namesake:], 1)
	}
	meaning := "not from your CA: this is another cluster"
	hint := "check the address, and your VPN or proxy; if both are right: " + FetchCA(e)
	if handshake.SystemTrusts {
		meaning = "which this machine trusts but your file does not: the cluster moved to that CA"
		hint = "only if it moved, drop the embedded CA: " + dropCACommand(e)
	}
	const format = "The server's certificate is from %q, %s, or something on the way inspects TLS."
	finding := newError(model.CAMismatch, atCA(e), fmt.Sprintf(format, issuer, meaning), hint)
	return finding.showCAs("yours", handshake.CAs, mostCAsShown)
}

// isNamesake leaves aside the time of creation that k3s and RKE2 put after an @.
func isNamesake(a, b pkix.Name) bool {
	a.CommonName, _, _ = strings.Cut(a.CommonName, "@")
	b.CommonName, _, _ = strings.Cut(b.CommonName, "@")
	return a.String() == b.String()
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
	names := slices.Clone(leaf.DNSNames)
	for _, address := range leaf.IPAddresses {
		names = append(names, address.String())
	}
	const format = "The server's certificate is from a CA that you trust, but is not valid for %q."
	message := fmt.Sprintf(format, e.Live.Handshake.Name)
	at := inCluster(e, "tls-server-name", "server")
	usable := slices.IndexFunc(names, func(name string) bool { return !strings.HasPrefix(name, "*") })
	if usable < 0 {
		return newError(model.NameMismatch, at, message, "have the server's certificate issued again, with that name")
	}
	hint := configCommand(e, "set-cluster", "--tls-server-name="+names[usable], "--", e.Target.Context.Cluster)
	return newError(model.NameMismatch, at, message, hint).show("valid for", strings.Join(names, ", "))
}

// certainDistrust is a CA that could vouch for no server.
func certainDistrust(e *evidence.Context) *Finding {
	yours := certs.Parse(e.CA)
	if len(yours) == 0 {
		return nil
	}
	last := slices.MaxFunc(yours, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
	if e.Clock.Now.Before(last.NotAfter) {
		return nil
	}
	return newError(model.CAExpired, atCA(e), fmt.Sprintf("Your CA expired on %s.", date(last.NotAfter)), FetchCA(e))
}

func insecureWarning(e *evidence.Context) *Finding {
	if !e.Insecure {
		return nil
	}
	const message = "The server's certificate is not checked, so anyone on the way can pose as it."
	return newWarning(model.InsecureTLS, inCluster(e, "insecure-skip-tls-verify"), message, FetchCA(e))
}

func issuerName(certificate *x509.Certificate) string {
	return cmp.Or(certificate.Issuer.CommonName, certificate.Issuer.String())
}
