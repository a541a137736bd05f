package diagnose

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"k8s.io/client-go/util/keyutil"

	"github.com/kubectl-belay/belay/pkg/audit/internal/evidence"
	"github.com/kubectl-belay/belay/pkg/audit/internal/mend"
	"github.com/kubectl-belay/belay/pkg/audit/internal/model"
	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// localFault is what stops kubectl before it connects. Each rule relies on those before it.
func localFault(e *evidence.Context) *Finding {
	for _, rule := range []func(*evidence.Context) *Finding{
		serverURLFault, namedFileFault, configFault, caFault, tokenFault, keyPairFault, pluginFault,
	} {
		finding := rule(e)
		if finding != nil {
			return finding
		}
	}
	return nil
}

func serverURLFault(e *evidence.Context) *Finding {
	_, err := e.Target.Server()
	if mend.Placeholder.MatchString(e.Target.Cluster.Server) {
		err = errors.New("the server is a template's placeholder that was never filled in")
	}
	if err == nil {
		return nil
	}
	message := fmt.Sprintf("kubectl cannot use it: %v.", err)
	return newError(model.FileInvalid, atServer(e), message, "write it as server: https://HOST:6443")
}

// reference is a field that names a file.
type reference struct {
	kind        kubeconfig.Kind
	field, path string
}

// neededFiles lists those that kubectl must be able to read, once its flags are applied.
func neededFiles(e *evidence.Context) []reference {
	flags := e.Source.Flags
	var needed []reference
	if flags.ClusterInfo.CertificateAuthority == "" && !flags.ClusterInfo.InsecureSkipTLSVerify {
		path := e.Target.Cluster.CertificateAuthority
		needed = append(needed, reference{kubeconfig.KindCluster, "certificate-authority", path})
	}
	user := e.Target.User
	if user == nil {
		return needed
	}
	if flags.AuthInfo.ClientCertificate == "" {
		needed = append(needed, reference{kubeconfig.KindUser, "client-certificate", user.ClientCertificate})
	}
	hasCertificate := user.ClientCertificate != "" || len(user.ClientCertificateData) > 0
	if flags.AuthInfo.ClientKey == "" && hasCertificate {
		needed = append(needed, reference{kubeconfig.KindUser, "client-key", user.ClientKey})
	}
	if flags.AuthInfo.Token == "" && user.Token == "" && e.URL.Scheme == "https" {
		needed = append(needed, reference{kubeconfig.KindUser, "tokenFile", user.TokenFile})
	}
	return needed
}

// namedFileFault goes before client-go's own error, which would quote a key that was pasted in a path's place.
func namedFileFault(e *evidence.Context) *Finding {
	for _, r := range neededFiles(e) {
		if e.Files[r.path].Err != nil {
			return unreadableFile(e, r)
		}
	}
	return nil
}

const longestPath = 200

func unreadableFile(e *evidence.Context, r reference) *Finding {
	at := e.Target.Locate(r.kind, r.field)
	code := model.CredentialMissing
	if r.kind == kubeconfig.KindCluster {
		code = model.CAMissing
	}
	if mend.PastedPEM(e.Target, r.kind, r.field) != nil {
		message := r.field + " holds the content itself, where kubectl expects a path."
		return newError(code, at, message, "rename it to "+r.field+"-data")
	}
	hint := "correct the path, or restore the file"
	if evidence.HomeInPath.MatchString(r.path) {
		hint = "write the path in full: kubectl expands neither ~ nor $HOME"
	}
	// The path stays out of the message where it could be the secret itself.
	shown := r.path
	if r.field == "tokenFile" || len(r.path) > longestPath || r.field == "client-key" && filepath.Ext(r.path) == "" {
		shown = "a file"
	}
	message := fmt.Sprintf("%s names %s, which cannot be read: %v.", r.field, shown, withoutPath(e.Files[r.path].Err))
	return newError(code, at, message, hint)
}

