//go:build lab

package lab_test

import (
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/workload"
)

func clusterID(t *testing.T) string {
	return admin(t, "get", "namespace", "kube-system", "-o", "jsonpath={.metadata.uid}")[:8]
}

func onWorkstation(t *testing.T, script string, args ...string) string {
	t.Helper()
	return expect.OK(t, workstation().Script(t.Context(), script, args...))
}

func expectAllClean(t *testing.T, hosts ...string) {
	t.Helper()
	for _, host := range hosts {
		expectCleanMachine(t, host)
		expect.OK(t, teardown(t, "verify", host))
	}
}

// expectOldKubeconfigIsMended takes a copy that was made before the teardown.
func expectOldKubeconfigIsMended(t *testing.T, name string) {
	t.Helper()
	expect.Exit(t, kubectl(t, "kubeconfig-audit", name, "--timeout=1m"), 1, "ca-mismatch")
	expect.OK(t, kubectl(t, "kubeconfig-audit", "fix", name, "--from-host", "cp1", "--yes", "--timeout=1m"))
	expect.OK(t, kubectl(t, "bastion", "--kubeconfig", name, "--", "get", "nodes"), "node1")
}

// farewells write to the machine as they stop: one on SIGTERM, after a second, and one in its preStop hook.
var farewells = workload.Pod("slow", "node2", `volumes: [{name: v, hostPath: {path: /srv}}], containers: [{name: main, image: "lab.internal/busybox:1", `+
	`command: [sh, -c, "trap 'sleep 1; touch /v/slow; exit' TERM; sleep 2147483647 & wait"], volumeMounts: [{name: v, mountPath: /v}]}]`) +
	workload.Pod("hooked", "node2", "volumes: [{name: v, hostPath: {path: /srv}}], containers: ["+
		workload.Idle("volumeMounts: [{name: v, mountPath: /v}]", "lifecycle: {preStop: {exec: {command: [touch, /v/hooked]}}}")+"]")

// Each of these leaves what the next one starts from, so their order saves installs.

// site serves what its local-path volume holds, on node1.
var site = "---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: site}, spec: {storageClassName: local-path, " +
	"accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}\n" +
	"---\n{apiVersion: v1, kind: Service, metadata: {name: site}, spec: {clusterIP: 10.96.0.80, selector: {app: site}, ports: [{port: 80}]}}\n" +
	workload.Controller("Deployment", "site", "", workload.Preferring("node1")+`, volumes: [{name: d, persistentVolumeClaim: {claimName: site}}], `+
		`containers: [{name: main, image: "lab.internal/busybox:1", volumeMounts: [{name: d, mountPath: /d}], `+
		`command: [sh, -c, "[ -e /d/index.html ] || hostname >/d/index.html; httpd -h /d; trap exit TERM; sleep 2147483647 & wait"]}]`)

func TestNodeWithFlannelAndLocalPathJoinsAgainAndServesItsDataAcrossNodes(t *testing.T) {
	withAddons(t)
	expect.OK(t, lab.Apply(t.Context(), site+workload.Pod("client", "node2", "containers: ["+workload.Idle()+"]")))
	fetch := func() (page string) {
		on(t, "cp1", "kubectl rollout status --timeout 3m deployment/site; kubectl wait --timeout 3m --for condition=Ready pod/client")
		expect.Eventually(t, func() error {
			result := lab.Kubectl(t.Context(), "exec", "client", "--", "timeout", "2", "wget", "-qO-", "10.96.0.80")
			page = result.Stdout
			return result.Err()
		})
		return page
	}
	before := fetch()
	expect.Contains(t, before, "site-")

	expect.Exit(t, teardown(t, "node", "node1", "--dry-run", "--verbose"), 3, "local-volume", "link flannel.1", "chain FLANNEL-POSTRTG", "chain KUBE-SVC-")
	result := expect.Exit(t, teardown(t, "node", "node1", "--yes", "--allow", "local-volume"), 0, "torn down and verified", "/var/local-path/pvc-")
	expect.Lacks(t, result.Output, "note:")
	expectClean(t, "node1")
	expect.Equal(t, on(t, "node1", "ip route | grep 10.244 || :"), "")

	join(t, "node1")
	expect.Equal(t, fetch(), before)
	admin(t, "delete", "service", "site")
}

