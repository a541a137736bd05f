package distro

import (
	"path"
	"slices"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/state"
)

// deletedFrom gives what would go from a machine that has these files, and these parts.
func deletedFrom(t *testing.T, parts state.Parts, files ...string) (deleted []string) {
	t.Helper()
	tree := state.Tree{Folders: state.Folders(state.DefaultPaths, parts, Folders(state.DefaultPaths, parts), nil, nil)}
	for i, f := range tree.Folders {
		tree.Folders[i].Real = f.Path
		for _, file := range files {
			if path.Dir(file) == f.Path {
				tree.Folders[i].Children = append(tree.Folders[i].Children, path.Base(file))
			}
		}
	}
	for _, deletion := range tree.Deletions(nil, nil, nil) {
		for _, child := range deletion.Paths {
			deleted = append(deleted, path.Join(deletion.Folder.Real, child))
		}
	}
	return slices.Sorted(slices.Values(deleted))
}

func TestOnlyAControlPlanesOwnFilesGo(t *testing.T) {
	const pki = "/etc/kubernetes/pki"
	files := []string{
		"/etc/etcd/ca.crt", "/etc/etcd/etcd.conf", "/etc/kubernetes/admin.conf", "/etc/kubernetes/manifests/etcd.yaml", "/etc/kubernetes/manifests/kube-vip.yaml",
		pki + "/apiserver-etcd-client.key", pki + "/ca.key", pki + "/etcd/ca.crt", pki + "/oidc.crt", "/opt/k8s/server.key", "/opt/k8s/serverxkey",
		"/srv/member", "/srv/photos", "/var/lib/etcd/member", "/var/lib/kubernetes/ca-key.pem", "/var/lib/kubernetes/website.key",
	}
	for name, test := range map[string]struct {
		parts state.Parts
		want  []string
	}{
		"a worker": {},
		"stacked": {state.Parts{ControlPlane: "static-pods", PKI: pki, EtcdData: "/srv"}, []string{
			"/etc/kubernetes/admin.conf", "/etc/kubernetes/manifests/etcd.yaml", pki + "/apiserver-etcd-client.key", pki + "/ca.key", pki + "/etcd/ca.crt", "/srv/member",
		}},
		"external": {state.Parts{ControlPlane: "static-pods", PKI: pki}, []string{"/etc/kubernetes/admin.conf", pki + "/ca.key"}},
		"units": {state.Parts{ControlPlane: "units", EtcdData: "/var/lib/etcd", Files: []string{"/opt/k8s/server.key"}}, []string{
			"/etc/etcd/ca.crt", "/opt/k8s/server.key", "/var/lib/etcd/member", "/var/lib/kubernetes/ca-key.pem",
		}},
	} {
		if got := deletedFrom(t, test.parts, files...); !slices.Equal(got, test.want) {
			t.Errorf("%s: deletes %q", name, got)
		}
	}
}

func TestKubeconfigIsReadInAnyQuotingAndItsErrorsQuoteNothing(t *testing.T) {
	const file = "/etc/kubernetes/kubelet.conf"
	const content = `{current-context: b, contexts: [{name: a, context: {cluster: a, user: u}}, {name: b, context: {cluster: b, user: u}}],
  clusters: [{name: b, cluster: {server: 'https://right', certificate-authority: 'my pki/ca, new.crt'}}, {name: a, cluster: {server: "https://wrong"}}],
  users: [{name: u, user: {client-certificate: "/my pki/it's.pem"}}]}`
	l, err := parseLogin(file, content)
	got := []string{l.cluster.Server, l.cluster.CertificateAuthority, l.user.ClientCertificate, l.user.ClientKey}
	if want := []string{"https://right", "/etc/kubernetes/my pki/ca, new.crt", "/my pki/it's.pem", ""}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	for content, want := range map[string]string{
		"": file + " has no current context with a cluster and a user",
		"users: [{name: u, user: {token: x}}, {name: u, user: {token: x}}]": file + " is not a kubeconfig",
	} {
		if _, err := parseLogin(file, content); err == nil || err.Error() != want {
			t.Errorf("%q gave %v", content, err)
		}
	}
}

func TestFilesThatAConfigurationNamesAreFoundAtAnyDepth(t *testing.T) {
	var document yaml.Node
	err := yaml.Unmarshal([]byte("# clientCAFile: /old\nauthentication: {x509: {clientCAFile: '/my pki/ca.crt'}}\ntlsCertFile: a.crt\nlist: [tlsCertFile, /no]"), &document)
	got := pathsIn(&document, "/k8s/config.yaml", credentialFields...)
	if want := []string{"/my pki/ca.crt", "/k8s/a.crt"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}
