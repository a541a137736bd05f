//go:build lab

package lab_test

import (
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/workload"
)

// expectUnitsStayDown also expects their programs to be there.
func expectUnitsStayDown(t *testing.T, host, units string) {
	t.Helper()
	expect.OK(t, lab.Do(t.Context(), "stop", host))
	expect.OK(t, lab.Do(t.Context(), "start", host))
	expect.Equal(t, on(t, host, `systemctl is-system-running --wait >/dev/null || :
		for unit in $1; do command -v $unit >/dev/null; ! systemctl is-enabled --quiet $unit || echo $unit; [ "$(systemctl is-active $unit)" = inactive ] || echo $unit; done`, units), "")
}

func TestHardWayClusterIsTornDownAndBuiltAgain(t *testing.T) {
	onlyInFull(t, "it builds two more clusters of two controllers")
	labHas = whoKnowsWhat
	removeHosts(t, append(machines, "cp2")...)
	build := func() { expect.OK(t, lab.Do(t.Context(), "hard-way", "cp1,cp2", "node1", "node2")) }
	build()
	for range rounds(5) {
		sums, id := useNode1(t), clusterID(t)
		onWorkstation(t, "cp .kube/config old.conf")
		command := []string{"cluster", "--confirm", id, "--ssh-host", "cp1", "--ssh-host", "ops@10.201.0.12"}

		expect.Error(t, teardown(t, command[:5]...), 3, "10.201.0.12: it runs an API server of this cluster, but is not a Node", "--ssh-host 10.201.0.12")
		expect.Error(t, teardown(t, append(command, "--ssh-host", "10.200.0.1")...), 3, "10.200.0.1 is not proved to be a controller of this cluster", "--ssh-host")
		expect.Error(t, teardown(t, "host", "cp2", "--yes"), 3, "cluster-alive", "kubectl teardown cluster --ssh-host cp2")
		expect.OK(t, teardown(t, append(command, "--dry-run", "--verbose")...), "2 workers, then 2 control planes", "unit kube-proxy.service", "unit etcd.service",
			"path /var/lib/kubernetes/ca.key", "path /etc/etcd/ca.crt", "path /var/lib/kubelet/kubeconfig", "path /etc/kubernetes/config/kube-scheduler.yaml")

		t.Log("a unit and a folder are gone already, so only its etcd proves cp2")
		on(t, "cp2", "systemctl disable --quiet kube-apiserver; systemctl kill -s KILL kube-apiserver; systemctl stop kube-apiserver; rm /etc/systemd/system/kube-apiserver.service; systemctl daemon-reload")
		on(t, "node2", "systemctl disable --quiet --now kube-proxy; rm -r /etc/systemd/system/kube-proxy.service /var/lib/kube-proxy; systemctl daemon-reload")
		killAt(t, "cp1: stopping the control plane", command...)
		t.Log(expect.Exit(t, teardown(t, command...), 0, "is torn down. Its machines").Output)
		expectUnitsStayDown(t, "cp1", "etcd kube-apiserver kube-controller-manager kube-scheduler")
		expectUnitsStayDown(t, "node1", "kubelet kube-proxy")
		expectAllClean(t, append(machines, "cp2")...)
		expect.Equal(t, checksums(t, dataFolders), sums)
		expect.Equal(t, onWorkstation(t, "kubectl config get-contexts -o name"), "")

		on(t, "node1", removeData)
		build()
		expectOldKubeconfigIsMended(t, "old.conf")
	}

	t.Log("one worker")
	expect.OK(t, lab.Apply(t.Context(), workload.Debug()))
	expect.OK(t, teardown(t, "node", "node1", "--force", "--yes"))
	expectClean(t, "node1")
	t.Log("a controller that is a Node leaves etcd by its own etcdctl")
	expect.OK(t, lab.On("cp1").Feeding(on(t, "cp2", `echo "{apiVersion: v1, kind: Node, metadata: {name: cp2}, status: {addresses: [{type: InternalIP, address: 10.201.0.12}], `+
		`nodeInfo: {machineID: '$(cat /etc/machine-id)', bootID: '$(cat /proc/sys/kernel/random/boot_id)'}}}"`)).Run(t.Context(), "kubectl", "create", "-f", "-"))
	killAt(t, "cp2: cleaning the network", "node", "cp2", "--yes")
	expect.OK(t, teardown(t, "node", "cp2", "--yes"))
	expectClean(t, "cp2")
	expect.Equal(t, on(t, "cp1", "cd /etc/etcd; etcdctl --cacert ca.crt --cert kube-api-server.crt --key kube-api-server.key member list | cut -d, -f3"), "cp1")

	restoreTheHardWay(t)
}

// restoreTheHardWay repeats, for plain units, what the restore's own test proves for kubeadm.
func restoreTheHardWay(t *testing.T) {
	useCluster(t)
	tearDown := func() {
		expect.OK(t, teardown(t, "cluster", "--confirm", clusterID(t), "--ssh-host", "cp1", "--keep-kubeconfig"))
	}
	expect.Error(t, teardown(t, "backup", "backups"), 3, "no control plane's machine can be reached", "--ssh-host DEST")
	expect.OK(t, teardown(t, "backup", "backups", "--ssh-host", "cp1"))
	backup := onlyBackup(t, "backups")
	tearDown()
	expect.Contains(t, onWorkstation(t, "cat .kube/config"), "client-key-data")
	restoreThroughKills(t, backup)
	expectUsableAgain(t, "hard-way-join")
	tearDown()
	restoreByHand(t, backup, readManual(t).unpackUnits)
}
