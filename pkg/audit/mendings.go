package audit

import (
	"bytes"
	"encoding/base64"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/internal/namedfile"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// mending is a change to an entry whose intent is certain, and that needs no source of trust.
type mending struct {
	kind  kubeconfig.Kind
	what  string
	edits []kubeconfig.FieldEdit
}

// mendings is for a context that fails. One round may uncover the need for another.
func (c *check) mendings() []mending {
	var found []mending
	add := func(kind kubeconfig.Kind, what string, edits ...kubeconfig.FieldEdit) {
		found = append(found, mending{kind, what, edits})
	}
	for _, kind := range allKinds {
		for _, stray := range c.target.Strays(kind) {
			// A repair must never be what turns verification off, or what makes kubectl run a program.
			if stray.Certain && stray.Meant != "insecure-skip-tls-verify" && stray.Meant != "exec" {
				add(kind, "spell "+stray.Meant+" as kubectl does", kubeconfig.FieldEdit{Field: stray.Meant, From: stray.Written})
			}
		}
	}
	cluster, user := c.target.Cluster, c.target.User
	if server := c.mendedServer(); server != cluster.Server {
		add(kubeconfig.KindCluster, "write the server as an https URL", kubeconfig.FieldEdit{Field: "server", Value: server})
	}
	if cluster.InsecureSkipTLSVerify && (len(cluster.CertificateAuthorityData) > 0 || cluster.CertificateAuthority != "") {
		add(kubeconfig.KindCluster, "remove insecure-skip-tls-verify, and keep the CA", kubeconfig.FieldEdit{Field: "insecure-skip-tls-verify"})
	}
	found = append(found, c.mendPEM(reference{kind: kubeconfig.KindCluster, field: "certificate-authority", path: cluster.CertificateAuthority}, cluster.CertificateAuthorityData)...)
	if user == nil {
		return found
	}
	if len(certs.Parse(user.ClientCertificateData)) == 0 && certs.IsPEM(user.ClientCertificateData) && len(certs.Parse(user.ClientKeyData)) > 0 {
		add(kubeconfig.KindUser, "swap the client certificate and its key", embed("client-certificate", user.ClientKeyData), embed("client-key", user.ClientCertificateData))
	}
	if token := mendedToken(user.Token); token != user.Token && token != "" {
		add(kubeconfig.KindUser, "write the token as the server expects it", kubeconfig.FieldEdit{Field: "token", Value: token})
	}
	if path := inHome(user.TokenFile); path != "" {
		add(kubeconfig.KindUser, "write the path of tokenFile in full", kubeconfig.FieldEdit{Field: "tokenFile", Value: path})
	}
	found = append(found, c.mendPEM(reference{kind: kubeconfig.KindUser, field: "client-certificate", path: user.ClientCertificate}, user.ClientCertificateData)...)
	return append(found, c.mendPEM(reference{kind: kubeconfig.KindUser, field: "client-key", path: user.ClientKey}, user.ClientKeyData)...)
}

func embed(field string, data []byte) kubeconfig.FieldEdit {
	return kubeconfig.FieldEdit{Field: field + "-data", Value: base64.StdEncoding.EncodeToString(data)}
}

// mendPEM covers the two fields, a path and its -data twin, that can give one piece of PEM.
func (c *check) mendPEM(r reference, data []byte) []mending {
	one := func(what string, edits ...kubeconfig.FieldEdit) []mending { return []mending{{r.kind, what, edits}} }
	dropPath := kubeconfig.FieldEdit{Field: r.field}
	inFile, err := namedfile.Read(r.path)
	switch {
	case len(data) > 0 && r.path != "" && (err != nil || bytes.Equal(bytes.TrimSpace(inFile), bytes.TrimSpace(data))):
		return one("remove "+r.field+", and keep "+r.field+"-data", dropPath)
	case len(data) > 0 && r.path != "":
		return nil
	case c.pastedPEM(r) != nil:
		return one("move the content of "+r.field+" to "+r.field+"-data", embed(r.field, c.pastedPEM(r)), dropPath)
	case inHome(r.path) != "":
		return one("write the path of "+r.field+" in full", kubeconfig.FieldEdit{Field: r.field, Value: inHome(r.path)})
	case err == nil:
		data = inFile
	}
	if certs.IsPEM(data) {
		return nil
	}
	if recovered, damage := certs.Recover(data); recovered != nil {
		return one("encode "+r.field+"-data again: "+damage, embed(r.field, recovered), dropPath)
	}
	return nil
}

// pastedPEM gives what a field holds in a path's place, or nil.
func (c *check) pastedPEM(r reference) []byte {
	recovered, _ := certs.Recover([]byte(c.target.Written(r.kind, r.field)))
	return recovered
}

var homeInPath = regexp.MustCompile(`^.*?[/\\](~|\$HOME|\$\{HOME\}|%USERPROFILE%)[/\\]`)

// inHome gives the file that a shell would have found, or "" where there is none or kubectl finds one too.
func inHome(path string) string {
	home, err := os.UserHomeDir()
	if _, missing := os.Stat(path); err != nil || missing == nil || !homeInPath.MatchString(path) {
		return ""
	}
	path = filepath.Join(home, homeInPath.ReplaceAllString(path, ""))
	if _, err := namedfile.Read(path); err != nil {
		return ""
	}
	return path
}

const typographicQuotes = "“”‘’"

func (c *check) mendedServer() string {
	server := strings.Trim(c.target.Cluster.Server, " \t\r\n\u00a0\u200b\"'"+typographicQuotes)
	if server == "" || placeholder.MatchString(server) {
		return c.target.Cluster.Server
	}
	if c.wantsTLS {
		server = strings.TrimPrefix(server, "http://")
	}
	// Only the server's refusal of plain HTTP shows that a missing scheme is a fault.
	if !strings.Contains(server, "://") && (c.wantsTLS || server != c.target.Cluster.Server) {
		server = "https://" + server
	}
	return server
}

func mendedToken(token string) string {
	token = strings.Trim(strings.TrimSpace(token), typographicQuotes)
	token = strings.Join(strings.Fields(strings.TrimPrefix(token, "Bearer ")), "")
	if decoded := decodedJWT(token); decoded != "" {
		return decoded
	}
	return token
}