// configFault goes by the words of client-go's validation, which has no types.
func configFault(e *evidence.Context) *Finding {
	if e.ConfigErr == nil {
		return nil
	}
	reason := strings.TrimPrefix(e.ConfigErr.Error(), "invalid configuration: ")
	at := atUserOrContext(e)
	switch {
	case strings.Contains(reason, "certificate-authority"):
		at = inCluster(e, "certificate-authority")
	case strings.Contains(reason, "proxy-url"):
		at = inCluster(e, "proxy-url")
	}
	message := fmt.Sprintf("kubectl refuses this context: %s.", strings.TrimSuffix(reason, "."))
	return newError(model.FileInvalid, at, message, "mend that entry, as the message says")
}

func caFault(e *evidence.Context) *Finding {
	switch {
	case len(e.CA) == 0:
		return nil
	case e.Insecure:
		const field = "insecure-skip-tls-verify"
		message := "kubectl refuses a cluster that has both a CA and " + field + "."
		return newError(model.FileInvalid, inCluster(e, field), message, "remove "+field)
	case len(certs.Parse(e.CA)) == 0:
		message := fmt.Sprintf("The CA holds no certificate: %s.", describeDamage(e.CA))
		return newError(model.CAInvalid, atCA(e), message, FetchCA(e))
	}
	return nil
}

func tokenFault(e *evidence.Context) *Finding {
	isControl := func(char rune) bool { return char < ' ' && char != '\t' || char == 0x7f }
	// What a plugin gave is judged by the server's answer.
	if fromPlugin(e) || !strings.ContainsFunc(e.Credential.Token, isControl) {
		return nil
	}
	const message = "kubectl cannot send the token: it holds a line break or a control character."
	return newError(model.FileInvalid, atToken(e), message, "write the token on one line, with nothing after it")
}

func keyPairFault(e *evidence.Context) *Finding {
	if fromPlugin(e) || len(e.Credential.CertPEM) == 0 || e.Credential.Certificate != nil {
		return nil
	}
	return brokenPair(e)
}

func fromPlugin(e *evidence.Context) bool { return e.Credential.UsesExec && e.Live.Trusted }

func brokenPair(e *evidence.Context) *Finding {
	certPEM, keyPEM := e.Credential.CertPEM, e.Credential.KeyPEM
	chain := certs.Parse(certPEM)
	atKey := inUser(e, "client-key-data", "client-key")
	_, keyErr := keyutil.ParsePrivateKeyPEM(keyPEM)
	switch {
	case len(chain) == 0 && len(certs.Parse(keyPEM)) > 0:
		const message = "The client certificate and its key have changed places."
		return newError(model.ClientCertInvalid, atCertificate(e), message, FetchAgain(e))
	case len(chain) == 0:
		message := fmt.Sprintf("The client certificate is unreadable: %s.", describeDamage(certPEM))
		return newError(model.ClientCertInvalid, atCertificate(e), message, FetchAgain(e))
	case bytes.Contains(keyPEM, []byte("ENCRYPTED")):
		const message = "The client key has a passphrase, and kubectl cannot ask for one."
		return newError(model.ClientCertInvalid, atKey, message, "decrypt it: openssl pkey -in KEY -out NEW_KEY")
	case keyErr != nil:
		message := fmt.Sprintf("The client key is unreadable: %s.", describeDamage(keyPEM))
		return newError(model.ClientCertInvalid, atKey, message, FetchAgain(e))
	}
	const message = "The client key is not the one that the client certificate was issued for."
	finding := newError(model.ClientKeyMismatch, atKey, message, FetchAgain(e))
	return finding.show("certificate", describeCertificate(chain[0]))
}

// describeDamage guesses what happened to data that should be PEM.
func describeDamage(data []byte) string {
	encoded := base64.StdEncoding.EncodeToString(data)
	if encoded == "DATA+OMITTED" || encoded == "REDACTED" {
		return "it is the placeholder that `kubectl config view` prints without --raw"
	}
	if certs.IsPEM(data) {
		return "it is PEM, but of another kind, or damaged inside"
	}
	recovered, damage := certs.Recover(data)
	if recovered != nil {
		return damage
	}
	return "it is not PEM, or was cut short"
}
