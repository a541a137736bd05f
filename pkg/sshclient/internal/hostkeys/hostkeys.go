// Package hostkeys judges a host key by known_hosts files, as ssh does.
//
// x/crypto's knownhosts, and the libraries over it, fail a whole load on one bad line or missing
// file, and pass a revoked key inside a certificate. So only its line parser is used here.
package hostkeys

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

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
// missing files and lines that it cannot read.
func Load(name string, files []string) (Known, error) {
	var known Known
	for _, file := range files {
		content, err := os.ReadFile(file)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		for index, line := range bytes.Split(content, []byte("\n")) {
			marker, patterns, key, _, _, err := ssh.ParseKnownHosts(line)
			if err == nil && matches(patterns, name) {
				known = append(known, Entry{File: file, Line: index + 1, marker: marker, key: key})
			}
		}
	}
	return known, nil
}

// Judge gives the verdict on a key, and the entry behind it. A certificate must name principal.
func (k Known) Judge(principal string, key ssh.PublicKey) (Verdict, Entry) {
	if entry, found := k.find(markerRevoked, Plain(key)); found {
		return Revoked, entry
	}
	if certificate, isCertificate := key.(*ssh.Certificate); isCertificate {
		if entry, found := k.find(markerRevoked, certificate.SignatureKey); found {
			return Revoked, entry
		}
		entry, found := k.find(markerAuthority, certificate.SignatureKey)
		if found && certificate.CertType == ssh.HostCert && new(ssh.CertChecker).CheckCert(principal, certificate) == nil {
			return Trusted, entry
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

func (k Known) find(marker string, key ssh.PublicKey) (Entry, bool) {
	for _, entry := range k {
		if entry.marker == marker && bytes.Equal(entry.key.Marshal(), key.Marshal()) {
			return entry, true
		}
	}
	return Entry{}, false
}

// Prefer puts first the algorithms whose keys can be verified. Otherwise a host with several
// keys could present one that is not in the files, and look changed.
func (k Known) Prefer(algorithms []string) []string {
	rank := func(algorithm string) int {
		switch {
		case slices.ContainsFunc(k, func(e Entry) bool { return e.verifies(algorithm) }):
			return 0
		case !isCertificate(algorithm):
			return 1
		}
		return 2
	}
	return slices.SortedStableFunc(slices.Values(algorithms), func(a, b string) int { return rank(a) - rank(b) })
}

func (e Entry) verifies(algorithm string) bool {
	if algorithm == ssh.KeyAlgoRSASHA256 || algorithm == ssh.KeyAlgoRSASHA512 {
		algorithm = ssh.KeyAlgoRSA
	}
	if e.marker == markerAuthority {
		return isCertificate(algorithm)
	}
	return e.marker == "" && e.key.Type() == algorithm
}

func isCertificate(algorithm string) bool { return wildcard("*-cert-v01@openssh.com", algorithm) }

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
