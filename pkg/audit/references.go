package audit

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/kubectl-belay/belay/pkg/internal/namedfile"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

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
		_, err := namedfile.Read(r.path)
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

const longestPath = 200
