package rules

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/drain"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/storage"
)

const replicasUnknown = " holds a Longhorn volume's last replica is unknown, " +
	"since you may not list replicas.longhorn.io"

// Copies is where a cluster's replicated volumes have their data.
type Copies struct {
	storage.Facts
	Volumes []*corev1.PersistentVolume
	// Going are the names of the nodes that go together, and Remaining the cluster's other Nodes.
	Going     []string
	Remaining []*corev1.Node
}

// LastReplicas finds the Longhorn volumes that no node which stays has a good copy of.
func LastReplicas(n inventory.Node, copies Copies) []model.Blocker {
	if copies.ReplicasUnknown && slices.ContainsFunc(n.Pods, drain.IsInstanceManager) {
		return one(model.LastReplica, n.Name, "replicas.longhorn.io", "whether "+n.Name+replicasUnknown,
			"use a context that may, or --allow last-replica")
	}
	byVolume := map[string][]storage.Replica{}
	for _, replica := range copies.Replicas {
		byVolume[replica.Volume] = append(byVolume[replica.Volume], replica)
	}
	var blockers []model.Blocker
	for _, volume := range slices.Sorted(maps.Keys(byVolume)) {
		if message := copies.whyLast(n.Name, volume, byVolume[volume]); message != "" {
			blockers = append(blockers, one(model.LastReplica, n.Name, volume, message,
				"have Longhorn rebuild it on another node (request the node's eviction there), "+
					"or --allow last-replica (the files stay)")...)
		}
	}
	return blockers
}

// whyLast gives "" where the volume can do without the node.
func (c Copies) whyLast(node, volume string, replicas []storage.Replica) string {
	var isHere, isGoodHere bool
	var doubts []string
	for _, replica := range replicas {
		switch {
		case replica.Node == node:
			isHere = true
			isGoodHere = isGoodHere || !replica.Failed
		case replica.Failed:
		case c.doubt(replica.Node) == "":
			return ""
		default:
			doubts = append(doubts, replica.Node+c.doubt(replica.Node))
		}
	}
	name := "the Longhorn volume " + volume + c.claimOf(volume)
	switch {
	case isGoodHere && len(doubts) == 0:
		return node + " holds the only good replica of " + name
	case isGoodHere:
		const form = "%s holds a good replica of %s, and no other can be counted on: %s"
		return fmt.Sprintf(form, node, name, strings.Join(doubts, ", "))
	case isHere && len(doubts) == 0:
		return node + " holds a failed replica of " + name + ", which has no good one and may need it for a salvage"
	}
	return ""
}

// doubt says why a replica on that node does not count. Longhorn discounts a cordoned node too.
func (c Copies) doubt(name string) string {
	at := slices.IndexFunc(c.Remaining, func(node *corev1.Node) bool { return node.Name == name })
	switch {
	case slices.Contains(c.Going, name):
		return " goes too"
	case at < 0:
		return " is not in the cluster"
	case !drain.IsReady(c.Remaining[at]):
		return " is not Ready"
	case c.Remaining[at].Spec.Unschedulable:
		return " is cordoned"
	}
	return ""
}

func (c Copies) claimOf(handle string) string {
	for _, volume := range c.Volumes {
		if csi := volume.Spec.CSI; csi != nil && csi.VolumeHandle == handle && drain.ClaimOf(volume) != "" {
			return " (" + drain.ClaimOf(volume) + ")"
		}
	}
	return ""
}

// FixedOSDs finds Ceph's disks on the node. Only Ceph knows whether their data has other copies.
func FixedOSDs(n inventory.Node, osds []storage.OSD) []model.Blocker {
	var blockers []model.Blocker
	for _, osd := range osds {
		selector := labels.SelectorFromSet(osd.NodeSelector)
		if osd.Node != n.Name && (selector.Empty() || !selector.Matches(labels.Set(n.Object.Labels))) {
			continue
		}
		blockers = append(blockers, one(model.LastReplica, n.Name, osd.Name,
			fmt.Sprintf("%s holds the Ceph OSD %s (%s), which cannot move", n.Name, osd.ID, osd.Name),
			"mark it out, wait until Ceph calls it safe to destroy, and purge it; "+
				"or --allow last-replica (the disk stays as it is)")...)
	}
	return blockers
}

// StorageNotes say what the user may not find out about the node, where that does not block.
func StorageNotes(n inventory.Node, facts storage.Facts) []string {
	var notes []string
	if facts.ReplicasUnknown && !slices.ContainsFunc(n.Pods, drain.IsInstanceManager) {
		notes = append(notes, "Whether "+n.Name+replicasUnknown+".")
	}
	if facts.OSDsUnknown {
		notes = append(notes,
			"Whether "+n.Name+" holds a Ceph OSD that has no pod is unknown, since you may not list deployments.")
	}
	return notes
}