func TestClusterIsTornDownAndInstalledAgain(t *testing.T) {
	takesTheClusterApart(t)
	for range rounds(5) {
		expect.OK(t, lab.Apply(t.Context(), farewells+"---\n{apiVersion: v1, kind: Service, metadata: {name: front}, spec: {type: LoadBalancer, ports: [{port: 80}]}}"))
		sums, id := useNode1(t), clusterID(t)
		admin(t, "wait", "--timeout", "3m", "--for", "condition=Ready", "pod/slow", "pod/hooked")
		expectLastWrite := useServedVolume(t)
		onWorkstation(t, "cp .kube/config old.conf")

		before := fingerprint(t, "cp1") + fingerprint(t, "node1")
		expect.Error(t, teardown(t, "cluster", "--confirm", "00000000"), 2, "00000000 is not the ID of the cluster", "--dry-run")
		expect.OK(t, teardown(t, "cluster", "--dry-run", "--verbose"), "Plan for cluster "+id, "the LoadBalancer Service default/front", "2 workers, then 1 control plane",
			"the PersistentVolume data (default/data, /var/data on node1)", "evict   default/hooked", "path /var/lib/etcd/member",
			`the context "kubernetes-admin@kubernetes" in ~/.kube/config`, "--confirm "+id)
		expect.Equal(t, fingerprint(t, "cp1")+fingerprint(t, "node1"), before)

		result := expect.Exit(t, teardown(t, "cluster", "--confirm", id), 0, "The cluster "+id+" is torn down", "/var/lib/kubelet/plugins/store/volume")
		t.Log(result.Output)
		expectInOrder(t, result.Stderr, "releasing load balancers", "node2: stopping the kubelet", "node1: verifying", "cp1: stopping the kubelet", "retiring")
		expectLastWrite()
		expectAllClean(t, machines...)
		expect.Equal(t, checksums(t, dataFolders), sums)
		on(t, "node2", "rm /srv/slow /srv/hooked")
		expect.Equal(t, onWorkstation(t, "kubectl config get-contexts -o name; grep -c data: .kube/config || :"), "0")
		expect.OK(t, teardown(t, "cluster", "--confirm", id), "The cluster "+id+" was torn down on")

		on(t, "node1", removeData)
		install(t)
		expect.Error(t, teardown(t, "cluster", "--confirm", id), 2, "is not the ID of the cluster", "--dry-run")
		expectOldKubeconfigIsMended(t, "old.conf")
	}
}

func expectInOrder(t *testing.T, text string, parts ...string) {
	t.Helper()
	for rest := text; len(parts) > 0; parts = parts[1:] {
		var found bool
		if _, rest, found = strings.Cut(rest, parts[0]); !found {
			t.Fatalf("%q is missing or out of order in:\n%s", parts[0], text)
		}
	}
}

func TestClusterTeardownResumesAfterAKillAtEveryStepEvenWithoutTheAPI(t *testing.T) {
	onlyInFull(t, "it repeats with real kills what the flow's own test proves at every call")
	takesTheClusterApart(t)
	join(t, "cp2")
	sums := useNode1(t)
	command := []string{"cluster", "--confirm", clusterID(t), "--backup", "backups", "--parallel", "1"}
	wake := suspendAfter(t, "cluster: recording", command...)
	for _, line := range []string{
		"cluster: backing up", "cluster: releasing", "node2: cordoning", "cluster: recording",
		"node1: stopping the kubelet", "node1: stopping containers", "node1: unmounting", "node1: deleting state", "node1: cleaning the network", "node2: verifying",
		"cp2: stopping the kubelet", "cp2: stopping containers", "cp2: unmounting", "cp2: deleting state", "cp1: stopping containers",
	} {
		killAt(t, line, command...)
		expect.Contains(t, onWorkstation(t, "cat .kube/config"), "client-key-data")
	}
	reboot(t, "cp1")
	expect.OK(t, teardown(t, append(command, "--dry-run")...), "from its record, since the API does not answer", "node1 is done")
	for _, line := range []string{"cp1: unmounting", "cp1: deleting state", "cp1: cleaning the network", "cluster: retiring"} {
		killAt(t, line, command...)
	}
	expect.OK(t, teardown(t, command...), "torn down", "backup  ")
	expectAllClean(t, append(machines, "cp2")...)
	expect.Equal(t, checksums(t, dataFolders), sums)
	expect.Equal(t, onWorkstation(t, "kubectl config get-contexts -o name; rm -r backups"), "")

	on(t, "node1", removeData)
	install(t)

	t.Log("the very first run wakes, now that a new cluster runs")
	expectUntouched := runScratchPod(t)
	expect.Exit(t, wake(), 1, "node1 stopped at stop-kubelet", "lost its claim on the machine")
	expectUntouched()
}

// quickly is for a run that waits out a machine which is off. A busy one still answers within it.
const quickly = "--ssh-timeout=5s"

