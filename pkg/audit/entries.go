package audit

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io/fs"
	"os"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/kubectl-belay/belay/pkg/audit/internal/probe"
	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// freshCopy is the remedy for a file that no longer fits its cluster.
const freshCopy = "fetch a fresh kubeconfig; with kubeadm: ssh CONTROL_PLANE sudo cat /etc/kubernetes/admin.conf"

// readEntries finds what stops kubectl before it connects.
func (c *check) readEntries() *Finding {
	server, err := c.target.Server()
	if err != nil {
		return newFinding(FileInvalid, c.target.Locate(kubeconfig.KindCluster, "server"), "kubectl cannot use it: %v.", err).
			hint("write it as server: https://HOST:6443")
	}
	c.result.Server = server.String()
	if finding := c.checkReferencedFiles(); finding != nil {
		return finding
	}
	config, err := c.target.RESTConfig()
	if err == nil {
		err = rest.LoadTLSFiles(config)
	}
	if err != nil {
		return newFinding(FileInvalid, c.target.Locate(kubeconfig.KindContext), "kubectl refuses this context: %s.",
			strings.TrimSuffix(strings.TrimPrefix(err.Error(), "invalid configuration: "), ".")).
			hint("mend its cluster or its user, as the message says")
	}
	c.server = probe.Server{URL: server, Config: config}
	switch {
	case len(config.CAData) > 0 && config.Insecure:
		return newFinding(FileInvalid, c.target.Locate(kubeconfig.KindCluster, "insecure-skip-tls-verify"),
			"kubectl refuses a cluster that has both a CA and insecure-skip-tls-verify.").hint("remove insecure-skip-tls-verify")
	case len(config.CAData) > 0 && len(certs.Parse(config.CAData)) == 0:
		return newFinding(CAInvalid, c.caPosition(), "The CA holds no certificate: %s.", describeDamage(config.CAData)).hint(freshCopy)
	}
	return c.readCredential()
}

func (c *check) caPosition() kubeconfig.Position {
	return c.target.Locate(kubeconfig.KindCluster, "certificate-authority-data", "certificate-authority")
}

// checkReferencedFiles goes before client-go, which would wait for ever on a pipe.
func (c *check) checkReferencedFiles() *Finding {
	type reference struct {
		kind        kubeconfig.Kind
		field, path string
		code        Code
	}
	overrides := c.options.Overrides
	var references []reference
	if overrides.ClusterInfo.CertificateAuthority == "" && !overrides.ClusterInfo.InsecureSkipTLSVerify {
		references = append(references, reference{kubeconfig.KindCluster, "certificate-authority", c.target.Cluster.CertificateAuthority, CAMissing})
	}
	if user := c.target.User; user != nil && overrides.AuthInfo.ClientCertificate == "" && overrides.AuthInfo.Token == "" {
		references = append(references, reference{kubeconfig.KindUser, "client-certificate", user.ClientCertificate, CredentialMissing})
		if user.ClientCertificate != "" || len(user.ClientCertificateData) > 0 {
			references = append(references, reference{kubeconfig.KindUser, "client-key", user.ClientKey, CredentialMissing})
		}
		if user.Token == "" {
			references = append(references, reference{kubeconfig.KindUser, "tokenFile", user.TokenFile, CredentialMissing})
		}
	}
	for _, r := range references {
		if r.path == "" {
			continue
		}
		info, err := os.Stat(r.path)
		if err == nil && info.Mode().IsRegular() {
			continue
		}
		problem, hint := "is not a regular file", "correct the path, or restore the file"
		if pathError, ok := errors.AsType[*fs.PathError](err); ok {
			problem = "cannot be read: " + pathError.Err.Error()
		}
		if strings.Contains(r.path, string(os.PathSeparator)+"~") {
			hint = "write the path in full: kubectl does not expand ~"
		}
		return newFinding(r.code, c.target.Locate(r.kind, r.field), "%s names %s, which %s.", r.field, r.path, problem).hint("%s", hint)
	}
	return nil
}

// describeDamage guesses what happened to data that should be PEM.
func describeDamage(data []byte) string {
	decoded, err := base64.StdEncoding.DecodeString(string(bytes.TrimSpace(data)))
	switch encoded := base64.StdEncoding.EncodeToString(data); {
	case encoded == "DATA+OMITTED" || encoded == "REDACTED":
		return "it is the placeholder that `kubectl config view` prints without --raw"
	case err == nil && bytes.Contains(decoded, []byte("-----BEGIN")):
		return "it was base64-encoded twice"
	case bytes.HasPrefix(data, []byte("\xef\xbb\xbf")):
		return "it starts with a byte order mark"
	}
	return "it is not PEM, or was cut short"
}

func (c *check) dangling(kind kubeconfig.Kind, name string) *Finding {
	at := c.config.Locate(kubeconfig.KindContext, c.result.Name, string(kind))
	return newFinding(DanglingReference, at, "The context names the %s %q, and no file defines it.", kind, name).
		hint("correct the name; `kubectl config get-%ss` lists those that exist", kind)
}
