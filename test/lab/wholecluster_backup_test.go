//go:build lab

package lab_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
)

// manual is the scripts of docs/restore.md.
type manual struct{ copy, unpackKubeadm, unpackUnits, restore string }

func readManual(t *testing.T) manual {
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(readFile(t, "../../docs/restore.md"), -1)
	expect.Equal(t, len(blocks), 4)
	return manual{blocks[0][1], blocks[1][1], blocks[2][1], blocks[3][1]}
}

// restoreCp1 follows the manual, with one of its two ways to unpack.
func restoreCp1(t *testing.T, backup, unpack string) {
	steps := readManual(t)
	onWorkstation(t, "backup=$1 name=cp1\n"+steps.copy, backup)
	data := onWorkstation(t, `sed -n 's/.*"etcdData": "\(.*\)"/\1/p' "$1/backup.json" | head -n 1`, backup)
	on(t, "cp1", "name=cp1 data=$1\n"+unpack+steps.restore, data)
}

func storeSecret(t *testing.T) {
	admin(t, "create", "secret", "generic", "precious", "--from-literal", "word=xyzzy-plugh")
}

// expectSecret reads it from the workstation, once the API server is back.
func expectSecret(t *testing.T) {
	t.Helper()
	const read = `kubectl bastion -- get secret precious --request-timeout 5s -o jsonpath='{.data.word}' >word; base64 -d word`
	expect.Eventually(t, func() error { return workstation().Script(t.Context(), read).Err() })
	expect.Equal(t, onWorkstation(t, read), "xyzzy-plugh")
}

// expectReadyAgain runs a pod, since a restored Node is Ready in the snapshot whatever its kubelet does now.
func expectReadyAgain(t *testing.T, node string) {
	t.Helper()
	expectRunsAPod(t, node)
	admin(t, "wait", "--timeout", "3m", "--for", "condition=Ready", "node/"+node)
}

// onlyBackup expects one, which only its owner can read.
func onlyBackup(t *testing.T, dir string) string {
	t.Helper()
	t.Cleanup(func() { expect.NoError(t, os.RemoveAll(filepath.Join(lab.Home, dir))) })
	expect.Equal(t, onWorkstation(t, `find "$1" -perm /077`, dir), "")
	folders := strings.Fields(onWorkstation(t, `ls -d "$1"/*`, dir))
	expect.Equal(t, len(folders), 1)
	return folders[0]
}

func TestManualRestoresALargeBackupWithItsEncryptedSecret(t *testing.T) {
	takesTheClusterApart(t)
	storeSecret(t)
	on(t, "cp1", `for i in $(seq 66); do head -c 1048576 /dev/urandom | (`+etcdctl+`put /ballast/$i >/dev/null); done`)
	on(t, "cp1", "mv /var/lib/kubelet/pki /srv/linked; ln -s /srv/linked /var/lib/kubelet/pki")
	id := clusterID(t)

	t.Log("a backup that fails stops the run")
	before := fingerprint(t, "node1")
	expect.Exit(t, teardown(t, "cluster", "--confirm", id, "--backup", ".ssh/config/below-a-file"), 1, "stopped at backup", "not a directory")
	on(t, "cp1", "mv /etc/kubernetes/enc/config.yaml /root/encryption")
	expect.Exit(t, teardown(t, "cluster", "--confirm", id, "--backup", "my-backups"), 1, "encryption config, /etc/kubernetes/enc/config.yaml, is not on the machine")
	expect.Equal(t, onWorkstation(t, "ls my-backups"), "")
	on(t, "cp1", "mv /root/encryption /etc/kubernetes/enc/config.yaml")
	expect.Equal(t, fingerprint(t, "node1"), before)

	t.Log("neither a kill during the backup, nor one once cp1's credentials are gone, leaves a backup that cannot restore")
	command := []string{"cluster", "--confirm", id, "--backup", "my-backups"}
	killInside(t, "cp1", "dd", "belay-snapshot.db", command...)
	expect.Contains(t, onWorkstation(t, "ls my-backups/*.partial"), "cp1.tar")
	killInside(t, "cp1", "ctr", "tasks?list", command...)
	expect.OK(t, teardown(t, command...), "~/my-backups/"+id+"-", "the earlier backup stands")
	backup := onlyBackup(t, "my-backups")
	onWorkstation(t, `[ "$(stat -c %s "$1/etcd.db")" -gt $((64 << 20)) ]; grep -qa k8s:enc:aescbc "$1/etcd.db"; ! grep -qa xyzzy "$1/etcd.db"`, backup)
	expectAllClean(t, machines...)
	// The administrator's own file and link stay, and must not be what saves the restore.
	on(t, "cp1", "rm -r /etc/kubernetes/enc /var/lib/kubelet/pki /srv/linked")
	restoreCp1(t, backup, readManual(t).unpackKubeadm)
	expect.OK(t, kubectl(t, "kubeconfig-audit", "undo", "--yes"))
	expectSecret(t)
	expect.Equal(t, clusterID(t), id)
	expectReadyAgain(t, "cp1")

	t.Log("the machine alone, once its cluster is silent")
	on(t, "cp1", "sed -i 's/:6443/:1/' /etc/kubernetes/kubelet.conf")
	expect.Error(t, teardown(t, "host", "cp1", "--yes"), 3, "cluster-alive: cp1 is the node cp1 of the cluster at https://api.lab.internal:6443", "teardown node")
	pin := on(t, "cp1", "kubeadm token create --print-join-command --ttl 1m; sed -i 's/:6443/:1/' /etc/kubernetes/admin.conf")
	onWorkstation(t, "mv .kube/config silent.conf") // its context would show the cluster to be alive
	hostID := expect.JSON[runDocument](t, expect.Exit(t, teardown(t, "host", "cp1", "--dry-run", "-o", "json"), 0)).ID
	expect.Contains(t, pin, "sha256:"+hostID)
	expect.Error(t, teardown(t, "host", "cp1", "--yes"), 2, "cp1 holds /var/lib/etcd/member", "--confirm ID")
	expect.Error(t, teardown(t, "host", "cp1", "--confirm", id), 2, id+" is not the ID of cp1", "--dry-run")
	alone := []string{"host", "cp1", "--confirm", hostID, "--backup", "host-backups"}
	killAt(t, "cp1: deleting state", alone...)
	expect.OK(t, teardown(t, alone...), "Its backup is in ~/host-backups/"+hostID)
	expectAllClean(t, "cp1")
	onWorkstation(t, `ssh cp1 'sudo sh -c "mkdir /root/restore; cat >/root/restore/cp1.tar"' <"$1/cp1.tar"`, onlyBackup(t, "host-backups"))
	on(t, "cp1", "rm -r /etc/kubernetes/enc; name=cp1\n"+readManual(t).unpackKubeadm+"start; rm -r /root/restore")
	onWorkstation(t, "mv silent.conf .kube/config")
	expectSecret(t)

	expect.OK(t, workstation().With("KUBECONFIG=absent").Run(t.Context(), teardownLine(alone[:4])...))
}
