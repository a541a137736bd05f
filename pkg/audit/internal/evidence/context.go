package evidence

import (
	"crypto/x509"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-belay/belay/pkg/internal/tlsfault"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// Context is what is known of one context.
type Context struct {
	Source *Source
	Name   string
	// Target is nil for a context that has no name, or whose cluster no file defines. Nothing
	// below it is then set.
	Target *kubeconfig.Target
	// URL is nil where the server is not one.
	URL *url.URL
	// Files holds those that the entries name, by path.
	Files map[string]File
	// ConfigErr is why client-go refuses the context. Nothing below it is then set.
	ConfigErr error

	CA         []byte
	Insecure   bool
	Credential Credential
	Clock      tlsfault.Clock
	Live       Live
}

// File is one that a kubeconfig names.
type File struct {
	Content []byte
	Err     error
	// InHome is the file that a shell would have found for a path with ~ or $HOME, if any.
	InHome string
}

// HomeInPath matches up to the end of a ~ or $HOME, which kubectl does not expand.
var HomeInPath = regexp.MustCompile(`^.*?[/\\](~|\$HOME|\$\{HOME\}|%USERPROFILE%)[/\\]`)

// Content gives the embedded data, or else that of the named file.
func (c *Context) Content(embedded []byte, path string) []byte {
	if len(embedded) > 0 {
		return embedded
	}
	return c.Files[path].Content
}

// WantsTLS is true where the server refused plain HTTP.
func (c *Context) WantsTLS() bool {
	return c.Live.Outcome == Replied && c.Live.Reply.Code == http.StatusBadRequest && c.URL.Scheme == "http"
}

// Credential is what kubectl would present, with what a plugin gave.
type Credential struct {
	CertPEM, KeyPEM []byte
	// Certificate is nil unless the two above make a pair.
	Certificate *x509.Certificate
	Token       string
	HasPassword bool
	// Impersonates means that the server's answer is about another user.
	Impersonates bool

	Provider *clientcmdapi.AuthProviderConfig
	Exec     *clientcmdapi.ExecConfig
	// UsesExec is false where client-go skips the plugin, because it has another credential.
	UsesExec      bool
	ExecInstalled bool
}

// IsEmpty leaves aside a plugin that has not run.
func (c Credential) IsEmpty() bool { return c.Certificate == nil && c.Token == "" && !c.HasPassword }

// Redact is for a server's words, which could repeat what it was sent.
func (c Credential) Redact(text string) string {
	token := strings.TrimSpace(c.Token)
	// A token of a few letters is no secret, and would be found in any name.
	if len(token) <= 5 {
		return text
	}
	return strings.ReplaceAll(text, token, "***")
}
