//go:build lab

package lab_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/workload"
)

// etcdctl is a script that asks cp1's member, with the machine's own program.
const etcdctl = `cd /etc/kubernetes/pki/etcd; etcdctl --cacert ca.crt --cert peer.crt --key peer.key `

func expectMembers(t *testing.T, names string) {
	t.Helper()
	expect.Equal(t, on(t, "cp1", etcdctl+`member list | cut -d, -f3 | sort | xargs`), names)
}

func makeLeader(t *testing.T, host string) {
	expect.Eventually(t, func() error {
		return lab.On("cp1").Script(t.Context(), etcdctl+`--endpoints $(`+etcdctl+`member list | cut -d, -f5 | xargs | tr ' ' ,) `+
			`move-leader $(`+etcdctl+`member list | grep ", $1," | cut -d, -f1)`, host).Err()
	})
}

// countHandovers counts the times that cp1 or cp3 was given the lead, and did not have to wait for an election.
func countHandovers(t *testing.T) int {
	const logs = "cat /var/log/pods/kube-system_etcd-*/etcd/*.log"
	return strings.Count(on(t, "cp1", logs)+on(t, "cp3", logs), "received MsgTimeoutNow from")
}

// writeThroughout writes to a server, whose URL may count with $i. The function that it gives stops it,
// and expects every write that was acknowledged to be there.
func writeThroughout(t *testing.T, server string) (check func()) {
	writer := lab.On("cp1").Start(t.Context(), "sh", "-c", `rm -f /run/stop-writing; i=0; until [ -e /run/stop-writing ]; do i=$((i + 1))
		kubectl --server `+server+` --request-timeout 3s create configmap write-$$-$i -o name 2>/dev/null; sleep 0.3; done`)
	afterwards(t, "cp1", "touch /run/stop-writing")
	expect.Output(t, writer.Output, `configmap/write-\d+-3\n`)
	return func() {
		on(t, "cp1", "touch /run/stop-writing")
		acknowledged, stored := strings.Fields(writer.Wait().Stdout), strings.Fields(admin(t, "get", "configmaps", "-o", "name"))
		t.Logf("%d writes were acknowledged", len(acknowledged))
		expect.Equal(t, slices.DeleteFunc(acknowledged, func(name string) bool { return slices.Contains(stored, name) }), []string{})
	}
}

