//go:build lab

package lab_test

import (
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/shell"
	"github.com/kubectl-belay/belay/test/internal/workload"
)

func TestUsedNodeIsTornDownAndJoinsAgain(t *testing.T) {
	afterwards(t, "node1", removeData)
	withWorkers(t)
	for range rounds(5) {
		sums := useNode1(t)
		before := fingerprint(t, "node1")
		refused := expect.JSON[runDocument](t, expect.Exit(t, teardown(t, "node", "node1", "--yes", "-o", "json"), 3))
		expect.Equal(t, refused.blockers(), "unmanaged-pod default/debug\nunmanaged-pod default/scratch\nemptydir-data default/scratch\n"+
			"local-volume default/data\nlocal-volume default/inside")
		expect.OK(t, teardown(t, append(acceptingLoss, "--dry-run", "--verbose")...), "default/db-0", "volume-subpaths", "path /etc/kubernetes/kubelet.conf",
			"link cni0", "chain KUBE-FIREWALL", "/var/data (PersistentVolume data)", "/var/lib/kubelet/plugins/cache (volume data)", "/var/lib/kubelet/mine (not made by Kubernetes)")
		expect.Equal(t, fingerprint(t, "node1"), before)

		expect.OK(t, teardown(t, acceptingLoss...), "node1: unmounting", "torn down and verified", "/var/lib/kubelet/plugins/store/volume")
		expectClean(t, "node1")
		expect.Equal(t, checksums(t, dataFolders), sums)
		expect.Equal(t, on(t, "node1", "cd /var/lib/kubelet; echo * plugins/*"), "mine plugins plugins/cache plugins/store")
		expect.OK(t, teardown(t, "verify", "node1"))

		before = fingerprint(t, "node1")
		expect.OK(t, teardown(t, acceptingLoss...), "node1 was torn down on")
		expect.OK(t, teardown(t, "host", "node1", "--yes"), "nothing of Kubernetes left")
		expect.Equal(t, fingerprint(t, "node1"), before)
		expect.Equal(t, checksums(t, dataFolders), sums)

		on(t, "cp1", emptyCluster)
		join(t, "node1")
	}
}

func TestNodeStaysGoneAfterARebootAndSurvivesOneAfterItRejoins(t *testing.T) {
	withWorkers(t)
	if isFull() {
		const boot = "cat /proc/sys/kernel/random/boot_id"
		before := on(t, "node1", boot)
		killAt(t, "node1: verifying", "node", "node1", "--yes", "--reboot")
		expect.Lacks(t, on(t, "node1", boot), before)
	}
	result := expect.Exit(t, teardown(t, "node", "node1", "--yes", "--reboot"), 0, "rebooted  the machine")
	expectInOrder(t, result.Stderr, "cleaning the network", "node1: rebooting", "node1: verifying", "deleting the Node")
	expect.Eventually(t, func() error {
		return lab.On("node1").Script(t.Context(), `[ "$(systemctl show kubelet -p NRestarts --value)" -ge 2 ]`).Err()
	})
	expectClean(t, "node1")
	expect.OK(t, teardown(t, "verify", "node1"))

	join(t, "node1")
	reboot(t, "node1")
	expectRunsAPod(t, "node1")
}

// runUntil starts the teardown of node1, and returns as a step starts.
func runUntil(t *testing.T, step string) *shell.Process {
	process := workstation().Start(t.Context(), append([]string{"kubectl", "teardown"}, acceptingLoss...)...)
	expect.Output(t, process.Output, "node1: "+step)
	return process
}

func TestSameCommandFinishesAfterAKillAtEveryStep(t *testing.T) {
	afterwards(t, "node1", removeData)
	withWorkers(t)
	sums := useNode1(t)
	for _, step := range []string{
		"cordoning", "evicting pods", "checking that volumes", "stopping the kubelet", "stopping containers",
		"unmounting", "deleting state", "cleaning the network", "verifying", "deleting the Node",
	} {
		if step == "stopping containers" { // a kill seldom lands in the middle of a step, so leave one half done
			on(t, "node1", "systemctl stop kubelet; rm -f /var/lib/kubelet/pki/kubelet-client-2*")
		}
		killAt(t, "node1: "+step, acceptingLoss...)
		expect.Equal(t, checksums(t, dataFolders), sums)
	}
	expect.OK(t, teardown(t, acceptingLoss...))
	expectClean(t, "node1")
	expect.Equal(t, checksums(t, dataFolders), sums)
}

// stubborn ignores SIGTERM, and is never evicted, so it holds a run at "stopping containers" for its grace period.
var stubborn = workload.Controller("DaemonSet", "stubborn", "", `nodeSelector: {kubernetes.io/hostname: node1}, terminationGracePeriodSeconds: 8, `+
	`containers: [{name: main, image: "lab.internal/busybox:1", command: [sleep, "2147483647"]}]`)

func TestSameCommandFinishesAfterACutBastionAndAReboot(t *testing.T) {
	onlyInFull(t, "it repeats the resumption that the kills prove, with two more ways to stop a run")
	afterwards(t, "node1", removeData)
	withWorkers(t)
	expect.OK(t, lab.Apply(t.Context(), stubborn))
	sums := useNode1(t)
	admin(t, "rollout", "status", "--timeout", "3m", "daemonset/stubborn")

	process := runUntil(t, "stopping containers")
	on(t, "bastion", `for pid in $(pgrep -u ops sshd); do kill -KILL $pid; done`)
	expect.Exit(t, process.Wait(), 1, "node1 stopped at stop-containers", "run the same command again")

	process = runUntil(t, "stopping containers")
	reboot(t, "node1")
	_ = process.Signal(syscall.SIGKILL) // its keepalives would take a minute to notice
	process.Wait()

	expect.OK(t, teardown(t, acceptingLoss...), "/var/lib/kubelet/plugins/cache (volume data)")
	expectClean(t, "node1")
	expect.Equal(t, checksums(t, dataFolders), sums)
}

