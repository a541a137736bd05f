package audit

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"regexp"
	"strings"
	"time"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"

	"github.com/kubectl-belay/belay/pkg/audit/internal/identity"
	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/internal/namedfile"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// credential is what kubectl would present.
type credential struct {
	certificate *x509.Certificate
	token       string
	hasPassword bool
	// exec or provider would supply the credential. They are kept from client-go, so that it cannot run them.
	exec     *clientcmdapi.ExecConfig
	provider *clientcmdapi.AuthProviderConfig
}

// placeholder is what a template, a manual or `kubectl config view` leaves in a value's place.
var placeholder = regexp.MustCompile(`^(REDACTED|<.*>|\$[A-Z_]+)$|\$[{(]|\{\{`)

func (c *check) readCredential() *Finding {
	config := c.server.Config
	c.credential = credential{token: config.BearerToken, hasPassword: config.Username != "", exec: config.ExecProvider, provider: config.AuthProvider}
	config.ExecProvider, config.AuthProvider, config.AuthConfigPersister = nil, nil, nil
	// client-go prefers the file to the field, and trims only what it reads from the file.
	if content, err := namedfile.Read(config.BearerTokenFile); err == nil && len(bytes.TrimSpace(content)) > 0 {
		c.credential.token = string(bytes.TrimSpace(content))
	}
	config.BearerToken, config.BearerTokenFile = c.credential.token, ""
	if strings.ContainsFunc(c.credential.token, func(char rune) bool { return char < ' ' && char != '\t' || char == 0x7f }) {
		return newFinding(FileInvalid, c.tokenPosition(), "kubectl cannot send the token: it holds a line break or a control character.").
			hint("write the token on one line, with nothing after it")
	}
	if len(config.CertData) > 0 {
		if finding := c.readKeyPair(); finding != nil {
			return finding
		}
	}
	return c.readPlugin()
}

func (c *check) readKeyPair() *Finding {
	config := c.server.Config
	chain := certs.Parse(config.CertData)
	invalid := func(code Code, format string, args ...any) *Finding {
		at := c.target.Locate(kubeconfig.KindUser, "client-key-data", "client-key")
		if len(chain) == 0 {
			at = c.certificatePosition()
		}
		return newFinding(code, at, format, args...).hint("%s", c.fetchAgain())
	}
	switch {
	case len(chain) == 0 && len(certs.Parse(config.KeyData)) > 0:
		return invalid(ClientCertInvalid, "The client certificate and its key have changed places.")
	case len(chain) == 0:
		return invalid(ClientCertInvalid, "The client certificate is unreadable: %s.", describeDamage(config.CertData))
	case bytes.Contains(config.KeyData, []byte("ENCRYPTED")):
		return invalid(ClientCertInvalid, "The client key has a passphrase, and kubectl cannot ask for one.").hint("decrypt it: openssl pkey -in KEY -out NEW_KEY")
	}
	if _, err := tls.X509KeyPair(config.CertData, config.KeyData); err == nil {
		c.credential.certificate = chain[0]
		return nil
	}
	if _, err := keyutil.ParsePrivateKeyPEM(config.KeyData); err != nil {
		return invalid(ClientCertInvalid, "The client key is unreadable: %s.", describeDamage(config.KeyData))
	}
	return invalid(ClientKeyMismatch, "The client key is not the one that the client certificate was issued for.").
		show("certificate", "%s", describeCertificate(chain[0]))
}

func describeCertificate(certificate *x509.Certificate) string {
	return fmt.Sprintf("%q, issued by %q on %s", certificate.Subject.CommonName, issuerName(certificate), date(certificate.NotBefore))
}

func (c *check) tokenPosition() kubeconfig.Position {
	return c.target.Locate(kubeconfig.KindUser, "tokenFile", "token", "exec", "auth-provider")
}

func (c *check) certificatePosition() kubeconfig.Position {
	return c.target.Locate(kubeconfig.KindUser, "client-certificate-data", "client-certificate", "exec")
}

func (k credential) isEmpty() bool { return k.certificate == nil && k.token == "" && !k.hasPassword }

// redact is for a server's words, which could repeat what it was sent.
func (k credential) redact(text string) string {
	// A token of a few letters is no secret, and would be found in any name.
	if token := strings.TrimSpace(k.token); len(token) > 5 {
		return strings.ReplaceAll(text, token, "***")
	}
	return text
}

func (k credential) tokenExpiry() time.Time { return identity.TokenExpiry(k.token) }

// expiry is that of the credential that works: the server tries the certificate first.
func (k credential) expiry(now time.Time) time.Time {
	if k.certificate != nil && now.Before(k.certificate.NotAfter) {
		return k.certificate.NotAfter
	}
	return k.tokenExpiry()
}
