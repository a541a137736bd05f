//go:build lab

package lab_test

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/shell"
	"github.com/kubectl-belay/belay/test/internal/workload"
)

// afterwards runs a script on a host when the test has ended.
func afterwards(t *testing.T, host, script string) {
	t.Cleanup(func() { expect.OK(t, lab.On(host).Script(context.WithoutCancel(t.Context()), script)) })
}

func teardown(t *testing.T, args ...string) shell.Result {
	return kubectl(t, append([]string{"teardown"}, args...)...)
}

// acceptingLoss tears down node1 whatever runs on it.
var acceptingLoss = []string{"node", "node1", "--yes", "--force", "--delete-emptydir-data", "--allow", "local-volume,no-capacity"}

func isFull() bool { return os.Getenv("BELAY_TEST_FULL") != "" }

// rounds is 1, or full under `make test-full`.
func rounds(full int) int {
	if isFull() {
		return full
	}
	return 1
}

// someOrAll gives all the kills under `make test-full`, and otherwise every nth, ending with the last.
// The flows' own tests fail every call in turn.
func someOrAll(nth int, lines ...string) []string {
	var chosen []string
	for i, line := range lines {
		if isFull() || (len(lines)-1-i)%nth == 0 {
			chosen = append(chosen, line)
		}
	}
	return chosen
}

func onlyInFull(t *testing.T, because string) {
	if !isFull() {
		t.Skip("only make test-full runs this, because " + because)
	}
}

func localVolume(name, path string) string {
	return "---\n{apiVersion: v1, kind: PersistentVolume, metadata: {name: " + name + "}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], " +
		"local: {path: " + path + "}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node1]}]}]}}}}\n" +
		"---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: " + name + "}, spec: {volumeName: " + name +
		", accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}\n"
}

// dataFolders hold what must survive. Two of them lie inside what a teardown deletes.
const dataFolders = "/var/data /var/lib/kubelet/plugins/store/volume /var/lib/kubelet/plugins/cache /var/lib/kubelet/mine"

// useNode1 puts every kind of workload on it, and gives the checksums of its data.
func useNode1(t *testing.T) string {
	on(t, "node1", `for folder in `+dataFolders+`; do mkdir -p $folder/sub; head -c 65536 /dev/urandom | tee $folder/file >$folder/sub/file; done
		mkdir -p /var/lib/kubelet/plugins/sockets-only; timeout 0.2 socat UNIX-LISTEN:/var/lib/kubelet/plugins/sockets-only/csi.sock,unlink-close=0 /dev/null || :`)
	expect.OK(t, lab.Apply(t.Context(), workload.Everyday()+
		localVolume("data", "/var/data")+localVolume("inside", "/var/lib/kubelet/plugins/store/volume")+
		workload.Controller("StatefulSet", "db", "", "volumes: [{name: d, persistentVolumeClaim: {claimName: data}}, {name: i, persistentVolumeClaim: {claimName: inside}}], "+
			"containers: ["+workload.Idle("volumeMounts: [{name: d, mountPath: /data}, {name: d, mountPath: /sub, subPath: sub}, {name: i, mountPath: /inside}]")+"]")+
		workload.Pod("scratch", "node1", "volumes: [{name: d, emptyDir: {}}, {name: m, emptyDir: {medium: Memory}}, {name: c, hostPath: {path: /var/lib/kubelet/plugins/cache}}], "+
			"containers: ["+workload.Idle("volumeMounts: [{name: d, mountPath: /d}, {name: m, mountPath: /m}, {name: c, mountPath: /c}]")+"]")+
		"---\n{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}}\n"))
	on(t, "cp1", workload.AwaitEveryday+"\nkubectl rollout status --timeout 3m statefulset/db; kubectl wait --timeout 3m --for condition=Ready pod/scratch")
	return checksums(t, dataFolders)
}

// removeData is for the end of a test that called useNode1.
const removeData = "rm -rf /var/data /var/lib/kubelet/plugins/store /var/lib/kubelet/plugins/cache /var/lib/kubelet/mine /var/lib/belay"

// checksums are of the files on node1.
func checksums(t *testing.T, folders string) string {
	t.Helper()
	return checksumsOn(t, "node1", folders)
}

func checksumsOn(t *testing.T, host, folders string) string {
	t.Helper()
	sums := on(t, host, "find "+folders+" -type f -exec sha256sum {} + | sort")
	if sums == "" {
		t.Fatalf("no files in %s", folders)
	}
	return sums
}

// expectClean looks for itself, and does not take the plugin's word.
func expectClean(t *testing.T, host string) {
	t.Helper()
	expect.Equal(t, admin(t, "get", "node", host, "--ignore-not-found"), "")
	expectCleanMachine(t, host)
}