func TestOnATerminalItAsksAndCtrlCStopsAtASafePoint(t *testing.T) {
	withWorkers(t)
	expect.OK(t, lab.Apply(t.Context(), stubborn))
	admin(t, "rollout", "status", "--timeout", "3m", "daemonset/stubborn")
	answering := func(keys string) *shell.Terminal {
		terminal := workstation().OnTerminal(t.Context(), "kubectl", "teardown", "node", "node1")
		expect.Output(t, terminal.Output, `(?s)Plan for.*remove +the kubelet, 2 containers.*Tear down node1 from context "kubernetes-admin@kubernetes"\? \[y/N\]`)
		terminal.Type(keys)
		return terminal
	}
	before := fingerprint(t, "node1")
	expect.Exit(t, answering("n\n").Wait(), 3, "Nothing was changed")
	expect.Equal(t, fingerprint(t, "node1"), before)

	terminal := answering("y\n")
	expect.Output(t, terminal.Output, `\x1b\[Knode1: stopping containers`)
	terminal.Type("\x03")
	expect.Exit(t, terminal.Wait(), 1, "node1 stopped at stop-containers: interrupted while waiting for container", "run the same command again")
	on(t, "node1", "pgrep -x sleep")
	expect.OK(t, teardown(t, "node", "node1", "--yes", "--grace-period", "0"))
	expectClean(t, "node1")
}

// holdBusy mounts something in the kubelet's folder and keeps a process in it, until the test releases it.
func holdBusy(t *testing.T, host string) (point string, release func()) {
	point = "/var/lib/kubelet/plugins/kubernetes.io/csi/driver/busy/globalmount"
	on(t, host, `mkdir -p /srv/busy $1; echo precious >/srv/busy/file; mount --bind /srv/busy $1
		systemd-run --quiet --collect --unit holder --service-type exec --working-directory $1 sleep infinity`, point)
	afterwards(t, host, "systemctl stop holder 2>/dev/null || :; umount "+point+" 2>/dev/null || :; rm -r /srv/busy")
	return point, func() { on(t, host, "systemctl stop holder") }
}

func TestAfterAFailureNoFurtherNodeStarts(t *testing.T) {
	withWorkers(t)
	point, release := holdBusy(t, "node1")
	workers := []string{"node", "-l", "!node-role.kubernetes.io/control-plane", "--yes"}
	result := expect.Exit(t, teardown(t, workers...), 1, point+" will not unmount: it is held by sleep (process ",
		"✗ node1 stopped at unmount", "! node2 is cordoned, and nothing else was done to it", "release the mount")
	expect.OK(t, workstation().Script(t.Context(), commandAfter(t, result.Stdout, "To keep it instead: ")), "node2 uncordoned")
	expect.Lacks(t, result.Output, "uncordon node1", "node2: evicting")
	if !regexp.MustCompile(`(?s)node2: cordoning.*node1: evicting`).MatchString(result.Stderr) {
		t.Errorf("both should be cordoned first: %s", result)
	}
	expect.Equal(t, on(t, "node1", "cat $1/file", point), "precious")

	release()
	result = expect.Exit(t, teardown(t, append(workers, "--parallel", "2")...), 0, "✓ node1", "✓ node2", "node2: evicting")
	if strings.Index(result.Stderr, "node2: evicting") > strings.Index(result.Stderr, "node1: deleting the Node") {
		t.Errorf("they should overlap: %s", result)
	}
	expectClean(t, "node1")
	expectClean(t, "node2")
	expect.Equal(t, on(t, "node1", "cat /srv/busy/file"), "precious")
	expect.OK(t, teardown(t, workers...), "node2 was torn down on")
}

func TestOnePodsLongGracePeriodIsNotItsNeighbours(t *testing.T) {
	onlyInFull(t, "it repeats with a real wait what the containers' own test proves")
	withWorkers(t)
	container := func(onTerm string) string {
		return `volumes: [{name: v, hostPath: {path: /srv}}], containers: [{name: main, image: "lab.internal/busybox:1", volumeMounts: [{name: v, mountPath: /v}], ` +
			`command: [sh, -c, "trap '` + onTerm + `' TERM; while :; do sleep 2147483647 & wait; done"]}]`
	}
	expect.OK(t, lab.Apply(t.Context(), workload.Pod("deaf", "node1", container(":"))+
		workload.Pod("slow", "node1", "terminationGracePeriodSeconds: 36000, "+container("sleep 33; touch /v/finished; exit"))))
	admin(t, "wait", "--timeout", "3m", "--for", "condition=Ready", "pod/deaf", "pod/slow")
	on(t, "node1", "systemctl stop kubelet") // so that the teardown itself must stop them
	expect.OK(t, teardown(t, "node", "node1", "--yes", "--force", "--timeout", "3m"))
	on(t, "node1", "rm /srv/finished")
	expectClean(t, "node1")
}
