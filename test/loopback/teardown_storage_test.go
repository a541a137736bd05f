//go:build loopback

package loopback

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
)

// Neither Longhorn nor Rook runs here. The tests write the objects that those would, and play their part.
// What is a last copy depends on every node, so each test has a cluster of its own.

func (u *user) installLonghorn() {
	u.create(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
		metadata: {name: replicas.longhorn.io},
		spec: {group: longhorn.io, scope: Namespaced, names: {plural: replicas, kind: Replica},
		versions: [{name: v1beta2, served: true, storage: true,
		schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`)
	expect.Eventually(u.t, func() error { return u.kubectl("get", "replicas.longhorn.io").Err() })
}

// The states of a Longhorn replica.
const (
	good   = "healthyAt: '2026-01-01T00:00:00Z', failedAt: ''"
	failed = "healthyAt: '2026-01-01T00:00:00Z', failedAt: '2026-01-02T00:00:00Z'"
	empty  = "healthyAt: '', failedAt: ''"
)

func replica(volume, node, state string) string {
	return fmt.Sprintf("{apiVersion: longhorn.io/v1beta2, kind: Replica, metadata: {name: %s-%s}, "+
		"spec: {volumeName: %[1]s, nodeID: %[2]s, %s}}", volume, node, state)
}

// instanceManager asks for more CPU than another node has left, and comes with its budget.
func instanceManager(node string) []string {
	name := "instance-manager-" + node
	manager := pod(name, node, "InstanceManager", "containers: [{name: c, image: i, resources: {requests: {cpu: 2}}}],")
	return []string{
		strings.Replace(manager, "apps/v1", "longhorn.io/v1beta2", 1),
		budget(name, name, "minAvailable: 1", noDisruptions),
	}
}

func hostnamed(name string) string { return node(name, "kubernetes.io/hostname: host-"+name, "", "") }

// osd gives its Deployment and its pod. One that is not portable is tied to its node.
func osd(id, node string, portable bool) (deployment, itsPod string) {
	name := "rook-ceph-osd-" + id
	labels := fmt.Sprintf("app: rook-ceph-osd, ceph-osd-id: '%s', portable: '%t'", id, portable)
	selector := ""
	if !portable {
		selector = "nodeSelector: {kubernetes.io/hostname: host-" + node + "},"
	}
	deployment = fmt.Sprintf("{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s, labels: {%s}}, "+
		"spec: {selector: {matchLabels: {%[2]s}}, template: {metadata: {labels: {%[2]s}}, "+
		"spec: {%s containers: [{name: c, image: i}]}}}}", name, labels, selector)
	return deployment, strings.Replace(pod(name, node, "ReplicaSet", selector), "app: "+name, labels, 1)
}

func TestLastGoodReplicaOfALonghornVolumeBlocks(t *testing.T) {
	u := newUser(t)
	u.ownCluster()
	u.installLonghorn()
	u.create(hostnamed("a"), hostnamed("b"), hostnamed("c"), node("cordoned", "", "unschedulable: true", ""),
		strings.Replace(hostnamed("dead"), "'True'", "Unknown", 1),
		csiVolume("alone", "driver.longhorn.io"), replica("alone", "a", good),
		replica("behind", "a", good), replica("behind", "c", failed), replica("behind", "b", empty),
		replica("faulted", "a", failed),
		replica("gone", "a", good), replica("gone", "removed", good),
		replica("new", "a", empty),
		replica("pair", "a", good), replica("pair", "b", good),
		replica("paused", "a", good), replica("paused", "cordoned", good),
		replica("silent", "a", good), replica("silent", "dead", good),
		replica("spread", "a", good), replica("spread", "b", good), replica("spread", "c", good),
		replica("stale", "a", failed), replica("stale", "c", good))
	expect.Equal(t, u.blockers("a"), []string{
		"last-replica alone", "last-replica behind", "last-replica faulted", "last-replica gone",
		"last-replica paused", "last-replica silent",
	})
	expect.Exit(t, u.teardown("a", "--disable-eviction", "--force"), 3, "--allow last-replica",
		"a holds the only good replica of the Longhorn volume alone (default/alone)",
		"paused, and no other can be counted on: cordoned is cordoned", "counted on: dead is not Ready")
	expect.OK(t, u.teardown("b", "--dry-run"), "Nothing blocks this")
	together := expect.Exit(t, u.teardown("a", "b"), 3,
		"a holds a good replica of the Longhorn volume pair, and no other can be counted on: b goes too",
		"b holds a good replica of the Longhorn volume pair, and no other can be counted on: a goes too")
	expect.Lacks(t, together.Output, "spread")

	t.Log("a user who may not list the replicas is refused only where Longhorn runs")
	u.grantReleasedRole()
	u.create(instanceManager("b")...)
	expect.Error(t, u.teardown("b", "--as", "veteran"), 3, "last-replica: whether b holds a Longhorn volume's last "+
		"replica is unknown, since you may not list replicas.longhorn.io", "--allow last-replica")
	expect.OK(t, u.teardown("b", "--as", "veteran", "--allow", "last-replica", "--dry-run"))
	expect.OK(t, u.teardown("c", "--as", "veteran", "--dry-run"), "note: Whether c holds a Longhorn volume's last")
	expect.OK(t, u.sh(`kubectl create clusterrole storage --verb list --resource replicas.longhorn.io
		kubectl create clusterrolebinding storage --clusterrole storage --user veteran`))
	expect.Eventually(t, func() error { return u.teardown("b", "--as", "veteran", "--dry-run").Err() })

	expect.OK(t, u.teardown("a", "--allow", "last-replica"), "a is out of the cluster")
}

func TestLonghornsBudgetIsWaitedForAndItsReplicasAreJudgedAgain(t *testing.T) {
	u := newUser(t)
	u.ownCluster()
	u.installLonghorn()
	// Longhorn lifts its budget only once this pod has gone, though its priority would have it go last.
	u.create(hostnamed("a"), hostnamed("b"), csiVolume("data", "driver.longhorn.io"),
		replica("data", "a", good), replica("data", "b", good),
		pod("db", "a", "StatefulSet", "priorityClassName: system-cluster-critical, "+using("data")))
	u.create(instanceManager("a")...)
	const wait = `for the budget "instance-manager-a" to allow evicting default/instance-manager-a`
	expect.OK(t, u.teardown("a", "--dry-run"), wait+" (Longhorn lifts it once")

	process := u.startTeardown("a")
	u.confirmEnd("db")
	expect.Output(t, process.Output, "waiting "+wait+` \(Longhorn lifts it once`)
	expect.OK(t, u.kubectl("delete", "pdb", "instance-manager-a"))
	expect.OK(t, u.kubectl("delete", "replicas.longhorn.io", "data-b"))
	u.confirmEnd("instance-manager-a")
	expect.Exit(t, process.Wait(), 1, "since the preflight, last-replica: a holds the only good replica")

	u.create(replica("data", "b", good))
	expect.OK(t, u.teardown("a"), "a is out of the cluster")
}

func TestCephOSDThatCannotMoveBlocksAndRooksBudgetsAreWaitedFor(t *testing.T) {
	u := newUser(t)
	u.ownCluster()
	running, runningPod := osd("0", "a", false)
	pending, pendingPod := osd("1", "a", false)
	withoutPod, _ := osd("2", "a", false)
	portable, portablePod := osd("3", "b", true)
	u.create(hostnamed("a"), hostnamed("b"), hostnamed("c"), running, runningPod, withoutPod, portable, portablePod,
		pending, strings.Replace(pendingPod, "nodeName: a", "", 1))
	const id = "last-replica default/rook-ceph-osd-"
	expect.Equal(t, u.blockers("a", "b"), []string{id + "0", id + "1", id + "2"})

	t.Log("a user who may not list Deployments learns what the pods show")
	u.grantReleasedRole()
	expect.Equal(t, u.blockers("a", "--as", "veteran"), []string{id + "0", id + "1"})
	expect.OK(t, u.teardown("c", "--as", "veteran", "--dry-run"),
		"Whether c holds a Ceph OSD that has no pod is unknown, since you may not list deployments.")

	t.Log("while Rook swaps its budgets, an OSD is under two")
	u.create(budget("rook-ceph-osd", "rook-ceph-osd", "maxUnavailable: 1", "disruptionsAllowed: 1"),
		budget("rook-ceph-osd-host-b", "rook-ceph-osd", "maxUnavailable: 0", noDisruptions))
	process := u.startTeardown("b")
	expect.Output(t, process.Output, "waiting for all but one of the budgets")
	expect.OK(t, u.kubectl("delete", "pdb", "rook-ceph-osd"))
	expect.Output(t, process.Output, `waiting for the budget "rook-ceph-osd-host-b" .*\(Rook lifts it once`)
	expect.OK(t, u.kubectl("delete", "pdb", "rook-ceph-osd-host-b"))
	u.confirmEnd("rook-ceph-osd-3")
	expect.Exit(t, process.Wait(), 0)
}

func TestLocalVolumeIsFoundByAnyLabelOfItsNodeButItsZone(t *testing.T) {
	u := newUser(t)
	tiedBy := func(name, key, value string) string {
		return boundVolume(name, "csi: {driver: d.example, volumeHandle: "+name+"}, nodeAffinity: {required: "+
			"{nodeSelectorTerms: [{matchExpressions: [{key: "+key+", operator: In, values: ["+value+"]}]}]}}")
	}
	u.create(node("pooled", "openebs.io/nodeid: tank-7, topology.ebs.csi.aws.com/zone: lonely", "", ""),
		tiedBy("pooled-zfs", "openebs.io/nodeid", "tank-7"),
		tiedBy("pooled-elsewhere", "openebs.io/nodeid", "tank-8"),
		tiedBy("pooled-ebs", "topology.ebs.csi.aws.com/zone", "lonely"))
	expect.Equal(t, u.blockers("pooled"), []string{"local-volume default/pooled-zfs"})
}
