// Package hostkeys judges a host key by known_hosts files, as ssh does.
//
// x/crypto's knownhosts, and the libraries over it, fail a whole load on one bad line or missing
// file, and pass a revoked key inside a certificate. So only its line parser is used here.
package hostkeys

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// Verdict is what the files say of a key.
type Verdict int

// The verdicts.
const (
	Unknown Verdict = iota
	Trusted
	Changed
	Revoked
	// Uncertified is a certificate that does not verify, where only a certificate will do.
	Uncertified
)

const (
	markerAuthority = "cert-authority"
	markerRevoked   = "revoked"
)

// Entry is a line of a known_hosts file.
type Entry struct {
	File   string
	Line   int
	marker string
	key    ssh.PublicKey
}

// Known holds the entries for one host.
type Known []Entry

// Load reads the entries for name, which is HOST or [HOST]:PORT. Like ssh, it passes over
// files and lines that it cannot read.
func Load(name string, files []string) Known {
	var known Known
	for _, file := range files {
		content, _ := os.ReadFile(file)
		known = append(known, Parse(name, file, content)...)
	}
	return known
}

// Parse is Load for the content of one source.
func Parse(name, source string, content []byte) Known {
	var known Known
	for index, line := range bytes.Split(content, []byte("\n")) {
		marker, patterns, key, _, _, err := ssh.ParseKnownHosts(line)
		if err == nil && matches(patterns, name) {
			known = append(known, Entry{File: source, Line: index + 1, marker: marker, key: key})
		}
	}
	return known
}

// Policy is what ssh_config asks of a host's key.
type Policy struct {
	// Principal is the name that a certificate must hold.
	Principal string
	// KeyAlgorithms and AuthorityAlgorithms are HostKeyAlgorithms and CASignatureAlgorithms.
	// An empty list permits any.
	KeyAlgorithms, AuthorityAlgorithms []string
}

// Judge gives the verdict on a key, and the entry behind it. A certificate that does not verify
// counts as the key inside it, if the policy permits that kind of key.
func (k Known) Judge(policy Policy, key ssh.PublicKey) (Verdict, Entry) {
	if entry, found := k.find(markerRevoked, Plain(key)); found {
		return Revoked, entry
	}
	if certificate, isCertificate := key.(*ssh.Certificate); isCertificate {
		if entry, found := k.find(markerRevoked, certificate.SignatureKey); found {
			return Revoked, entry
		}
		if entry, found := k.find(markerAuthority, certificate.SignatureKey); found && policy.accepts(certificate) {
			return Trusted, entry
		}
		plainPermitted := func(algorithm string) bool {
			return !isCertified(algorithm) && keyType(algorithm) == certificate.Key.Type()
		}
		if len(policy.KeyAlgorithms) > 0 && !slices.ContainsFunc(policy.KeyAlgorithms, plainPermitted) {
			return Uncertified, Entry{}
		}
	}
	if entry, found := k.find("", Plain(key)); found {
		return Trusted, entry
	}
	if index := slices.IndexFunc(k, func(e Entry) bool { return e.marker == "" }); index >= 0 {
		return Changed, k[index]
	}
	return Unknown, Entry{}
}

func (p Policy) accepts(certificate *ssh.Certificate) bool {
	// x/crypto compares principals literally, and ssh as patterns.
	index := slices.IndexFunc(certificate.ValidPrincipals, func(pattern string) bool { return wildcard(pattern, p.Principal) })
	return index >= 0 && certificate.CertType == ssh.HostCert &&
		(len(p.AuthorityAlgorithms) == 0 || slices.Contains(p.AuthorityAlgorithms, certificate.Signature.Format)) &&
		new(ssh.CertChecker).CheckCert(certificate.ValidPrincipals[index], certificate) == nil
}

func (k Known) find(marker string, key ssh.PublicKey) (Entry, bool) {
	for _, entry := range k {
		listed := entry.key
		if marker == markerRevoked {
			listed = Plain(listed)
		}
		if entry.marker == marker && Same(listed, key) {
			return entry, true
		}
	}
	return Entry{}, false
}

// Prefer puts first the algorithms whose keys can be verified, by ssh's rule. Otherwise a host with
// several keys could present one that is not in the files, and look changed.
func (k Known) Prefer(algorithms []string) []string {
	hasKey := func(algorithm string) bool {
		return slices.ContainsFunc(k, func(e Entry) bool { return e.marker == "" && e.key.Type() == keyType(algorithm) })
	}
	if len(algorithms) == 0 || hasKey(algorithms[0]) {
		return algorithms
	}
	hasAuthority := slices.ContainsFunc(k, func(e Entry) bool { return e.marker == markerAuthority })
	var first, last []string
	for _, algorithm := range algorithms {
		if hasKey(algorithm) || hasAuthority && isCertified(algorithm) {
			first = append(first, algorithm)
		} else {
			last = append(last, algorithm)
		}
	}
	return append(first, last...)
}

const certificateSuffix = "-cert-v01@openssh.com"

func isCertified(algorithm string) bool { return strings.HasSuffix(algorithm, certificateSuffix) }

// keyType gives the type of the plain key that an algorithm signs with.
func keyType(algorithm string) string {
	algorithm = strings.TrimSuffix(algorithm, certificateSuffix)
	if algorithm == ssh.KeyAlgoRSASHA256 || algorithm == ssh.KeyAlgoRSASHA512 {
		return ssh.KeyAlgoRSA
	}
	return algorithm
}

// Same compares two keys.
func Same(a, b ssh.PublicKey) bool { return bytes.Equal(a.Marshal(), b.Marshal()) }

// Plain gives the key inside a certificate, and any other key as it is.
func Plain(key ssh.PublicKey) ssh.PublicKey {
	if certificate, isCertificate := key.(*ssh.Certificate); isCertificate {
		return certificate.Key
	}
	return key
}

// Add appends an entry to file.
func Add(file, name string, key ssh.PublicKey, hashed bool) error {
	if hashed {
		name = knownhosts.HashHostname(name)
	}
	line := name + " " + string(ssh.MarshalAuthorizedKey(Plain(key)))
	if content, _ := os.ReadFile(file); len(content) > 0 && !bytes.HasSuffix(content, []byte("\n")) {
		line = "\n" + line
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	out, err := os.OpenFile(file, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = out.WriteString(line)
	return errors.Join(err, out.Close())
}
