package teardown

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/drain"
)

const (
	orSkipHost    = "; or --skip-host, to leave the machine as it is"
	noFlagForIt   = "only workers can be torn down; use kubeadm reset for a control plane"
	mostSuggested = 3
)

func (f *Facts) blockers() []Blocker {
	var blockers []Blocker
	for _, permission := range f.denied {
		blockers = append(blockers, blocker(Forbidden, "", permission, "use a context that may, such as the cluster's admin", "you may not %s", permission))
	}
	if f.unmatched != "" && !f.policy.IgnoreNotFound {
		blockers = append(blockers, blocker(NodeNotFound, "", f.unmatched, "check the labels with kubectl get nodes --show-labels, or --ignore-not-found",
			"no Node matches %s", f.unmatched))
	}
	for _, n := range f.nodes {
		if f.client == nil {
			return f.machineBlockers(n)
		}
		if n.node == nil {
			blockers = append(blockers, f.notFound(n)...)
		} else if unsupported := unsupportedNode(n.node, f.policy); isControlPlane(n.node) {
			blockers = append(blockers, unsupported...) // its pods are beside the point
		} else {
			blockers = slices.Concat(blockers, unsupported, f.machineBlockers(n), f.unfenced(n), f.podBlockers(n.pods), f.localVolumes(n))
		}
	}
	return slices.Concat(blockers, f.budgetBlockers(), f.capacityBlockers())
}

func (f *Facts) notFound(n *nodeFacts) []Blocker {
	if f.policy.IgnoreNotFound || !n.tornDown.IsZero() {
		return nil
	}
	var names []string
	for _, node := range f.remaining {
		names = append(names, node.Name)
	}
	distance := func(name string) int { return levenshtein.ComputeDistance(strings.ToLower(n.name), name) }
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(distance(a), distance(b)) })
	hint := "--ignore-not-found, if it is gone already"
	if len(names) > 0 {
		hint = "the closest names are " + strings.Join(names[:min(len(names), mostSuggested)], ", ") + "; or " + hint
	}
	return []Blocker{blocker(NodeNotFound, n.name, n.name, hint, "there is no Node named %q", n.name)}
}

func isControlPlane(node *corev1.Node) bool {
	return slices.ContainsFunc([]string{"control-plane", "master", "etcd"}, func(role string) bool {
		_, has := node.Labels["node-role.kubernetes.io/"+role]
		return has
	})
}

// unsupportedNode goes by what the Node says, so it needs no login.
func unsupportedNode(node *corev1.Node, policy Policy) []Blocker {
	info := node.Status.NodeInfo
	_, distribution, _ := strings.Cut(info.KubeletVersion, "+")
	var what string
	switch {
	case isControlPlane(node):
		return []Blocker{blocker(UnsupportedHost, node.Name, node.Name, noFlagForIt, "%s is a control plane", node.Name)}
	case policy.SkipHost:
		return nil
	case info.OperatingSystem != "" && info.OperatingSystem != "linux":
		what = info.OperatingSystem
	case strings.HasPrefix(info.OSImage, "Talos"):
		what = "Talos"
	case strings.HasPrefix(distribution, "k3s"), strings.HasPrefix(distribution, "k0s"), strings.HasPrefix(distribution, "rke2"):
		what = info.KubeletVersion
	case info.ContainerRuntimeVersion != "" && !strings.HasPrefix(info.ContainerRuntimeVersion, "containerd://"):
		what = info.ContainerRuntimeVersion
	default:
		return nil
	}
	return []Blocker{blocker(UnsupportedHost, node.Name, node.Name, "--skip-host, then clean the machine with its own tools",
		"%s runs %s, and only kubeadm on Linux with containerd can be cleaned", node.Name, what)}
}

func (f *Facts) machineBlockers(n *nodeFacts) []Blocker {
	m := n.machine
	if m == nil {
		return nil
	}
	dest, orElse := m.way.Dest, orSkipHost
	if n.node == nil {
		orElse = ""
	}
	one := func(code Code, hint, format string, args ...any) []Blocker {
		return []Blocker{blocker(code, n.name, dest, hint, format, args...)}
	}
	switch {
	case m.failure != nil:
		return []Blocker{accessBlocker(n.name, dest, m.failure, orElse)}
	case m.ControlPlane != "":
		return one(UnsupportedHost, noFlagForIt, "%s is a control plane: it has %s", dest, m.ControlPlane)
	case m.Unsupported != "":
		return one(UnsupportedHost, "clean the machine with its own tools"+orElse, "%s cannot be cleaned: %s", dest, m.Unsupported)
	case n.node == nil && m.cluster.blocks:
		return one(ClusterAlive, m.cluster.hint, "%s is the node %s of %s", dest, n.name, m.cluster.words)
	case n.node == nil:
		return nil
	}
	if failed := disproof(n.node, f.cas, m.Facts); failed != "" {
		return one(IdentityMismatch, "name the right machine with --ssh-host "+n.name+"=DEST"+orElse, "%s is not %s's machine: %s", dest, n.name, failed)
	}
	return unsafeMounts(n.name, m.unsafe)
}

func unsafeMounts(node string, points []string) []Blocker {
	var blockers []Blocker
	for _, point := range points {
		blockers = append(blockers, blocker(UnsafeMount, node, point, "unmount it on "+node+" first", "the kubelet would erase what is mounted at %s", point))
	}
	return blockers
}

// unfenced guards against two writers: a silent node may still be running what is about to be started elsewhere.
func (f *Facts) unfenced(n *nodeFacts) []Blocker {
	if !f.policy.SkipHost || drain.IsReady(n.node) {
		return nil
	}
	const hint = "cut its power, then --allow node-unfenced"
	if at := slices.IndexFunc(n.pods, func(p *pod) bool { return drain.ControllerKind(p) == "StatefulSet" && !drain.Finished(p) }); at >= 0 {
		name := drain.Name(n.pods[at])
		return []Blocker{blocker(NodeUnfenced, n.name, name, hint, "%s is not Ready, and may still be running %s", n.name, name)}
	}
	if attached := n.node.Status.VolumesAttached; len(attached) > 0 {
		return []Blocker{blocker(NodeUnfenced, n.name, string(attached[0].Name), hint, "%s is not Ready, and may still be writing to %s", n.name, attached[0].Name)}
	}
	return nil
}
