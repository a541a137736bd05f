//go:build loopback

package loopback

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
)

const noDisruptions = "expectedPods: 1, currentHealthy: 1, desiredHealthy: 1, disruptionsAllowed: 0"

// withMetadata adds fields to an object's metadata.
func withMetadata(object, fields string) string {
	return strings.Replace(object, "metadata: {", "metadata: {"+fields+", ", 1)
}

// boundVolume is bound to the claim of the same name. source is more fields of its spec.
func boundVolume(name, source string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s}, "+
		"spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], %s, "+
		"claimRef: {namespace: default, name: %[1]s}}, status: {phase: Bound}}", name, source)
}

func csiVolume(name, driver string) string {
	return boundVolume(name, "csi: {driver: "+driver+", volumeHandle: "+name+"}")
}

// using is a field of a pod's spec.
func using(claim string) string {
	return "volumes: [{name: v, persistentVolumeClaim: {claimName: " + claim + "}}],"
}

// attachment has a finalizer, as its driver would give it.
func attachment(volume, node string) string {
	return fmt.Sprintf("{apiVersion: storage.k8s.io/v1, kind: VolumeAttachment, "+
		"metadata: {name: %s-on-%s, finalizers: [example.com/attacher]}, "+
		"spec: {attacher: d.example, nodeName: %[2]s, source: {persistentVolumeName: %[1]s}}}", volume, node)
}

func (u *user) patchStatus(kind, name, status string) {
	u.t.Helper()
	patch := `{"status":` + status + `}`
	expect.OK(u.t, u.kubectl("patch", kind, name, "--subresource", "status", "--type", "merge", "-p", patch))
}

func (u *user) finishDetach(attachment string) {
	u.t.Helper()
	expect.OK(u.t, u.kubectl("patch", "volumeattachment", attachment, "-p", `{"metadata":{"finalizers":null}}`))
	expect.OK(u.t, u.kubectl("delete", "volumeattachment", attachment, "--ignore-not-found"))
}

