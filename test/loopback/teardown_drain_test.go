//go:build loopback

package loopback

import (
	"strings"
	"syscall"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/shell"
)

// In these, the test plays the kubelet: an evicted pod stays until the test confirms its end.

func (u *user) startTeardown(args ...string) *shell.Process {
	return u.Start(u.t.Context(), append([]string{"kubectl", "teardown", "node", "--skip-host", "--yes", "--allow", "no-capacity"}, args...)...)
}

func (u *user) isEvicted(pod string) bool {
	return expect.OK(u.t, u.kubectl("get", "pod", pod, "-o", "jsonpath={.metadata.deletionTimestamp}")) != ""
}

func (u *user) awaitEviction(pod string) {
	expect.OK(u.t, u.kubectl("wait", "--timeout", "3m", "--for", "jsonpath={.metadata.deletionTimestamp}", "pod/"+pod))
}

func (u *user) confirmEnd(pod string) {
	u.awaitEviction(pod)
	expect.OK(u.t, u.kubectl("delete", "pod", pod, "--force", "--grace-period", "0"))
}

func TestPodsGoByPriorityAndAReplacementIsNotChased(t *testing.T) {
	u := newUser(t)
	u.create(node("tiers", "", "", ""), pod("tiers-storage", "tiers", "ReplicaSet", "priorityClassName: system-node-critical,"),
		pod("tiers-0", "tiers", "StatefulSet", ""), pod("tiers-web", "tiers", "ReplicaSet", ""))
	process := u.startTeardown("tiers")
	u.awaitEviction("tiers-web")
	u.confirmEnd("tiers-0")
	u.create(pod("tiers-0", "elsewhere", "StatefulSet", ""), pod("tiers-late", "tiers", "ReplicaSet", ""))
	expect.Equal(t, u.isEvicted("tiers-storage"), false)

	for _, name := range []string{"tiers-web", "tiers-storage", "tiers-late"} {
		u.confirmEnd(name)
	}
	expect.Exit(t, process.Wait(), 0, "evicted  4 pods")
	expect.Equal(t, u.isEvicted("tiers-0"), false)
}

func TestLatePodIsJudgedLikeAnyOther(t *testing.T) {
	u := newUser(t)
	u.create(node("late", "", "", ""), pod("late-web", "late", "ReplicaSet", ""))
	process := u.startTeardown("late")
	u.awaitEviction("late-web")
	u.create(pod("late-bare", "late", "", ""))
	u.confirmEnd("late-web")
	expect.Exit(t, process.Wait(), 1, "since the preflight, unmanaged-pod: default/late-bare", "--force", "kubectl uncordon late")
	expect.Equal(t, u.isEvicted("late-bare"), false)
}

func TestBudgetThatNeedsTimeIsNamedAndWaitedFor(t *testing.T) {
	u := newUser(t)
	u.create(node("patient", "", "", ""), pod("patient", "patient", "ReplicaSet", ""),
		budget("shop", "patient", "minAvailable: 1", "expectedPods: 2, currentHealthy: 1, desiredHealthy: 1, disruptionsAllowed: 0"))
	const waiting = `waiting for the budget "shop" to allow evicting default/patient \(The disruption budget shop needs 1 healthy`
	process := u.startTeardown("patient")
	expect.Output(t, process.Output, waiting)
	expect.NoError(t, process.Signal(syscall.SIGINT))
	expect.Exit(t, process.Wait(), 1, "patient stopped at evict: interrupted while waiting for the budget", "run the same command again")
	expect.Exit(t, u.startTeardown("patient", "--timeout", "1s").Wait(), 1, "timed out after 1s")

	process = u.startTeardown("patient")
	expect.Output(t, process.Output, waiting)
	expect.OK(t, u.kubectl("patch", "pdb", "shop", "--subresource", "status", "-p", `{"status":{"currentHealthy":2,"disruptionsAllowed":1}}`))
	u.confirmEnd("patient")
	expect.Exit(t, process.Wait(), 0)
}

func TestNodeIsKeptUntilTheDrainedPodsVolumesDetach(t *testing.T) {
	u := newUser(t)
	volume := func(name string) string {
		return strings.ReplaceAll("{apiVersion: v1, kind: PersistentVolume, metadata: {name: NAME}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], "+
			"csi: {driver: d.example, volumeHandle: NAME}, claimRef: {namespace: default, name: NAME}}, status: {phase: Bound}}", "NAME", name)
	}
	const agents = `{"name": "kubernetes.io/csi/d.example^agents-disk", "devicePath": ""}`
	u.create(volume("agents-disk"), volume("apps-disk"),
		node("attached", "", "", "volumesAttached: ["+agents+", {name: kubernetes.io/csi/d.example^apps-disk, devicePath: ''}],"),
		pod("attached-agent", "attached", "DaemonSet", "volumes: [{name: v, persistentVolumeClaim: {claimName: agents-disk}}],"))
	process := u.startTeardown("attached")
	expect.Output(t, process.Output, "waiting for volume apps-disk to detach")
	// The DaemonSet's volume never detaches, and is not waited for.
	expect.OK(t, u.kubectl("patch", "node", "attached", "--subresource", "status", "--type", "merge", "-p", `{"status":{"volumesAttached":[`+agents+`]}}`))
	expect.Exit(t, process.Wait(), 0)
}

func TestAnotherNodeOfTheSameNameIsNotDeleted(t *testing.T) {
	u := newUser(t)
	u.create(node("reborn", "", "", ""), pod("reborn", "reborn", "ReplicaSet", ""))
	process := u.startTeardown("reborn")
	u.awaitEviction("reborn")
	expect.OK(t, u.kubectl("delete", "node", "reborn"))
	u.create(node("reborn", "", "", ""))
	u.confirmEnd("reborn")
	expect.Exit(t, process.Wait(), 1, "another Node has taken the name reborn")
	expect.OK(t, u.kubectl("get", "node", "reborn"))
}

func TestNodeThatDiesDuringTheDrainIsNotWaitedFor(t *testing.T) {
	u := newUser(t)
	for name, controller := range map[string]string{"stateless": "ReplicaSet", "stateful": "StatefulSet"} {
		u.create(node(name, "", "", ""), pod(name, name, controller, ""))
		process := u.startTeardown(name)
		u.awaitEviction(name)
		expect.OK(t, u.kubectl("patch", "node", name, "--subresource", "status", "-p", `{"status":{"conditions":[{"type":"Ready","status":"Unknown"}]}}`))
		if name == "stateful" {
			expect.Exit(t, process.Wait(), 1, "node-unfenced", "cut its power")
		} else {
			expect.Exit(t, process.Wait(), 0, "evicted  1 pod")
		}
	}
}