func TestRecordNeverAppliesToANewClusterOnTheSameMachines(t *testing.T) {
	onlyInFull(t, "it builds two more clusters")
	takesTheClusterApart(t)
	old := clusterID(t)
	expect.OK(t, lab.Do(t.Context(), "stop", "node2"))
	expect.Error(t, teardown(t, "cluster", "--confirm", old, quickly), 3, "host-unreachable", "--skip-unreachable")
	killAt(t, "node1: stopping", "cluster", "--confirm", old, "--skip-unreachable", quickly)

	t.Log("the hardest case: the same CA, the machine's record still there, and an API that is down")
	on(t, "cp1", `cp -a /etc/kubernetes/pki/ca.* /root; kubeadm reset --force >/dev/null 2>&1; mkdir -p /etc/kubernetes/pki; mv /root/ca.* /etc/kubernetes/pki`)
	expect.OK(t, lab.DoWith(t.Context(), "LAB_ETCD_DATA=/srv/etcd", "create"))
	id := clusterID(t)
	on(t, "cp1", "mv /etc/kubernetes/manifests/kube-apiserver.yaml /root")
	expect.Eventually(t, func() error { return lab.On("cp1").Script(t.Context(), "! pgrep kube-apiserver").Err() })
	expect.Exit(t, teardown(t, "cluster", "--confirm", old), 3, "identity-mismatch: cp1 is no longer cluster "+old+"'s: it has been installed again", "--skip-unreachable")
	expect.Error(t, teardown(t, "host", "cp1", "--yes"), 2, "cp1 holds /srv/etcd/member", "--confirm ID")
	on(t, "cp1", "mv /root/kube-apiserver.yaml /etc/kubernetes/manifests")
	expect.Eventually(t, func() error { return lab.Kubectl(t.Context(), "get", "--raw", "/readyz").Err() })
	expect.Error(t, teardown(t, "cluster", "--confirm", old), 2, "is not the ID of the cluster", "--dry-run")

	t.Log("a machine that is skipped is left to the command in the summary")
	expect.OK(t, teardown(t, "host", "node1", "--yes"))
	join(t, "node1")
	expect.OK(t, lab.Do(t.Context(), "stop", "node1"))
	on(t, "cp1", "echo precious >/srv/etcd/mine")
	result := expect.Exit(t, teardown(t, "cluster", "--confirm", id, "--skip-unreachable", quickly), 0, "node1 was skipped", "except for 1 machine", "so move /srv/etcd/mine away first")
	for _, host := range []string{"node1", "node2"} {
		expect.OK(t, lab.Do(t.Context(), "start", host))
		on(t, host, "systemctl start containerd")
	}
	expect.OK(t, lab.Workstation.Script(t.Context(), commandAfter(t, result.Stdout, "Once it can be reached: ")+" --yes"))
	expect.OK(t, teardown(t, "host", "node2", "--yes"))
	expectAllClean(t, machines...)
	on(t, "cp1", "rm /srv/etcd/mine")
}

func TestExternalEtcdIsLeftAlone(t *testing.T) {
	onlyInFull(t, "it builds one more cluster of two control planes")
	withCleanMachines(t)
	removeHosts(t, "cp3")
	expect.OK(t, lab.DoWith(t.Context(), "LAB_EXTERNAL_ETCD=cp3", "create"))
	join(t, "cp2")
	const state = "systemctl show etcd -p MainPID -p ActiveState; ls /var/lib/etcd /etc/etcd"
	id, before := clusterID(t), on(t, "cp3", state)

	expect.OK(t, teardown(t, "node", "cp2", "--dry-run"), "the external etcd at https://10.201.0.13:2379 as it is")
	expect.Lacks(t, expect.OK(t, teardown(t, "node", "cp2", "--yes")), "etcd member")
	// It may first say that it waits for cp2's API server to be struck off.
	expect.Exit(t, teardown(t, "cluster", "--confirm", id, "--backup", "backups"), 3, "backup-impossible: the etcd at https://10.201.0.13:2379 is external", "without --backup")
	expect.Error(t, teardown(t, "backup", "backups"), 3, "none of the machines runs etcd", "--ssh-host 10.201.0.13")
	expect.OK(t, teardown(t, "backup", "backups", "--ssh-host", "10.201.0.13"))
	onWorkstation(t, `grep -qa /registry/minions/cp1 "$1/etcd.db"`, onlyBackup(t, "backups"))
	expect.Error(t, teardown(t, "cluster", "--confirm", id, "--ssh-host", "cp3"), 3, "cp3 is not proved to be a controller of this cluster: it runs no control plane", "--ssh-host")

	t.Log("a control plane that is skipped keeps the cluster alive, though not at the kubeconfig's server")
	join(t, "cp2")
	on(t, "cp2", "systemctl stop ssh")
	expect.Exit(t, teardown(t, "cluster", "--confirm", id, "--skip-unreachable"), 1, "✓ cp1", "the cluster still answers", "kubectl teardown host cp2 --confirm")
	expect.Contains(t, onWorkstation(t, "cat .kube/config"), "client-key-data")
	on(t, "cp2", "systemctl start ssh")
	expect.OK(t, lab.Do(t.Context(), "endpoint", "cp2"))
	expect.OK(t, teardown(t, "cluster", "--confirm", id), "cp1 was done before", "✓ cp2 is torn down", "the external etcd at https://10.201.0.13:2379, with this cluster's data")
	expect.OK(t, teardown(t, "host", "cp3", "--yes"), "nothing of Kubernetes left")
	expect.Equal(t, on(t, "cp3", state), before)

	removeHosts(t, "cp1", "cp2", "cp3")
}