// grantReleasedRole gives the user "veteran" just what the manual of the first release asked for.
func (u *user) grantReleasedRole() {
	u.t.Helper()
	const name = "veteran"
	u.create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: `+name+`}, rules: [
		{apiGroups: [""], resources: [namespaces], verbs: [get]},
		{apiGroups: [""], resources: [nodes], verbs: [get, list, patch, delete]},
		{apiGroups: [""], resources: [pods], verbs: [get, list, watch]},
		{apiGroups: [""], resources: [pods/eviction], verbs: [create]},
		{apiGroups: ["", policy], resources: [persistentvolumes, poddisruptionbudgets], verbs: [list]},
		{apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get]},
		{apiGroups: [""], resources: [services], verbs: [get, list, delete]}]}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: `+name+`},
		roleRef: {kind: ClusterRole, name: `+name+`}, subjects: [{kind: User, name: `+name+`}]}`)
	expect.Eventually(u.t, func() error { return u.kubectl("auth", "can-i", "list", "pods", "--as", name).Err() })
}

func TestStoppedPodThatOnlyAFinalizerHoldsIsLeftWithIt(t *testing.T) {
	u := newUser(t)
	const finalizer = "finalizers: [example.com/reporter]"
	u.create(node("held", "", "", ""),
		withMetadata(pod("held-before", "held", "", ""), finalizer),
		withMetadata(pod("held-later", "held", "ReplicaSet", using("held-data")), finalizer))
	u.patchStatus("pod", "held-before", `{"phase":"Failed"}`)
	expect.OK(t, u.kubectl("delete", "pod", "held-before", "--wait=false"))
	expect.OK(t, u.teardown("held", "--allow", "no-capacity", "--dry-run"),
		"default/held-before has stopped, and only the finalizer example.com/reporter keeps it listed")

	process := u.startTeardown("held", "--timeout", "2m")
	u.awaitEviction("held-later")
	u.patchStatus("pod", "held-later", `{"phase":"Failed"}`)
	expect.Output(t, process.Output, "waiting for the kubelet to unmount the volumes of default/held-later")
	// The kubelet deletes a pod a second time, once it has unmounted its volumes.
	expect.OK(t, u.kubectl("delete", "pod", "held-later", "--force", "--grace-period", "0", "--wait=false"))
	expect.Exit(t, process.Wait(), 0, "note: default/held-before has stopped", "note: default/held-later has stopped")
	finalizers := u.kubectl("get", "pod", "held-before", "held-later", "-o", "jsonpath={.items[*].metadata.finalizers}")
	expect.Equal(t, expect.OK(t, finalizers), `["example.com/reporter"] ["example.com/reporter"]`)
}

func TestAllowedBudgetIsWaitedForAndNeverBypassed(t *testing.T) {
	u := newUser(t)
	u.create(node("operated", "", "", ""),
		pod("operated-db", "operated", "StatefulSet", ""),
		budget("operated-db", "operated-db", "minAvailable: 1", noDisruptions),
		pod("operated-twice", "operated", "StatefulSet", ""),
		budget("operated-a", "operated-twice", "maxUnavailable: 1", "disruptionsAllowed: 1"),
		budget("operated-b", "operated-twice", "maxUnavailable: 1", "disruptionsAllowed: 1"))
	refusal := expect.Exit(t, u.teardown("operated", "--allow", "no-capacity"), 3, "--disable-eviction")
	expect.Equal(t, strings.Count(refusal.Stderr, "hint: --allow disruption-budget"), 2)
	expect.OK(t, u.teardown("operated", "--allow", "no-capacity,disruption-budget", "--dry-run"),
		`for the budget "operated-db" to allow evicting default/operated-db`)

	process := u.startTeardown("operated", "--allow", "disruption-budget")
	expect.Output(t, process.Output, `waiting for the budget "operated-db" to allow evicting default/operated-db .*`+
		`; for all but one of the budgets "operated-a" and "operated-b" to release default/operated-twice`)
	expect.Equal(t, u.isEvicted("operated-db") || u.isEvicted("operated-twice"), false)
	expect.OK(t, u.kubectl("delete", "pdb", "operated-db", "operated-a"))
	u.confirmEnd("operated-db")
	u.confirmEnd("operated-twice")
	expect.Exit(t, process.Wait(), 0, "evicted  2 pods")
}

func TestNodeIsKeptUntilItsVolumeAttachmentsHaveGone(t *testing.T) {
	u := newUser(t)
	u.create(node("slow", "", "", ""), csiVolume("slow-app", "d.example"), csiVolume("slow-agent", "d.example"),
		pod("slow-agent", "slow", "DaemonSet", using("slow-agent")),
		attachment("slow-app", "slow"), attachment("slow-agent", "slow"), attachment("slow-app", "another"))
	// The Node's status lists no volume, as from the moment that a detach starts.
	expect.OK(t, u.kubectl("delete", "volumeattachment", "slow-app-on-slow", "--wait=false"))
	u.patchStatus("volumeattachment", "slow-app-on-slow", `{"attached":true,"detachError":{"message":"it is busy"}}`)

	process := u.startTeardown("slow")
	expect.Output(t, process.Output,
		`waiting for volume slow-app to detach \(the VolumeAttachment slow-app-on-slow says: it is busy\)\n`)
	expect.OK(t, u.kubectl("get", "node", "slow"))
	u.finishDetach("slow-app-on-slow")
	expect.Lacks(t, expect.Exit(t, process.Wait(), 0).Output, "unknown")
}

func TestReleasedRoleStillRemovesANodeAndIsToldWhatIsUnknown(t *testing.T) {
	u := newUser(t)
	u.grantReleasedRole()
	u.create(node("veteran", "", "", ""), csiVolume("veteran", "d.example"), attachment("veteran", "veteran"))
	result := expect.Exit(t, u.teardown("veteran", "--as", "veteran"), 0,
		"Whether its volumes have finished detaching is unknown, since you may not list volumeattachments.")
	expect.Lacks(t, result.Output, "Longhorn", "Ceph")
}
