// Package certs identifies certificate authorities by their keys, since their names repeat.
package certs

import (
	"cmp"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"slices"
	"strings"
)

// Pin is kubeadm's name for a CA: "sha256:" and the hash of its public key.
type Pin string

// PinOf hashes the SubjectPublicKeyInfo, so a renewed certificate keeps its pin.
func PinOf(certificate *x509.Certificate) Pin {
	sum := sha256.Sum256(certificate.RawSubjectPublicKeyInfo)
	return Pin("sha256:" + hex.EncodeToString(sum[:]))
}

// Pins gives the pin of each certificate in a PEM bundle.
func Pins(bundle []byte) []Pin {
	var pins []Pin
	for _, certificate := range Parse(bundle) {
		pins = append(pins, PinOf(certificate))
	}
	return pins
}

// Short is enough of the pin to tell two apart by eye.
func (p Pin) Short() string { return string(p[:min(len(p), len("sha256:")+8)]) + "…" }

// Parse reads a PEM bundle as a Go TLS client does: it passes over what it cannot use.
func Parse(bundle []byte) []*x509.Certificate {
	var certificates []*x509.Certificate
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" || len(block.Headers) != 0 {
			continue
		}
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			certificates = append(certificates, certificate)
		}
	}
	return certificates
}

// ParsePin reads a pin as kubeadm prints it.
func ParsePin(text string) (Pin, bool) {
	text = strings.ToLower(text)
	digits, named := strings.CutPrefix(text, "sha256:")
	sum, err := hex.DecodeString(digits)
	return Pin(text), named && err == nil && len(sum) == sha256.Size
}

// Overlap says whether two lists have a pin in common.
func Overlap(some, others []Pin) bool {
	return slices.ContainsFunc(some, func(pin Pin) bool { return slices.Contains(others, pin) })
}

// Name is the common name or, for a CA that has none, the whole subject.
func Name(subject pkix.Name) string { return cmp.Or(subject.CommonName, subject.String()) }

// FirstToEnd gives the certificate that expires first, or nil for an empty list.
func FirstToEnd(certificates []*x509.Certificate) *x509.Certificate {
	if len(certificates) == 0 {
		return nil
	}
	return slices.MinFunc(certificates, byEnd)
}

// LastToEnd gives the certificate that expires last, or nil for an empty list.
func LastToEnd(certificates []*x509.Certificate) *x509.Certificate {
	if len(certificates) == 0 {
		return nil
	}
	return slices.MaxFunc(certificates, byEnd)
}

func byEnd(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }
