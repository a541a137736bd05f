package flow_test

import (
	"archive/tar"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/backup"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/distro"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/flow"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/flow/restore"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/machine"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/state"
)

var savedCA = certificate("kubernetes")

// savedControlPlane is what `host --backup` holds of cp1. Content that starts with an arrow makes a link.
func savedControlPlane() map[string]string {
	pod := func(command string) string {
		return "spec: {volumes: [{name: v, hostPath: {path: /}}], containers: [{image: etcd, volumeMounts: [{name: v, mountPath: /}], command: [" + command + "]}]}"
	}
	login := func(user string) string {
		return fmt.Sprintf("{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}], users: [{name: u, user: {client-certificate-data: %s}}], "+
			"clusters: [{name: c, cluster: {server: 'https://api', certificate-authority: pki/ca.crt}}]}", base64.StdEncoding.EncodeToString([]byte(certificate(user))))
	}
	const manifests = "etc/kubernetes/manifests/"
	return map[string]string{
		manifests + "etcd.yaml":                    pod("etcd, --data-dir=/var/lib/etcd"),
		manifests + "kube-apiserver.yaml":          pod("a, --advertise-address=10.0.0.1, --tls-cert-file=/etc/kubernetes/pki/ca.crt, --oidc-ca-file=/etc/ssl/oidc.pem"),
		manifests + "kube-controller-manager.yaml": pod("m, --kubeconfig=/etc/kubernetes/manager.conf"),
		"etc/kubernetes/manager.conf":              login("manager"),
		"etc/kubernetes/kubelet.conf":              login("system:node:cp1"),
		"etc/kubernetes/pki/ca.crt":                savedCA,
		"etc/ssl/oidc.pem":                         "named",
		"var/lib/etcd/member/snap/db":              "data",
	}
}

func openBackup(t *testing.T, files map[string]string) *backup.Backup {
	writer, err := backup.Start(t.TempDir(), "0c6e8f0e")
	if err != nil {
		t.Fatal(err)
	}
	added := writer.AddArchive(backup.Archive{Machine: "cp1"}, func(archive *tar.Writer) (err error) {
		for _, name := range slices.Sorted(maps.Keys(files)) {
			header := &tar.Header{Typeflag: tar.TypeReg, Name: name, Size: int64(len(files[name]))}
			if target, isLink := strings.CutPrefix(files[name], "-> "); isLink {
				header = &tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}
			}
			err = errors.Join(err, archive.WriteHeader(header))
			_, _ = io.WriteString(archive, files[name][:header.Size])
		}
		return err
	})
	folder, unfinished := writer.Finish()
	opened, err := backup.Open(folder)
	if err := errors.Join(added, unfinished, err); err != nil {
		t.Fatal(err)
	}
	return opened
}

// restoring is onto a clean cp1.
func restoring(t *testing.T, files map[string]string, change func(*restore.Snapshot)) flow.Decision {
	s := restore.Snapshot{Folder: "saved", Backup: openBackup(t, files), Node: worker("cp1")}
	s.Node.Object = nil
	s.Node.Machine.Survey = machine.Survey{}
	s.Node.Machine.Facts = machine.Facts{Name: "cp1", Addresses: []string{"10.0.0.1"}}
	s.Node.Machine.HasKubelet = true
	s.Node.Machine.Paths = state.DefaultPaths
	s.Sources = []restore.Source{{Saved: distro.ReadSaved(s.Backup.Machines[0], "cp1"), Files: s.Backup.Machines[0]}}
	change(&s)
	return s.Decide()
}

func ofRestores(t *testing.T) []row {
	type saved = *restore.Snapshot
	with := func(change func(saved)) flow.Decision { return restoring(t, savedControlPlane(), change) }
	without := func(file string) flow.Decision {
		files := savedControlPlane()
		delete(files, file)
		return restoring(t, files, func(saved) {})
	}
	installed := func(s saved, ca string) {
		s.Record = machine.RestoreRecord{ID: s.Backup.ID, Made: s.Backup.Time}
		s.Node.Machine.ControlPlane.CAs = certs.Pins([]byte(ca))
		s.Needs.HasEtcdData = true
	}
	return []row{
		{"a restore", with(func(saved) {}), ""},
		{"a damaged backup", with(func(s saved) { s.Damage = errors.New("it is cut short") }), "backup-damaged: cut short"},
		{"no etcd", without("etc/kubernetes/manifests/etcd.yaml"), "backup-damaged: ran no etcd"},
		{"no data", without("var/lib/etcd/member/snap/db"), "backup-damaged: none of etcd's data"},
		{"a worker's", without("etc/kubernetes/manifests/kube-apiserver.yaml"), "backup-damaged: only needs to join"},
		{"half gone, by an older release", without("etc/kubernetes/kubelet.conf"), "backup-damaged: credentials of cp1's kubelet"},
		{"another name", with(func(s saved) { s.Node.Machine.Name = "cp2" }), "identity-mismatch: it is named cp2, and not cp1"},
		{"another address", with(func(s saved) { s.Node.Machine.Addresses = nil }), "identity-mismatch: lacks the address 10.0.0.1"},
		{"a live cluster", with(func(s saved) { s.Answers.Own = []string{"api:443"} }), "cluster-alive: still answers at api:443"},
		{"no way to ask", with(func(s saved) { s.Answers.Forbidden = true }), "cluster-alive: forbids forwarding"},
		{"restored elsewhere meanwhile", with(func(s saved) { installed(s, savedCA); s.Answers.Others = []string{"cp2:6443"} }), "cluster-alive: cp2:6443"},
		{"an etcd that runs", with(func(s saved) { s.Node.Machine.LoneEtcd.EtcdActive = true }), "machine-in-use: unit etcd.service"},
		{"old logs", with(func(s saved) { s.Needs.InTheWay = []string{"/wal"} }), "machine-in-use: path /wal"},
		{"its own container", with(func(s saved) {
			s.Node.Machine.Survey.Items = []model.Item{{Kind: model.KindContainer, Name: "belay-restore"}}
		}), ""},
		{"a node", with(func(s saved) { s.Node.Machine.Survey.Items = []model.Item{{Kind: model.KindLink, Name: "cni0"}} }), "machine-in-use: link cni0"},
		{"another etcd's data", with(func(s saved) { s.Needs.HasEtcdData = true }), "machine-in-use: /var/lib/etcd/member"},
		{"its own, half done", with(func(s saved) { installed(s, savedCA); s.Answers.Own = []string{"api:443"} }), ""},
		{"another cluster since", with(func(s saved) { installed(s, certificate("other")) }), "machine-in-use: holds a cluster's state"},
		{"no kubelet", with(func(s saved) { s.Node.Machine.HasKubelet = false }), "unsupported-host: lacks kubelet.service"},
		{"no room", with(func(s saved) { s.Needs.Free = map[string]int64{"/var/lib/etcd": 1} }), "disk-full: the restore needs 256"},
	}
}

func TestRestoreWritesOnlyWhatTheClusterNamesAndReplacesOnlyItsOwn(t *testing.T) {
	files := savedControlPlane()
	files["root/.ssh/authorized_keys"] = "stranger"
	files["etc/kubernetes/out"] = "-> /etc/shadow"
	files["etc/kubernetes/policy"] = "-> ../../srv/policy"
	files["srv/policy"] = "linked"
	plan := restoring(t, files, func(s *restore.Snapshot) {
		s.Hashes = map[string]string{"/etc/ssl/oidc.pem": "newer", "/etc/kubernetes/manager.conf": "another's"}
	}).Plan.Restore
	var skipped []string
	for _, kept := range plan.Skip {
		skipped = append(skipped, kept.Path)
	}
	const want = "[/etc/kubernetes/out /etc/ssl/oidc.pem /root/.ssh/authorized_keys] [/srv/policy] [/etc/kubernetes/manager.conf] 8"
	if got := fmt.Sprint(skipped, plan.Unusual, plan.Replace, len(plan.Write)); got != want {
		t.Error(got)
	}
}

func TestRestoreFindsAFileThroughThePodsMountAndReplacesAnotherClustersKey(t *testing.T) {
	const manifest = "etc/kubernetes/manifests/kube-apiserver.yaml"
	files := savedControlPlane()
	files[manifest] = strings.NewReplacer(
		"volumes: [", "volumes: [{name: e, hostPath: {path: /srv/enc}}, ", "volumeMounts: [", "volumeMounts: [{name: e, mountPath: /e}, ",
		"command: [a,", "command: [a, --encryption-provider-config=/e/config.yaml,").Replace(files[manifest])
	files["srv/enc/config.yaml"] = "key"
	plan := restoring(t, files, func(s *restore.Snapshot) { s.Hashes = map[string]string{"/srv/enc/config.yaml": "another's"} }).Plan.Restore
	if !slices.Equal(plan.Replace, []string{"/srv/enc/config.yaml"}) {
		t.Errorf("it replaces %v, and skips %v", plan.Replace, plan.Skip)
	}
}
