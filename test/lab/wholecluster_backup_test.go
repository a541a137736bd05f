//go:build lab

package lab_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/shell"
	"github.com/kubectl-belay/belay/test/internal/workload"
)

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

// useCluster gives it a Secret that is encrypted at rest, and a Deployment.
func useCluster(t *testing.T) {
	storeSecret(t)
	expect.OK(t, lab.Apply(t.Context(), workload.Controller("Deployment", "survivor", "", "containers: ["+workload.Idle()+"]")))
}

// restoreThroughKills restores cp1, with a kill and a power cut at each step, and gives the result of the run that finishes.
func restoreThroughKills(t *testing.T, backup string) shell.Result {
	t.Helper()
	command := []string{"restore", backup, "--to", "cp1", "--yes"}
	expect.OK(t, teardown(t, append(command, "--dry-run")...), "as an etcd of one member")
	expect.OK(t, teardown(t, "verify", "cp1"))
	for _, step := range someOrAll(2, "sending the backup", "restoring etcd's data", "putting the files", "starting the control plane", "asking the API") {
		killAt(t, "cp1: "+step, command...)
		if isFull() {
			expect.OK(t, lab.Do(t.Context(), "stop", "cp1"))
			expect.OK(t, lab.Do(t.Context(), "start", "cp1"))
			on(t, "cp1", "! systemctl is-enabled --quiet containerd || systemctl start containerd")
		}
	}
	result := expect.Exit(t, teardown(t, command...), 0, "its API answers")
	on(t, "cp1", "[ ! -e /var/lib/belay/restore ]")
	expect.OK(t, teardown(t, command...), "was restored from this backup on")
	return result
}

// expectUsableAgain does what the restore's summary says is left, for node1, with the lab's command for a join.
func expectUsableAgain(t *testing.T, join string) {
	t.Helper()
	expectSecret(t)
	on(t, "cp1", "kubectl delete node node1 node2 --ignore-not-found; kubectl delete pods -l app=survivor --force 2>&1")
	expect.OK(t, lab.Do(t.Context(), join, "node1"))
	expect.OK(t, kubectl(t, "bastion", "--", "wait", "--timeout", "3m", "--for", "create", "pod", "-l", "app=survivor"))
	expect.OK(t, kubectl(t, "bastion", "--", "wait", "--timeout", "3m", "--for", "condition=Ready", "pod", "-l", "app=survivor"))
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

func TestRestoreBringsBackALargeBackupWithItsEncryptedSecret(t *testing.T) {
	takesTheClusterApart(t)
	useCluster(t)
	on(t, "cp1", `for i in $(seq 66); do head -c 1048576 /dev/urandom | (`+etcdctl+`put /ballast/$i >/dev/null); done`)
	on(t, "cp1", "mv /var/lib/kubelet/pki /srv/linked; ln -s /srv/linked /var/lib/kubelet/pki")
	id := clusterID(t)

	t.Log("a backup alone changes nothing, and is not restored beside its cluster")
	before := fingerprint(t, "node1")
	expect.OK(t, teardown(t, "backup", "live-backups"), "The cluster "+id+" is saved in ~/live-backups/"+id)
	expect.Exit(t, teardown(t, "restore", onlyBackup(t, "live-backups"), "--to", "cp1", "--yes"), 3,
		"the backup's cluster still answers at", "cp1 holds a cluster's state")

	t.Log("a backup that fails stops the run")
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
	expect.Error(t, teardown(t, "restore", backup, "--to", "node1", "--yes"), 3, "identity-mismatch: node1 is none of the backup's machines", "old name and address")
	onWorkstation(t, `sed -i -z 's/,\s*"sha256": "[0-9a-f]*"//' "$1/backup.json"`, backup) // as the first release wrote it
	expect.OK(t, restoreThroughKills(t, backup), "also lists node1, node2")
	expect.OK(t, kubectl(t, "kubeconfig-audit", "undo", "--yes"))
	expect.Equal(t, clusterID(t), id)
	expectUsableAgain(t, "join")
	expectReadyAgain(t, "cp1")
	expect.OK(t, teardown(t, "node", "node1", "--yes", "--allow", "no-capacity"))

	if isFull() {
		restoreTheMachineAlone(t, id)
		return
	}
	expect.OK(t, teardown(t, "cluster", "--confirm", id), "✓ cp1 is torn down")
}

// restoreTheMachineAlone repeats the restore from the archive of `host --backup`, and leaves cp1 clean.
func restoreTheMachineAlone(t *testing.T, id string) {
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
	on(t, "cp1", "[ ! -e /var/lib/belay ]; echo another >/etc/kubernetes/enc/config.yaml")
	alonesBackup := onlyBackup(t, "host-backups")
	expect.OK(t, teardown(t, "restore", alonesBackup, "--to", "cp1", "--yes"), "replaced  /etc/kubernetes/enc/config.yaml")
	expect.Equal(t, on(t, "cp1", "cat /var/lib/belay/replaced-*/etc/kubernetes/enc/config.yaml; rm -r /var/lib/belay/replaced-*"), "another")
	onWorkstation(t, "mv silent.conf .kube/config")
	expectSecret(t)

	expect.OK(t, workstation().With("KUBECONFIG=absent").Run(t.Context(), teardownLine(alone[:4])...))
}
