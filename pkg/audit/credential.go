package audit

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// credential is what kubectl would present.
type credential struct {
	certificate *x509.Certificate
	token       string
	hasPassword bool
	// plugin names what would supply the credential, if it were run.
	plugin string
}

var execVersions = []string{"client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"}

// readCredential also takes the plugins out of the configuration, so that nothing can run them.
func (c *check) readCredential() *Finding {
	config := c.server.Config
	plugin, provider := config.ExecProvider, config.AuthProvider
	config.ExecProvider, config.AuthProvider, config.AuthConfigPersister = nil, nil, nil
	c.credential = credential{token: strings.TrimSpace(config.BearerToken), hasPassword: config.Username != ""}

	if len(config.CertData) > 0 {
		chain := certs.Parse(config.CertData)
		keyAt := c.target.Locate(kubeconfig.KindUser, "client-key-data", "client-key")
		if len(chain) == 0 {
			return newFinding(ClientCertInvalid, c.certificatePosition(), "The client certificate is unreadable: %s.", describeDamage(config.CertData)).hint(freshCopy)
		}
		if block, _ := pem.Decode(config.KeyData); block == nil {
			return newFinding(ClientCertInvalid, keyAt, "The client key is unreadable: %s.", describeDamage(config.KeyData)).hint(freshCopy)
		}
		if _, err := tls.X509KeyPair(config.CertData, config.KeyData); err != nil {
			return newFinding(ClientKeyMismatch, keyAt, "The client key is not the one that the client certificate was issued for.").hint(freshCopy)
		}
		c.credential.certificate = chain[0]
	}

	at := c.target.Locate(kubeconfig.KindUser, "exec", "auth-provider")
	switch {
	case provider != nil && provider.Name != "oidc":
		return newFinding(PluginUnusable, at, "kubectl no longer has the auth-provider %q.", provider.Name).
			hint("make a new kubeconfig with your provider's current tool")
	case provider != nil:
		c.credential.plugin = provider.Name
	case plugin != nil && !slices.Contains(execVersions, plugin.APIVersion):
		return newFinding(PluginUnusable, at, "kubectl does not speak the credential plugin version %s.", plugin.APIVersion).
			hint("update %s, and make the kubeconfig again with it", plugin.Command)
	case plugin != nil && c.credential.isEmpty(): // client-go skips the plugin where it has another credential
		if _, err := exec.LookPath(plugin.Command); err != nil {
			return newFinding(PluginUnusable, at, "The credential plugin %q is not installed.", plugin.Command).
				hint("%s", cmp.Or(plugin.InstallHint, "install it, or correct its path"))
		}
		c.credential.plugin = plugin.Command
	}
	return nil
}

func (c *check) certificatePosition() kubeconfig.Position {
	return c.target.Locate(kubeconfig.KindUser, "client-certificate-data", "client-certificate")
}

func (k credential) isEmpty() bool { return k.certificate == nil && k.token == "" && !k.hasPassword }

// redact is for a server's words, which could repeat what it was sent.
func (k credential) redact(text string) string {
	if k.token == "" {
		return text
	}
	return strings.ReplaceAll(text, k.token, "***")
}

// tokenExpiry is zero unless the token is a JWT that has one.
func (k credential) tokenExpiry() time.Time {
	parts := strings.Split(k.token, ".")
	if len(parts) != 3 {
		return time.Time{}
	}
	var claims struct{ Exp int64 }
	payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
	if json.Unmarshal(payload, &claims) != nil || claims.Exp == 0 {
		return time.Time{}
	}
	return time.Unix(claims.Exp, 0).UTC()
}

// expiry is that of the credential that works: the server tries the certificate first.
func (k credential) expiry(now time.Time) time.Time {
	if k.certificate != nil && now.Before(k.certificate.NotAfter) {
		return k.certificate.NotAfter
	}
	return k.tokenExpiry()
}

// expiredCertificate is known without the server.
func (c *check) expiredCertificate() *Finding {
	certificate := c.credential.certificate
	if certificate == nil || time.Now().Before(certificate.NotAfter) {
		return nil
	}
	return newFinding(ClientCertExpired, c.certificatePosition(), "The client certificate of %q expired on %s.", certificate.Subject.CommonName, date(certificate.NotAfter)).
		hint("have a new one issued; with kubeadm, run `kubeadm certs renew admin.conf` on the control plane and copy that file")
}

// explainRejection tells apart the causes to which the server gives the same 401.
func (c *check) explainRejection() *Finding {
	k, now := c.credential, time.Now()
	if expired := c.expiredCertificate(); expired != nil {
		if !c.server.Config.Insecure {
			expired.Message += " Your CA is fine."
		}
		return expired
	}
	tokenAt := c.target.Locate(kubeconfig.KindUser, "token", "tokenFile")
	switch {
	case k.certificate != nil && now.Before(k.certificate.NotBefore):
		return notYetValid("The client certificate", k.certificate, c.certificatePosition())
	case k.certificate != nil:
		return newFinding(ClientCertRejected, c.certificatePosition(),
			"The server rejects your client certificate, which has not expired: it was probably issued by an earlier CA.").
			show("yours", "%q, issued by %q on %s", k.certificate.Subject.CommonName, k.certificate.Issuer.CommonName, date(k.certificate.NotBefore)).
			hint(freshCopy)
	case !k.tokenExpiry().IsZero() && now.After(k.tokenExpiry()):
		return newFinding(TokenExpired, tokenAt, "The token expired on %s.", date(k.tokenExpiry())).hint("log in again, or have a new token issued")
	case k.token != "":
		return newFinding(TokenRejected, tokenAt, "The server rejects the token: it was revoked, or is another cluster's.").hint("log in again, or have a new token issued")
	case c.target.User == nil && c.target.Context.AuthInfo != "":
		return c.dangling(kubeconfig.KindUser, c.target.Context.AuthInfo)
	case k.hasPassword:
		return newFinding(CredentialMissing, c.target.Locate(kubeconfig.KindUser, "username"), "The server does not take this user name and password.").hint(freshCopy)
	}
	return newFinding(CredentialMissing, cmp.Or(c.target.Locate(kubeconfig.KindUser), c.target.Locate(kubeconfig.KindContext)),
		"The context has no credential, and the server needs one.").hint(freshCopy)
}

// harmlessFault is one that the server let pass, because another credential worked or it needs none.
func (c *check) harmlessFault() *Finding {
	if expired := c.expiredCertificate(); expired != nil {
		return expired.asWarning()
	}
	if c.target.User == nil && c.target.Context.AuthInfo != "" {
		return c.dangling(kubeconfig.KindUser, c.target.Context.AuthInfo).asWarning()
	}
	return nil
}
