package audit

import (
	"cmp"
	"encoding/base64"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/kubectl-belay/belay/pkg/audit/internal/probe"
	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// readEntries finds what stops kubectl before it connects.
func (c *check) readEntries() *Finding {
	server, err := c.target.Server()
	if placeholder.MatchString(c.target.Cluster.Server) {
		err = errors.New("the server is a template's placeholder that was never filled in")
	}
	if err != nil {
		return newFinding(FileInvalid, c.target.Locate(kubeconfig.KindCluster, "server"), "kubectl cannot use it: %v.", err).
			hint("write it as server: https://HOST:6443")
	}
	c.result.Server = server.String()
	if finding := c.checkReferences(server.Scheme == "https"); finding != nil {
		return finding
	}
	config, err := c.target.RESTConfig()
	if err == nil {
		err = rest.LoadTLSFiles(config)
	}
	if err != nil {
		c.starved = isStarvation(err)
		return newFinding(FileInvalid, c.blamedEntry(err.Error()), "kubectl refuses this context: %s.",
			strings.TrimSuffix(strings.TrimPrefix(err.Error(), "invalid configuration: "), ".")).
			hint("mend that entry, as the message says")
	}
	c.server = probe.Server{URL: server, Config: config}
	switch {
	case len(config.CAData) > 0 && config.Insecure:
		return newFinding(FileInvalid, c.target.Locate(kubeconfig.KindCluster, "insecure-skip-tls-verify"),
			"kubectl refuses a cluster that has both a CA and insecure-skip-tls-verify.").hint("remove insecure-skip-tls-verify")
	case len(config.CAData) > 0 && len(certs.Parse(config.CAData)) == 0:
		return newFinding(CAInvalid, c.caPosition(), "The CA holds no certificate: %s.", describeDamage(config.CAData)).hint("%s", c.fetchAgain())
	}
	return c.readCredential()
}

// blamedEntry goes by the words of client-go's validation, which has no types.
func (c *check) blamedEntry(message string) kubeconfig.Position {
	for _, field := range []string{"certificate-authority", "proxy-url"} {
		if strings.Contains(message, field) {
			return c.target.Locate(kubeconfig.KindCluster, field)
		}
	}
	return cmp.Or(c.target.Locate(kubeconfig.KindUser), c.target.Locate(kubeconfig.KindContext))
}

func (c *check) caPosition() kubeconfig.Position {
	return c.target.Locate(kubeconfig.KindCluster, "certificate-authority-data", "certificate-authority")
}

// reference is a field that names a file.
type reference struct {
	kind        kubeconfig.Kind
	field, path string
	code        Code
}

// references lists the files that kubectl must be able to read, once its flags are applied.
func (c *check) references(overTLS bool) []reference {
	flags := c.options.Overrides
	var references []reference
	if flags.ClusterInfo.CertificateAuthority == "" && !flags.ClusterInfo.InsecureSkipTLSVerify {
		references = append(references, reference{kubeconfig.KindCluster, "certificate-authority", c.target.Cluster.CertificateAuthority, CAMissing})
	}
	user := c.target.User
	if user == nil {
		return references
	}
	if flags.AuthInfo.ClientCertificate == "" {
		references = append(references, reference{kubeconfig.KindUser, "client-certificate", user.ClientCertificate, CredentialMissing})
	}
	if flags.AuthInfo.ClientKey == "" && (user.ClientCertificate != "" || len(user.ClientCertificateData) > 0) {
		references = append(references, reference{kubeconfig.KindUser, "client-key", user.ClientKey, CredentialMissing})
	}
	if flags.AuthInfo.Token == "" && user.Token == "" && overTLS {
		references = append(references, reference{kubeconfig.KindUser, "tokenFile", user.TokenFile, CredentialMissing})
	}
	return references
}

// checkReferences goes before client-go, which would wait for ever on a pipe, and would quote a key
// that was pasted in a path's place.
func (c *check) checkReferences(overTLS bool) *Finding {
	for _, r := range c.references(overTLS) {
		if r.path == "" {
			continue
		}
		_, err := readReferenced(r.path)
		if err == nil {
			continue
		}
		c.starved = isStarvation(err)
		at, hint := c.target.Locate(r.kind, r.field), "correct the path, or restore the file"
		if pathError, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathError.Err
		}
		if c.pastedPEM(r) != nil {
			return newFinding(r.code, at, "%s holds the content itself, where kubectl expects a path.", r.field).hint("rename it to %s-data", r.field)
		}
		if homeInPath.MatchString(r.path) {
			hint = "write the path in full: kubectl expands neither ~ nor $HOME"
		}
		// The path stays out of the message where it could be the secret itself.
		if r.field == "tokenFile" || len(r.path) > longestPath || r.field == "client-key" && filepath.Ext(r.path) == "" {
			r.path = "a file"
		}
		return newFinding(r.code, at, "%s names %s, which cannot be read: %v.", r.field, r.path, err).hint("%s", hint)
	}
	return nil
}

const (
	longestPath       = 200
	maxReferencedSize = 16 << 20
)

func readReferenced(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	case info.Size() > maxReferencedSize:
		return nil, errors.New("it is far too large")
	}
	return os.ReadFile(path)
}

// describeDamage guesses what happened to data that should be PEM.
func describeDamage(data []byte) string {
	if encoded := base64.StdEncoding.EncodeToString(data); encoded == "DATA+OMITTED" || encoded == "REDACTED" {
		return "it is the placeholder that `kubectl config view` prints without --raw"
	}
	if certs.IsPEM(data) {
		return "it is PEM, but of another kind, or damaged inside"
	}
	if recovered, damage := certs.Recover(data); recovered != nil {
		return damage
	}
	return "it is not PEM, or was cut short"
}
