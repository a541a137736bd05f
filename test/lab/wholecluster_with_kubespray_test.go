//go:build lab

package lab_test

import (
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
)

func expectKubesprayMembers(t *testing.T, names string) {
	t.Helper()
	const list = `cd /etc/ssl/etcd/ssl; etcdctl --cacert ca.pem --cert node-cp1.pem --key node-cp1-key.pem member list | cut -d, -f3 | sort | xargs`
	expect.Equal(t, on(t, "cp1", list), names)
}

func TestKubespraysEtcdUnitGoesWithItsControlPlaneAndComesBack(t *testing.T) {
	onlyInFull(t, "it builds one more cluster of three control planes")
	labHas = whoKnowsWhat
	withCleanMachines(t)
	labHas = whoKnowsWhat
	expect.OK(t, lab.DoWith(t.Context(), "LAB_KUBESPRAY=cp1,cp2,cp3", "create"))
	join(t, "cp2")
	join(t, "cp3")
	join(t, "node1")
	useCluster(t)

	t.Log("the quorum counts, and the plan tells the truth about the CA's key")
	on(t, "cp2", "systemctl stop etcd")
	expect.Error(t, teardown(t, "node", "cp3", "--yes"), 3, "etcd-quorum: without etcd3, etcd would have 1 of 2 voters healthy", "bring etcd2 back")
	on(t, "cp2", "systemctl start etcd")
	on(t, "cp3", "echo nameserver 169.254.25.10 >/etc/resolv.conf")
	plan := expect.OK(t, teardown(t, "node", "cp3", "--dry-run", "--verbose"), "(etcd3)", "unit etcd.service", "path /etc/kubernetes/ssl/ca.key")
	expect.Lacks(t, plan, "ca.key (not", "external etcd")

	t.Log("a control plane takes its member with it, through a kill")
	killAt(t, "cp3: removing the etcd member", "node", "cp3", "--yes")
	killAt(t, "cp3: deleting state", "node", "cp3", "--yes")
	expect.Contains(t, on(t, "cp3", "cat /var/lib/belay/teardown.json"), `"version": 2`)
	expect.OK(t, teardown(t, "node", "cp3", "--yes"), "/etc/resolv.conf sends the machine's own name look-ups")
	expectKubesprayMembers(t, "etcd1 etcd2")
	expectClean(t, "cp3")
	on(t, "cp3", "[ -d /etc/kubernetes/pki/ ]; [ ! -e /etc/ssl/etcd/ssl ]; ! systemctl is-enabled --quiet etcd")

	t.Log("with its machine left alone, a machine that stays is asked")
	expect.OK(t, teardown(t, "backup", "backups"), "cp1", "cp2")
	expect.OK(t, teardown(t, "node", "cp2", "--skip-host", "--yes"), "removed  the etcd member", "--etcd-servers still name https://10.201.0.12:2379")
	expectKubesprayMembers(t, "etcd1")
	removeHosts(t, "cp2")

	t.Log("the whole cluster, and its restore")
	expect.OK(t, teardown(t, "cluster", "--confirm", clusterID(t), "--keep-kubeconfig"))
	expectAllClean(t, "cp1", "node1")
	expect.OK(t, restoreThroughKills(t, onlyBackup(t, "backups")), "etcd now has this one member")
	expectUsableAgain(t, "join")
}
