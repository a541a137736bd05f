//go:build lab

package lab_test

import (
	"context"
	"slices"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/workload"
)

// agent is a layout that `lab agent` builds on node3.
type agent struct {
	program, name, unit string
	// root is the kubelet's, and store and socket are containerd's.
	root, store, socket string
	// kept are the distribution's folders that must stay as they are, and uninstall is its own command.
	kept, uninstall string
}

func (a agent) data() string { return "/var/srv/" + a.program }

var (
	k3sAgent = agent{
		program: "k3s", name: "k3s", unit: "k3s-agent",
		root: "/var/lib/kubelet", store: "/var/srv/k3s/agent/containerd", socket: "/run/k3s/containerd/containerd.sock",
		kept:      "/var/srv/k3s/agent/images /etc/rancher",
		uninstall: "env K3S_DATA_DIR=/var/srv/k3s /usr/local/bin/k3s-agent-uninstall.sh",
	}
	rke2Agent = agent{
		program: "rke2", name: "RKE2", unit: "rke2-agent",
		root: "/var/srv/kubelet", store: "/var/srv/rke2/agent/containerd", socket: "/run/k3s/containerd/containerd.sock",
		kept:      "/var/srv/rke2/agent/images /etc/rancher",
		uninstall: "env RKE2_DATA_DIR=/var/srv/rke2 /usr/local/bin/rke2-uninstall.sh",
	}
	k0sWorker = agent{
		program: "k0s", name: "k0s", unit: "k0sworker",
		root: "/var/srv/k0s/kubelet", store: "/var/srv/k0s/containerd", socket: "/run/k0s/containerd.sock",
		kept:      "/var/srv/k0s/images /etc/k0s",
		uninstall: "/usr/local/bin/k0s reset --data-dir /var/srv/k0s",
	}
)

var (
	withoutOptIn    = []string{"node", "node3", "--yes", "--force", "--allow", "local-volume"}
	removingNode3   = append(slices.Clone(withoutOptIn), "--allow", "untested-distribution")
	cleaningNode3   = []string{"host", "node3", "--yes", "--allow", "untested-distribution"}
	passwordSecrets = []string{"secret", "--namespace", "kube-system", "--ignore-not-found", "node3.node-password.k3s", "node3.node-password.rke2"}
)

// withNode3 joins it with one of the lab's commands, and takes it out of the cluster and the lab afterwards.
func withNode3(t *testing.T, command ...string) {
	withWorkers(t)
	t.Cleanup(func() {
		ctx := context.WithoutCancel(t.Context())
		removeHosts(t, "node3")
		expect.OK(t, lab.Kubectl(ctx, "delete", "node", "node3", "--ignore-not-found"))
		expect.OK(t, lab.Kubectl(ctx, append([]string{"delete"}, passwordSecrets...)...))
	})
	expect.OK(t, lab.Do(t.Context(), append(command, "node3")...))
}

// useNode3 gives it a pod with a volume in the folder, and a foreign mount in the kubelet's root. It also starts a
// DaemonSet, which no drain removes, and which needs two seconds to save its work in /var/saved.
func useNode3(t *testing.T, volumes, root string) {
	on(t, "node3", `mkdir -p $1/pvc /var/foreign /var/saved $2/plugins/kubernetes.io/csi/disk/globalmount
		head -c 65536 /dev/urandom | tee $1/pvc/file >/var/foreign/file
		mount --bind /var/foreign $2/plugins/kubernetes.io/csi/disk/globalmount`, volumes, root)
	const onNode3 = "{nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node3]}]}]}"
	expect.OK(t, lab.Apply(t.Context(),
		"{apiVersion: v1, kind: PersistentVolume, metadata: {name: pvc}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], "+
			"local: {path: "+volumes+"/pvc}, nodeAffinity: {required: "+onNode3+"}}}\n"+
			"---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: pvc}, spec: {volumeName: pvc, storageClassName: '', "+
			"accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}\n"+
			workload.Pod("db", "node3", "volumes: [{name: d, persistentVolumeClaim: {claimName: pvc}}], containers: ["+
				workload.Idle("volumeMounts: [{name: d, mountPath: /data}]")+"]")+
			workload.Controller("DaemonSet", "saver", "", "nodeSelector: {kubernetes.io/hostname: node3}, "+
				"volumes: [{name: s, hostPath: {path: /var/saved}}], containers: [{name: main, image: 'lab.internal/busybox:1', "+
				`command: [sh, -c, "trap 'sleep 2; echo all >/saved/work; exit' TERM; touch /saved/started; sleep 2147483647 & wait"], `+
				"volumeMounts: [{name: s, mountPath: /saved}]}]")))
	on(t, "cp1", "kubectl rollout status --timeout 3m daemonset/saver; kubectl wait --timeout 3m --for condition=Ready pod/db")
	expect.Eventually(t, func() error { return lab.On("node3").Script(t.Context(), "[ -e /var/saved/started ]").Err() })
}

