// Package tlsfault names the root cause of a server's failed verification. Go reports the first
// fault that it meets, and checks dates and names before keys, though a wrong CA makes both beside
// the point.
package tlsfault

import (
	"crypto/x509"
	"slices"
	"time"
)

// Handshake is what is known of one that failed verification.
type Handshake struct {
	// Presented is the server's chain, leaf first. It is never empty.
	Presented []*x509.Certificate
	// Published are the CAs that the server claims, in kubeadm's cluster-info.
	Published []*x509.Certificate
	// ClientCAs are the names of those whose clients the server asks for.
	ClientCAs []string
	// AsksForNoCertificate is what no API server does that takes client certificates.
	AsksForNoCertificate bool
	// CAs are the kubeconfig's. With none, the system's roots apply.
	CAs          []*x509.Certificate
	SystemTrusts bool
	// Name is the one that the certificate must have.
	Name  string
	Clock Clock
	// Err is Go's own reason.
	Err error
}

// Kind is a root cause.
type Kind int

// The kinds, in the order in which they hide each other.
const (
	// NoCA is a kubeconfig without one, and a server that the system's roots do not vouch for.
	NoCA Kind = iota + 1
	// WrongCA has not signed the chain.
	WrongCA
	// CAClock and ServerClock are certificates that would be valid by a clock that is right.
	CAClock
	CAExpired
	ServerClock
	ServerExpired
	WrongName
	// NotVouched is any other flaw in a chain of the right CA, such as a usage or a constraint.
	NotVouched
)

// Fault is the root cause, and the certificate that has it.
type Fault struct {
	Kind        Kind
	Certificate *x509.Certificate
}

// Classify is a pure function.
func Classify(h Handshake) Fault {
	leaf := h.Presented[0]
	authority := findAuthority(h.Presented, h.CAs, h.Clock.Now)
	switch {
	// A chain may also hold a cross-signed certificate that has expired, and that no client needs.
	case holdsButForItsName(h) && leaf.VerifyHostname(h.Name) != nil:
		return Fault{WrongName, leaf}
	case len(h.CAs) == 0 && !h.SystemTrusts:
		return Fault{NoCA, leaf}
	case len(h.CAs) > 0 && authority == nil:
		return Fault{WrongCA, leaf}
	case authority != nil && h.Clock.IsAtFault(authority):
		return Fault{CAClock, authority}
	case authority != nil && h.Clock.Now.After(authority.NotAfter):
		return Fault{CAExpired, authority}
	}
	for _, certificate := range h.Presented {
		if h.Clock.IsAtFault(certificate) {
			return Fault{ServerClock, certificate}
		}
		if h.Clock.Now.After(certificate.NotAfter) {
			return Fault{ServerExpired, certificate}
		}
	}
	if leaf.VerifyHostname(h.Name) != nil {
		return Fault{WrongName, leaf}
	}
	return Fault{NotVouched, leaf}
}

func holdsButForItsName(h Handshake) bool {
	if len(h.CAs) == 0 {
		return h.SystemTrusts && IsValidAt(h.Presented[0], h.Clock.Now)
	}
	options := x509.VerifyOptions{Roots: poolOf(h.CAs), Intermediates: poolOf(h.Presented), CurrentTime: h.Clock.Now}
	_, err := h.Presented[0].Verify(options)
	return err == nil
}

func poolOf(certificates []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool
}

// LacksLink is true where the kubeconfig's CA would vouch for the server, if that presented a CA that it publishes.
func LacksLink(h Handshake) bool {
	return findAuthority(slices.Concat(h.Presented, h.Published), h.CAs, h.Clock.Now) != nil
}

// LiveCA gives the CA behind the chain, where the server presents or publishes it, or nil.
func LiveCA(presented, published []*x509.Certificate, now time.Time) *x509.Certificate {
	return findAuthority(presented, slices.Concat(presented[1:], published), now)
}

// findAuthority gives the candidate whose key is behind the chain, and prefers one that is valid now.
func findAuthority(chain, candidates []*x509.Certificate, now time.Time) *x509.Certificate {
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
		vouches := candidate.Equal(chain[0]) || signedAny(candidate, vouched)
		if vouches && (authority == nil || now.After(authority.NotAfter)) {
			authority = candidate
		}
	}
	return authority
}

func signedAny(signer *x509.Certificate, certificates []*x509.Certificate) bool {
	return slices.ContainsFunc(certificates, func(c *x509.Certificate) bool {
		return c.CheckSignatureFrom(signer) == nil
	})
}
