// Package mend finds the changes to an entry whose intent is certain, and that need no source of
// trust. Its functions are pure.
package mend

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"regexp"
	"slices"
	"strings"

	"github.com/kubectl-belay/belay/pkg/audit/internal/evidence"
	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// Change is one step of a repair, in one of a context's entries.
type Change struct {
	Kind  kubeconfig.Kind
	What  string
	Edits []kubeconfig.FieldEdit
}

// Kinds are those of a context's entries, its own first.
var Kinds = []kubeconfig.Kind{kubeconfig.KindContext, kubeconfig.KindCluster, kubeconfig.KindUser}

// Set gives the edit that sets a field, or with an empty value removes it.
func Set(field, value string) kubeconfig.FieldEdit {
	return kubeconfig.FieldEdit{Field: field, Value: value}
}

// Remove gives the edit that removes a field.
func Remove(field string) kubeconfig.FieldEdit { return Set(field, "") }

// Embed gives the edit that puts data in the field's -data twin.
func Embed(field string, data []byte) kubeconfig.FieldEdit {
	return Set(field+"-data", base64.StdEncoding.EncodeToString(data))
}

// One gives a list of one change.
func One(kind kubeconfig.Kind, what string, edits ...kubeconfig.FieldEdit) []Change {
	return []Change{{Kind: kind, What: what, Edits: edits}}
}

// Changes is for a context that fails, and has a Target. One round may uncover the need for another.
func Changes(e *evidence.Context) []Change {
	return slices.Concat(spellings(e.Target), clusterChanges(e), userChanges(e))
}

func spellings(target *kubeconfig.Target) []Change {
	var changes []Change
	for _, kind := range Kinds {
		for _, stray := range target.Strays(kind) {
			// A repair must never be what turns verification off, or what makes kubectl run a program.
			if !stray.Certain || stray.Meant == "insecure-skip-tls-verify" || stray.Meant == "exec" {
				continue
			}
			rename := kubeconfig.FieldEdit{Field: stray.Meant, From: stray.Written}
			changes = append(changes, One(kind, "spell "+stray.Meant+" as kubectl does", rename)...)
		}
	}
	return changes
}

func clusterChanges(e *evidence.Context) []Change {
	const kind = kubeconfig.KindCluster
	cluster := e.Target.Cluster
	var changes []Change
	server := serverURL(cluster.Server, e.WantsTLS())
	if server != cluster.Server {
		changes = One(kind, "write the server as an https URL", Set("server", server))
	}
	hasCA := len(cluster.CertificateAuthorityData) > 0 || cluster.CertificateAuthority != ""
	if hasCA && cluster.InsecureSkipTLSVerify {
		const what = "remove insecure-skip-tls-verify, and keep the CA"
		changes = append(changes, One(kind, what, Remove("insecure-skip-tls-verify"))...)
	}
	ca := pemChanges(e, kind, "certificate-authority", cluster.CertificateAuthority, cluster.CertificateAuthorityData)
	return append(changes, ca...)
}

func userChanges(e *evidence.Context) []Change {
	const kind = kubeconfig.KindUser
	user := e.Target.User
	if user == nil {
		return nil
	}
	var changes []Change
	certificate, key := user.ClientCertificateData, user.ClientKeyData
	if len(certs.Parse(certificate)) == 0 && certs.IsPEM(certificate) && len(certs.Parse(key)) > 0 {
		const what = "swap the client certificate and its key"
		changes = One(kind, what, Embed("client-certificate", key), Embed("client-key", certificate))
	}
	bearer := Token(user.Token)
	if bearer != user.Token && bearer != "" {
		changes = append(changes, One(kind, "write the token as the server expects it", Set("token", bearer))...)
	}
	inHome := e.Files[user.TokenFile].InHome
	if inHome != "" {
		changes = append(changes, One(kind, "write the path of tokenFile in full", Set("tokenFile", inHome))...)
	}
	return slices.Concat(changes,
		pemChanges(e, kind, "client-certificate", user.ClientCertificate, certificate),
		pemChanges(e, kind, "client-key", user.ClientKey, key))
}

// pemChanges covers the two fields, a path and its -data twin, that can give one piece of PEM.
func pemChanges(e *evidence.Context, kind kubeconfig.Kind, field, path string, data []byte) []Change {
	file := e.Files[path]
	if len(data) > 0 && path != "" {
		if file.Err == nil && !bytes.Equal(bytes.TrimSpace(file.Content), bytes.TrimSpace(data)) {
			return nil
		}
		return One(kind, "remove "+field+", and keep "+field+"-data", Remove(field))
	}
	pasted := PastedPEM(e.Target, kind, field)
	if pasted != nil {
		return One(kind, "move the content of "+field+" to "+field+"-data", Embed(field, pasted), Remove(field))
	}
	if file.InHome != "" {
		return One(kind, "write the path of "+field+" in full", Set(field, file.InHome))
	}
	data = e.Content(data, path)
	if certs.IsPEM(data) {
		return nil
	}
	recovered, damage := certs.Recover(data)
	if recovered == nil {
		return nil
	}
	return One(kind, "encode "+field+"-data again: "+damage, Embed(field, recovered), Remove(field))
}

// PastedPEM gives what a field holds in a path's place, or nil.
func PastedPEM(target *kubeconfig.Target, kind kubeconfig.Kind, field string) []byte {
	recovered, _ := certs.Recover([]byte(target.Written(kind, field)))
	return recovered
}

// Placeholder is what a template, a manual or `kubectl config view` leaves in a value's place.
var Placeholder = regexp.MustCompile(`^(REDACTED|<.*>|\$[A-Z_]+)$|\$[{(]|\{\{`)

const typographicQuotes = "“”‘’"

func serverURL(written string, wantsTLS bool) string {
	server := strings.Trim(written, " \t\r\n\u00a0\u200b\"'"+typographicQuotes)
	if server == "" || Placeholder.MatchString(server) {
		return written
	}
	if wantsTLS {
		server = strings.TrimPrefix(server, "http://")
	}
	// Only the server's refusal of plain HTTP shows that a missing scheme is a fault.
	if !strings.Contains(server, "://") && (wantsTLS || server != written) {
		server = "https://" + server
	}
	return server
}

// Token gives a token without what a paste added to it.
func Token(written string) string {
	bare := strings.Trim(strings.TrimSpace(written), typographicQuotes)
	bare = strings.TrimPrefix(bare, "Bearer ")
	bare = strings.Join(strings.Fields(bare), "")
	return cmp.Or(DecodedJWT(bare), bare)
}

// DecodedJWT gives "" unless the token is a JWT in base64.
func DecodedJWT(written string) string {
	decoded, ok := certs.DecodeLoosely(written)
	if !ok || !bytes.HasPrefix(decoded, []byte("eyJ")) || bytes.Count(decoded, []byte(".")) != 2 {
		return ""
	}
	return strings.TrimSpace(string(decoded))
}
