package certs

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"regexp"
	"strings"

	"github.com/kubectl-belay/belay/pkg/internal/charset"
)

var (
	looseBlock = regexp.MustCompile(`-----BEGIN ([A-Z ]+)-----([^-]+)-----END [A-Z ]+-----`)
	// lineBreaks are real ones, and those that JSON or a shell spelt out.
	lineBreaks = regexp.MustCompile(`\\[rn]|\\|\s`)
)

// IsPEM says whether a Go TLS client would find a block in data.
func IsPEM(data []byte) bool {
	block, _ := pem.Decode(data)
	return block != nil
}

// Recover gives the PEM that data was before a shell, an editor or a template got at it, and
// says what happened to it. It gives nil where nothing whole is left.
func Recover(data []byte) (recovered []byte, damage string) {
	if certificate, err := x509.ParseCertificate(data); err == nil {
		return Encode(certificate), "it is DER, not PEM"
	}
	damage = "its line breaks or indentation were changed"
	switch {
	case bytes.HasPrefix(data, []byte("\xef\xbb\xbf")):
		damage = "it starts with a byte order mark"
	case bytes.Contains(data, []byte("B\x00E\x00G\x00I\x00N")):
		data = []byte(charset.FromUTF16(string(data)))
		damage = "it is in UTF-16"
	}
	recovered = rewrap(data)
	if recovered != nil {
		return recovered, damage
	}
	if decoded, ok := DecodeLoosely(string(data)); ok && len(decoded) > 0 {
		recovered, _ = Recover(decoded)
		if recovered != nil {
			return recovered, "it was base64-encoded twice"
		}
	}
	return nil, ""
}

// rewrap gives nil unless every block is whole: half a bundle would be a silent loss.
func rewrap(data []byte) []byte {
	var rewrapped []byte
	matches := looseBlock.FindAllSubmatch(data, -1)
	for _, match := range matches {
		der, ok := DecodeLoosely(string(match[2]))
		if !ok {
			return nil
		}
		rewrapped = append(rewrapped, pem.EncodeToMemory(&pem.Block{Type: string(match[1]), Bytes: der})...)
	}
	if len(matches) != bytes.Count(data, []byte("-----BEGIN")) {
		return nil
	}
	return rewrapped
}

// DecodeLoosely reads base64 that was wrapped, lost its padding, is in the URL alphabet, or ends
// in the % with which zsh marks a missing line break.
func DecodeLoosely(text string) ([]byte, bool) {
	text = strings.NewReplacer("-", "+", "_", "/").Replace(lineBreaks.ReplaceAllString(text, ""))
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "=%"))
	return decoded, err == nil
}

// Encode gives a certificate as PEM.
func Encode(certificate *x509.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})
}