// use gives a function that checks, without the plugin's word, that the agent is gone and its data whole.
func (a agent) use(t *testing.T) (expectTornDown func()) {
	withNode3(t, "agent", a.program)
	useNode3(t, a.data()+"/storage", a.root)
	precious := a.data() + "/storage/pvc /var/foreign " + a.kept + " " + a.store + "/io.containerd.content.v1.content"
	before := checksumsOn(t, "node3", precious)
	return func() {
		t.Helper()
		expect.Equal(t, admin(t, "get", "node", "node3", "--ignore-not-found"), "")
		expect.Equal(t, on(t, "node3", leftovers+"\n"+agentLeftovers, a.unit, a.data(), a.root, a.store), "")
		expect.Equal(t, checksumsOn(t, "node3", precious), before)
	}
}

func expectGracePeriodWasGiven(t *testing.T) {
	t.Helper()
	expect.Equal(t, on(t, "node3", "cat /var/saved/work"), "all")
}

// agentLeftovers follows leftovers, and takes the unit, the data folder, the kubelet's root and containerd's.
const agentLeftovers = `systemctl is-enabled $1 | search grep -vx disabled
search pgrep -ax 'kubelet|containerd|k3s|rke2|k0s'
search grep -E " $3/| /run/k[03]s/" /proc/self/mountinfo
for path in $2/agent/*.crt $2/agent/*.key $2/agent/*.kubeconfig $2/agent/etc/*.json $2/agent/etc/cni/net.d/* $2/*.conf \
	$3/pods/* $3/pki/* $4/io.containerd.grpc.v1.cri/*/*; do
	[ ! -e "$path" ] || echo "$path"
done`

// expectNoContainerRecords asks the agent's containerd, which is started for that.
func (a agent) expectNoContainerRecords(t *testing.T) {
	t.Helper()
	expect.Equal(t, on(t, "node3", `PATH=$1/bin:$1/data/current/bin:/opt:$PATH
		systemd-run --quiet --unit probe -p Type=notify "$(command -v containerd)" --root $2 --state /run/probe --address /run/probe.sock
		ctr --address /run/probe.sock --namespace k8s.io containers list --quiet
		ctr --version | grep -q ' 1\.6\.' || ctr --address /run/probe.sock --namespace k8s.io sandboxes list | tail -n +2
		systemctl stop probe`, a.data(), a.store), "")
}

func (a agent) joinAgain(t *testing.T) {
	t.Helper()
	admin(t, "delete", "daemonset", "saver")
	on(t, "node3", "systemctl --quiet enable --now $1", a.unit)
	on(t, "cp1", "kubectl wait --timeout 3m --for create node/node3; kubectl wait --timeout 3m --for condition=Ready node/node3")
	expectRunsAPod(t, "node3")
}

func restartNode3(t *testing.T) {
	expect.OK(t, lab.Do(t.Context(), "stop", "node3"))
	expect.OK(t, lab.Do(t.Context(), "start", "node3"))
}

