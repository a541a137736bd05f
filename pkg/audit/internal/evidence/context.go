package evidence

import (
	"crypto/x509"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-belay/belay/pkg/internal/probe"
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

// Outcome is where the talk with a server ended.
type Outcome int

// The outcomes.
const (
	NotAsked Outcome = iota
	// NotReached has Live.Err.
	NotReached
	// Distrusted has Live.Handshake.
	Distrusted
	// PluginsOff and the five after it are a credential plugin that gave nothing to log in with.
	PluginsOff
	PluginDenied
	PluginNeedsTerminal
	PluginNeedsRefresh
	// PluginFailed has Live.Err.
	PluginFailed
	PluginGaveBadPair
	// Alerted is a credential that was refused in TLS's own terms.
	Alerted
	// Replied has Live.Reply.
	Replied
)

// Live is what the server said. The zero value is a server that was not asked.
type Live struct {
	Outcome Outcome
	// Trusted is a server that passed verification.
	Trusted   bool
	Err       error
	Handshake tlsfault.Handshake
	Reply     probe.Reply

	Timeout time.Duration
	// Tunnel completes "through ...", where Tunnelled is set.
	Tunnel    string
	Tunnelled bool
	// Relayed is a proxy or a borrowed tunnel, whose faults cannot be told from the server's.
	Relayed bool
}
