// Package hostkeys judges a host key by ssh_config and known_hosts, as ssh does.
//
// x/crypto's knownhosts, and the libraries over it, fail a whole load on one bad line or missing
// file, and pass a revoked key inside a certificate. So only its line parser is used here.
package hostkeys

import (
	"bytes"
	"os"
	"slices"

	"golang.org/x/crypto/ssh"
)

// verdict is what the files say of a key.
type verdict int

const (
	unknown verdict = iota
	trusted
	changed
	revoked
	// uncertified is a certificate that does not verify, where only a certificate will do.
	uncertified
)

const (
	markerNone      = ""
	markerAuthority = "cert-authority"
	markerRevoked   = "revoked"
)

// entry is a line of a known_hosts file.
type entry struct {
	file   string
	number int
	marker string
	key    ssh.PublicKey
}

// entries are those for one host.
type entries []entry

// load reads the entries for name, which is HOST or [HOST]:PORT. Like ssh, it passes over
// files and lines that it cannot read.
func load(name string, files []string) entries {
	var known entries
	for _, file := range files {
		content, _ := os.ReadFile(file)
		known = append(known, parse(name, file, content)...)
	}
	return known
}

// parse is load for the content of one source.
func parse(name, source string, content []byte) entries {
	var known entries
	for index, line := range bytes.Split(content, []byte("\n")) {
		marker, patterns, key, _, _, err := ssh.ParseKnownHosts(line)
		if err == nil && matches(patterns, name) {
			known = append(known, entry{file: source, number: index + 1, marker: marker, key: key})
		}
	}
	return known
}

// judge gives the verdict on a key, and the entry behind it. A certificate that does not verify
// counts as the key inside it, if the policy permits that kind of key.
func (known entries) judge(p policy, key ssh.PublicKey) (verdict, entry) {
	if line, found := known.find(markerRevoked, plain(key)); found {
		return revoked, line
	}
	if certificate, isCertificate := key.(*ssh.Certificate); isCertificate {
		if line, found := known.find(markerRevoked, certificate.SignatureKey); found {
			return revoked, line
		}
		line, found := known.find(markerAuthority, certificate.SignatureKey)
		if found && p.accepts(certificate) {
			return trusted, line
		}
		if !p.permitsPlain(certificate.Key) {
			return uncertified, entry{}
		}
	}
	if line, found := known.find(markerNone, plain(key)); found {
		return trusted, line
	}
	for _, line := range known {
		if line.marker == markerNone {
			return changed, line
		}
	}
	return unknown, entry{}
}

func (known entries) find(marker string, key ssh.PublicKey) (entry, bool) {
	for _, line := range known {
		listed := line.key
		if marker == markerRevoked {
			listed = plain(listed)
		}
		if line.marker == marker && same(listed, key) {
			return line, true
		}
	}
	return entry{}, false
}

// policy is what ssh_config asks of a host's key.
type policy struct {
	// principal is the name that a certificate must hold.
	principal string
	// These are HostKeyAlgorithms and CASignatureAlgorithms. An empty list permits any.
	keyAlgorithms, authorityAlgorithms []string
}

func (p policy) permitsPlain(key ssh.PublicKey) bool {
	return len(p.keyAlgorithms) == 0 || slices.ContainsFunc(p.keyAlgorithms, func(algorithm string) bool {
		return !isCertified(algorithm) && keyType(algorithm) == key.Type()
	})
}

func (p policy) accepts(certificate *ssh.Certificate) bool {
	// x/crypto compares principals literally, and ssh as patterns.
	principals := certificate.ValidPrincipals
	index := slices.IndexFunc(principals, func(pattern string) bool { return wildcard(pattern, p.principal) })
	if index < 0 || certificate.CertType != ssh.HostCert {
		return false
	}
	if len(p.authorityAlgorithms) > 0 && !slices.Contains(p.authorityAlgorithms, certificate.Signature.Format) {
		return false
	}
	return new(ssh.CertChecker).CheckCert(principals[index], certificate) == nil
}
