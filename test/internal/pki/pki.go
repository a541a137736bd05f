// Package pki makes certificates for the tests. It panics where crypto/rand would have to fail.
package pki

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"slices"
	"time"
)

// Pair is a certificate and its key.
type Pair struct {
	Certificate     *x509.Certificate
	CertPEM, KeyPEM []byte
	key             *ecdsa.PrivateKey
}

// Request describes a certificate. Without dates, it is valid from an hour ago for a year.
type Request struct {
	Name   string
	Groups []string
	// Hosts are names and addresses.
	Hosts               []string
	NotBefore, NotAfter time.Time
	IsCA                bool
	// ServerOnly leaves out the usage that a client needs.
	ServerOnly bool
}

// NewCA gives a self-signed authority with a new key.
func NewCA(name string) Pair { return Pair{}.Issue(Request{Name: name, IsCA: true}) }

// Issue signs a certificate for a new key. The zero Pair makes it self-signed.
func (ca Pair) Issue(request Request) Pair {
	return ca.certify(must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), request)
}

// Renew gives another self-signed certificate for the authority's own key.
func (ca Pair) Renew(request Request) Pair { return Pair{}.certify(ca.key, request) }

// CrossSign gives a certificate for another authority's key.
func (ca Pair) CrossSign(other Pair, request Request) Pair { return ca.certify(other.key, request) }

// Followed gives the pair with more certificates after its own, as in a chain or a bundle.
func (ca Pair) Followed(by ...Pair) Pair {
	for _, next := range by {
		ca.CertPEM = slices.Concat(ca.CertPEM, next.CertPEM)
	}
	return ca
}

// Pin is kubeadm's, worked out apart from the product's code.
func (ca Pair) Pin() string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256(must(x509.MarshalPKIXPublicKey(ca.Certificate.PublicKey))))
}

// PKCS8 gives the key in the other form that kubectl takes.
func (ca Pair) PKCS8() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(ca.key))})
}

func (ca Pair) certify(key *ecdsa.PrivateKey, request Request) Pair {
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: request.Name, Organization: request.Groups},
		NotBefore:             cmp.Or(request.NotBefore, time.Now().Add(-time.Hour)),
		NotAfter:              cmp.Or(request.NotAfter, time.Now().AddDate(1, 0, 0)),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		BasicConstraintsValid: true,
		IsCA:                  request.IsCA,
	}
	if request.IsCA {
		template.KeyUsage |= x509.KeyUsageCertSign
	} else {
		template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	}
	if request.ServerOnly {
		template.ExtKeyUsage = template.ExtKeyUsage[:1]
	}
	for _, host := range request.Hosts {
		if address := net.ParseIP(host); address != nil {
			template.IPAddresses = append(template.IPAddresses, address)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	der := must(x509.CreateCertificate(rand.Reader, template, cmp.Or(ca.Certificate, template), key.Public(), cmp.Or(ca.key, key)))
	return Pair{
		Certificate: must(x509.ParseCertificate(der)),
		CertPEM:     pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
		KeyPEM:      pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: must(x509.MarshalECPrivateKey(key))}),
		key:         key,
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
