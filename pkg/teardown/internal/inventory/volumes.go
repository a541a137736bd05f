package inventory

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/drain"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/placement"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/state"
)

// PathOf is "" for a volume that is no path on a machine.
func PathOf(volume *corev1.PersistentVolume) string {
	switch {
	case volume.Spec.Local != nil:
		return volume.Spec.Local.Path
	case volume.Spec.HostPath != nil:
		return volume.Spec.HostPath.Path
	}
	return ""
}

// NodesNamedBy gives the values that a volume's affinity asks of a node, by whichever key.
func NodesNamedBy(volume *corev1.PersistentVolume) []string {
	var names []string
	for _, requirement := range requirementsOf(volume) {
		names = append(names, requirement.Values...)
	}
	return names
}

func requirementsOf(volume *corev1.PersistentVolume) []corev1.NodeSelectorRequirement {
	if volume.Spec.NodeAffinity == nil || volume.Spec.NodeAffinity.Required == nil {
		return nil
	}
	var requirements []corev1.NodeSelectorRequirement
	for _, term := range volume.Spec.NodeAffinity.Required.NodeSelectorTerms {
		requirements = slices.Concat(requirements, term.MatchExpressions, term.MatchFields)
	}
	return requirements
}

// Claims gives the paths on the node's machine that its pods and the cluster's volumes name. It needs the Node.
func (n Node) Claims(volumes []*corev1.PersistentVolume) state.Claims {
	var claims state.Claims
	for _, volume := range volumes {
		if path := PathOf(volume); path != "" && placement.Reaches(n.Object, volume) {
			claims.Volumes = append(claims.Volumes, path)
		}
	}
	for _, pod := range n.Pods {
		var paths []string
		for _, volume := range pod.Spec.Volumes {
			if volume.HostPath != nil {
				paths = append(paths, volume.HostPath.Path)
			}
		}
		claims.HostPaths = append(claims.HostPaths, paths)
	}
	return claims
}

// LocalVolumes gives those whose data is on this node's machine alone. remaining are the Nodes that stay.
func (n Node) LocalVolumes(volumes []*corev1.PersistentVolume, remaining []*corev1.Node) []*corev1.PersistentVolume {
	return slices.DeleteFunc(slices.Clone(volumes), func(volume *corev1.PersistentVolume) bool {
		return !n.holds(volume, remaining)
	})
}

func (n Node) holds(volume *corev1.PersistentVolume, remaining []*corev1.Node) bool {
	if !n.HasObject() || !placement.Reaches(n.Object, volume) {
		return false
	}
	isPath := PathOf(volume) != ""
	usesIt := func(p *corev1.Pod) bool { return slices.Contains(drain.Claims(p), drain.ClaimOf(volume)) }
	if isPath && slices.ContainsFunc(n.Pods, usesIt) {
		return true
	}
	reachesIt := func(other *corev1.Node) bool { return placement.Reaches(other, volume) }
	if volume.Spec.NodeAffinity == nil || slices.ContainsFunc(remaining, reachesIt) {
		return false
	}
	// A network disk whose zone has only this node is not on it. A local driver may go by any other label.
	return isPath || slices.ContainsFunc(requirementsOf(volume), func(r corev1.NodeSelectorRequirement) bool {
		isZone := strings.HasSuffix(r.Key, "zone") || strings.HasSuffix(r.Key, "region")
		hostname := n.Object.Labels[corev1.LabelHostname]
		namesNode := slices.Contains(r.Values, n.Name) || slices.Contains(r.Values, hostname)
		return namesNode || !isZone && slices.Contains(r.Values, n.Object.Labels[r.Key])
	})
}