// leftovers prints what a machine still has of Kubernetes. A probe that fails stops it: grep and pgrep
// exit 1 where nothing matches, and higher where they could not look.
const leftovers = `search() { "$@" || [ $? = 1 ]; }
search grep -E ' /var/lib/kubelet/|/k8s.io/|/sandboxes/|/netns/cni-' /proc/self/mountinfo
case $(systemctl show containerd -p ActiveState --value) in
active)
	ctr -n k8s.io containers list --quiet
	ctr --version | grep -q ' 1\.6\.' || ctr -n k8s.io sandboxes list | tail -n +2 ;;
inactive) ! systemctl is-enabled --quiet containerd || echo "containerd is enabled, and does not run" ;;
*) echo "containerd cannot be asked" ;;
esac
search pgrep -af 'sleep 2147483[6]47'
search pgrep -af '^[^ ]*containerd-shim.*k8s[.]io'
search pgrep -a '^(etcd|kube-|flanneld)'
links=$(ip -o link)
echo "$links" | search grep -E 'cni0|veth|flannel.1|kube-'
rules=$(iptables-save)
echo "$rules" | search grep -E 'KUBE-(FIREWALL|SERVICES)|CNI-[0-9a-f]{24}|FLANNEL'
for path in /sys/fs/cgroup/kubepods* /sys/fs/cgroup/*/kubepods* /etc/kubernetes/*.conf /etc/kubernetes/pki/* \
	/etc/cni/net.d/10-lab.conflist /etc/cni/net.d/10-bridge.conf /var/lib/cni/networks/lab \
	/etc/cni/net.d/10-flannel.conflist /var/lib/cni/networks/cbr0 /var/lib/cni/flannel /run/flannel \
	/etc/kubernetes/manifests/* /etc/kubernetes/config /etc/etcd /var/lib/etcd/* /srv/etcd/member \
	/var/lib/kubernetes /var/lib/kube-proxy /var/lib/kubelet/kubeconfig /var/lib/kubelet/*.key \
	/var/lib/kubelet/pods/* /var/lib/kubelet/pki/* /var/lib/kubelet/*.yaml /var/log/pods/* /var/log/containers/* \
	/var/lib/containerd/io.containerd.grpc.v1.cri/*/*; do
	[ ! -e "$path" ] && [ ! -L "$path" ] || echo "$path"
done`

func expectCleanMachine(t *testing.T, host string) {
	t.Helper()
	expect.Equal(t, on(t, host, leftovers), "")
}

func TestProbeForLeftoversSeesANodeAndFailsWhereItCannotLook(t *testing.T) {
	expect.Contains(t, on(t, "cp1", leftovers), "/k8s.io/", "kube-apiserver", "KUBE-FIREWALL", "/var/lib/etcd/member")
	for _, program := range []string{"grep", "ctr", "pgrep", "ip", "iptables-save"} {
		broken := `dir=$(mktemp -d); trap 'rm -r $dir' EXIT; echo 'exit 2' >$dir/$1; chmod +x $dir/$1; PATH=$dir:$PATH` + "\n"
		if result := lab.On("cp1").Script(t.Context(), broken+leftovers, program); result.Code == 0 {
			t.Errorf("it passes without %s", program)
		}
	}
}

// fingerprint changes with the first thing that any step does to a node.
func fingerprint(t *testing.T, host string) string {
	t.Helper()
	return on(t, "cp1", `kubectl get node $1 --ignore-not-found -o jsonpath='{.metadata.uid} {.spec.unschedulable}'
		kubectl get pods --field-selector spec.nodeName=$1 -o jsonpath='{.items[*].metadata.uid} {.items[*].metadata.deletionTimestamp}'`, host) +
		on(t, host, `systemctl show containerd kubelet -p MainPID; ls -lR --full-time /etc/kubernetes /etc/cni /var/lib/belay 2>/dev/null || :`)
}

type runDocument struct {
	ID, Result string
	Blockers   []struct{ Code, Node, Object, Message, Hint string }
}

// blockers gives "CODE OBJECT" for each, one to a line.
func (d runDocument) blockers() string {
	var lines []string
	for _, b := range d.Blockers {
		lines = append(lines, b.Code+" "+b.Object)
	}
	return strings.Join(lines, "\n")
}

func reboot(t *testing.T, host string) {
	expect.OK(t, lab.Do(t.Context(), "stop", host))
	expect.OK(t, lab.Do(t.Context(), "start", host))
	expect.Eventually(t, func() error { return lab.On(host).Script(t.Context(), "systemctl is-active containerd").Err() })
}

func expectRunsAPod(t *testing.T, node string) {
	t.Helper()
	expect.OK(t, lab.Apply(t.Context(), workload.Pod("proof", node, "containers: ["+workload.Idle()+"]")))
	on(t, "cp1", "kubectl wait --timeout 3m --for condition=Ready pod/proof; kubectl delete pod proof")
}