func TestAgentIsTornDownWithItsDataWholeAndJoinsAgain(t *testing.T) {
	for _, a := range []agent{k3sAgent, rke2Agent, k0sWorker} {
		t.Run(a.name, func(t *testing.T) {
			if a != k3sAgent {
				onlyInFull(t, "the layouts share their steps")
			}
			expectTornDown := a.use(t)
			disk := a.data() + "/storage/disk"
			on(t, "node3", "mkdir $1; mount -t tmpfs disk $1; echo mine >$1/file", disk)

			before := fingerprint(t, "node3")
			expect.Error(t, teardown(t, withoutOptIn...), 3, "untested-distribution: node3 runs "+a.name, "--allow untested-distribution")
			expect.Error(t, teardown(t, cleaningNode3...), 3, "cluster-alive", "kubectl teardown node node3")
			expect.Exit(t, teardown(t, "verify", "node3"), 1)
			expect.Equal(t, fingerprint(t, "node3"), before)

			result := teardown(t, removingNode3...)
			t.Log(result.Output)
			expect.OK(t, result, "torn down and verified", a.data()+"/storage/pvc (PersistentVolume pvc)", a.uninstall,
				"would delete what was kept in", "still mounted at "+disk)
			expectTornDown()
			expectGracePeriodWasGiven(t)
			a.expectNoContainerRecords(t)
			expect.Equal(t, admin(t, append([]string{"get"}, passwordSecrets...)...), "")
			expect.Equal(t, on(t, "node3", "cat $1/file; umount $1", disk), "mine")
			expect.OK(t, teardown(t, "verify", "node3"), "nothing of Kubernetes left", "Nothing is mounted under")

			// As after a reinstall, which the old hash in the cluster would refuse.
			on(t, "node3", "rm -f /etc/rancher/node/password")
			a.joinAgain(t)
		})
	}
}

func TestAgentsTeardownSurvivesAKillAtEachStepAndAReboot(t *testing.T) {
	onlyInFull(t, "it builds three hosts, and runs each teardown many times")
	for _, a := range []agent{k3sAgent, rke2Agent, k0sWorker} {
		t.Run(a.name, func(t *testing.T) {
			expectTornDown := a.use(t)
			for _, line := range []string{"cordoning", "evicting pods", "checking that volumes", "stopping the kubelet", "stopping containers"} {
				killAt(t, "node3: "+line, removingNode3...)
			}
			t.Log("the power fails while containerd still has the containers' records")
			restartNode3(t)
			for _, line := range []string{"unmounting", "deleting state", "cleaning the network", "verifying"} {
				killAt(t, "node3: "+line, removingNode3...)
			}
			if a != k0sWorker {
				killAt(t, "node3: deleting the node's password", removingNode3...)
			}
			expect.OK(t, teardown(t, append(slices.Clone(removingNode3), "--reboot")...), "torn down and verified", "Nothing is mounted under")
			expectTornDown()
			a.expectNoContainerRecords(t)
			a.joinAgain(t)
		})
	}
}