func TestControlPlanesLeaveOneByOneAndNoWriteIsLost(t *testing.T) {
	withWorkers(t)
	join(t, "cp2")
	join(t, "cp3")
	makeLeader(t, "cp1")
	expectGoldenPlan(t, "control-plane", "node", "cp3")
	// etcd is asked through an exec in its pod, whose connection is not the API client's.
	expect.OK(t, withCredentialPlugin(t).Run(t.Context(), "kubectl", "teardown", "node", "cp3", "--dry-run"), "the etcd member")
	checkWrites := writeThroughout(t, "https://10.201.0.1$((i % 3 + 1)):6443")

	t.Log("a follower, with a workload")
	expect.OK(t, lab.Apply(t.Context(), workload.Pod("guest", "cp3", "containers: ["+workload.Idle()+"]")))
	expect.Error(t, teardown(t, "node", "cp3", "--yes"), 3, "unmanaged-pod: default/guest", "--force")
	plan := expect.OK(t, teardown(t, "node", "cp3", "--force", "--dry-run", "--verbose"), "the etcd member", "(cp3)", "path /var/lib/etcd/member",
		"path /etc/kubernetes/pki/ca.key", "path /etc/kubernetes/manifests/etcd.yaml", "/etc/kubernetes/enc (secret: it holds the key that encrypts the cluster's Secrets)")
	expect.Lacks(t, plan, "leadership")
	if isFull() {
		removeAFollower(t)
		leaveAStaleMember(t)
	} else {
		admin(t, "delete", "pod", "guest")
	}

	t.Log("the leader, with a kill once its member may be gone")
	makeLeader(t, "cp2")
	handovers := countHandovers(t)
	expect.OK(t, teardown(t, "node", "cp2", "--dry-run"), "etcd's leadership to another member")
	killAt(t, "cp2: stopping the kubelet", "node", "cp2", "--yes")
	expectMembers(t, "cp1 cp3")
	expect.Equal(t, countHandovers(t), handovers+1)
	expect.OK(t, teardown(t, "node", "cp2", "--yes"))
	expectClean(t, "cp2")
	join(t, "cp2")

	t.Log("one of three is down")
	expect.OK(t, lab.Do(t.Context(), "stop", "cp3"))
	before := fingerprint(t, "cp2")
	expect.Error(t, teardown(t, "node", "cp2", "--yes", "--force", "--allow", "endpoint-loss,node-unfenced"), 3,
		"etcd-quorum: without cp2, etcd would have 1 of 2 voters healthy, and needs 2 (down: cp3)", "kubectl teardown node cp3 --skip-host")
	expect.Equal(t, fingerprint(t, "cp2"), before)
	result := expect.Exit(t, teardown(t, "node", "cp3", "--skip-host", "--yes"), 0, "removed  the etcd member")
	expectMembers(t, "cp1 cp2")
	later := commandAfter(t, result.Stdout, "To clean the machine: ")

	t.Log("from two to one, by way of the API server that stays")
	expect.OK(t, lab.Do(t.Context(), "endpoint", "cp2"))
	expect.Error(t, teardown(t, "node", "cp2", "--yes"), 3, "endpoint-loss: the kubeconfig's server, api.lab.internal:6443, leads only to cp2", "--allow endpoint-loss")
	expect.Error(t, teardown(t, "node", "cp2", "--yes", "--server", "https://10.201.0.11:6443"), 3,
		"endpoint-loss: the cluster's control-plane endpoint, api.lab.internal:6443, leads only to cp2", "--allow endpoint-loss")
	losing := []string{"node", "cp2", "--yes", "--allow", "endpoint-loss"}
	killAt(t, "cp2: unmounting", losing...)
	killAt(t, "cp2: deleting state", losing...)
	t.Log("the bastion does not reach that one, so the rerun goes through the machine that is being cleaned")
	const cut = " OUTPUT -d 10.201.0.11 -p tcp --dport 6443 -j REJECT"
	on(t, "bastion", "iptables -I"+cut)
	finished := teardown(t, losing...)
	on(t, "bastion", "iptables -D"+cut)
	expect.OK(t, finished, "api.lab.internal:6443 now leads to no API server")
	expectMembers(t, "cp1")

	t.Log("the dead one comes back, while its cluster is silent")
	expect.OK(t, lab.Do(t.Context(), "start", "cp3"))
	on(t, "cp3", "systemctl start containerd")
	expect.Error(t, teardown(t, "host", "cp3", "--yes"), 2, "cp3 holds /var/lib/etcd/member", "--confirm ID")
	expect.OK(t, workstation().Script(t.Context(), later))

	expect.OK(t, lab.Do(t.Context(), "endpoint", "cp1"))
	expectClean(t, "cp2")
	expectClean(t, "cp3")
	checkWrites()
}

// removeAFollower has cp3 leave and join again. The leader's removal proves the same, and the handover too.
func removeAFollower(t *testing.T) {
	expect.OK(t, teardown(t, "node", "cp3", "--force", "--yes"), "cp3: removing the etcd member", "removed  the etcd member")
	expectMembers(t, "cp1 cp2")
	expectClean(t, "cp3")
	// Its API server is still listed for a while, and must not be taken for a controller that nobody named.
	expect.OK(t, teardown(t, "cluster", "--dry-run"), "2 workers, then 2 control planes")
	join(t, "cp3")
}

// leaveAStaleMember deletes cp3's Node and resets its machine, and has it join again once its member is removed.
func leaveAStaleMember(t *testing.T) {
	admin(t, "delete", "node", "cp3")
	expect.Error(t, teardown(t, "node", "cp3", "--yes"), 3, "cp3 has no Node, but its etcd member", "restart its kubelet")
	on(t, "cp3", "kubeadm reset --force --skip-phases remove-etcd-member >/dev/null 2>&1; pkill -x etcd || :")
	expectMembers(t, "cp1 cp2 cp3")
	expect.Exit(t, teardown(t, "verify", "cp3"), 1, "etcd-member", "kubectl teardown node cp3")
	cleaned := expect.Exit(t, teardown(t, "host", "cp3", "--confirm", expect.JSON[runDocument](t, teardown(t, "host", "cp3", "--dry-run", "-o", "json")).ID),
		0, "etcd still lists its member")
	expect.Lacks(t, cleaned.Output, "can join again")
	expect.OK(t, workstation().Script(t.Context(), commandAfter(t, cleaned.Stdout, "To remove that: ")+" --yes"), "cp3 had no Node, and its etcd member")
	expectMembers(t, "cp1 cp2")
	expect.OK(t, teardown(t, "verify", "cp3"))
	join(t, "cp3")
}

// commandAfter gives the rest of the line on which a summary suggests one.
func commandAfter(t *testing.T, output, words string) string {
	t.Helper()
	expect.Contains(t, output, words)
	_, command, _ := strings.Cut(output, words)
	command, _, _ = strings.Cut(command, "\n")
	return command
}