func TestAgentThatIsStoppedIsCleanedOnlyOnceItsNodeIsGone(t *testing.T) {
	onlyInFull(t, "it builds one more host")
	expectTornDown := k3sAgent.use(t)
	expect.OK(t, teardown(t, "drain", "node3", "--reboot", "--yes", "--force", "--allow", "local-volume,untested-distribution"), "rebooted, and back at work")
	on(t, "node3", "rm -f /var/saved/work")
	expect.Eventually(t, func() error {
		return lab.On("node3").Script(t.Context(), "[ $(pgrep -cfx 'sleep 2147483647') -ge 2 ]").Err()
	})

	t.Log("its kubelet knows only a proxy inside the agent, whose silence must not pass for the cluster's")
	on(t, "node3", "systemctl stop k3s-agent")
	withoutContexts := workstation().With("KUBECONFIG=/dev/null").Run(t.Context(), teardownLine(cleaningNode3)...)
	expect.Error(t, withoutContexts, 3, "which still lists it", "kubectl teardown node node3")

	t.Log("a layout that differs is refused")
	on(t, "node3", "mkdir -p /var/srv/k3s/server/db")
	expect.Error(t, teardown(t, removingNode3...), 3, "it is a server of k3s", "(1) kubectl teardown drain node3")
	on(t, "node3", "rm -r /var/srv/k3s/server; echo 'data-dir: /var/moved' >/etc/rancher/k3s/config.yaml.d/99.yaml")
	expect.Error(t, teardown(t, removingNode3...), 3, "it runs k3s, but lacks /var/moved/", "--skip-host")
	on(t, "node3", "rm /etc/rancher/k3s/config.yaml.d/99.yaml")

	admin(t, "delete", "node", "node3")
	expect.OK(t, teardown(t, cleaningNode3...), "torn down and verified")
	expectTornDown()
	expectGracePeriodWasGiven(t)
	k3sAgent.expectNoContainerRecords(t)
	t.Log("the cluster still has the password's hash, and the machine the password")
	k3sAgent.joinAgain(t)
}

func TestOtherRuntimeIsDrivenThroughCrictl(t *testing.T) {
	onlyInFull(t, "crictl takes minutes to build")
	withNode3(t, "cri-join")
	useNode3(t, "/var/volumes", "/var/lib/kubelet")
	on(t, "node3", `ctr --namespace moby images import /opt/images/busybox.tar
		ctr --namespace moby run --detach --null-io lab.internal/busybox:1 mine sleep 1000000
		iptables -N DOCKER-USER; iptables -A FORWARD -j DOCKER-USER`)
	const others = "ctr --namespace moby tasks list; ctr --namespace k8s.io images list --quiet; iptables-save | grep DOCKER"
	before := checksumsOn(t, "node3", "/var/volumes /var/foreign") + on(t, "node3", others)

	expect.Error(t, teardown(t, withoutOptIn...), 3, "untested-distribution: node3 runs the runtime at /run/other/cri.sock", "--allow")
	on(t, "node3", "mv /usr/local/bin/crictl /opt")
	expect.Error(t, teardown(t, removingNode3...), 3, "is not containerd, and it lacks crictl", "--skip-host")
	on(t, "node3", "mv /opt/crictl /usr/local/bin")

	killAt(t, "node3: stopping containers", removingNode3...)
	result := teardown(t, append(slices.Clone(removingNode3), "--trace")...)
	expect.OK(t, result, "torn down and verified", "crictl_list_ids")
	expect.Lacks(t, result.Output, "containerd_")
	expectGracePeriodWasGiven(t)
	expectClean(t, "node3")
	expect.Equal(t, checksumsOn(t, "node3", "/var/volumes /var/foreign")+on(t, "node3", others), before)

	t.Log("without its Node, a container that ignores the signal is killed, and a hostPath is kept")
	admin(t, "delete", "daemonset", "saver")
	expect.OK(t, lab.Do(t.Context(), "cri-join", "node3"))
	const store = "/var/lib/kubelet/plugins/kubernetes.io/store"
	on(t, "node3", "mkdir -p $1; echo precious >$1/file", store)
	expect.OK(t, lab.Apply(t.Context(), workload.Pod("deaf", "node3", "volumes: [{name: s, hostPath: {path: "+store+"}}], "+
		"containers: [{name: main, image: 'lab.internal/busybox:1', command: [sleep, '2147483647'], volumeMounts: [{name: s, mountPath: /s}]}]")))
	on(t, "cp1", "kubectl wait --timeout 3m --for condition=Ready pod/deaf")
	on(t, "node3", "systemctl stop kubelet")
	admin(t, "delete", "node", "node3")
	expect.OK(t, teardown(t, cleaningNode3...), "torn down and verified", store+" (volume data)")
	expectClean(t, "node3")
	expect.Equal(t, on(t, "node3", "cat $1/file", store), "precious")
}
