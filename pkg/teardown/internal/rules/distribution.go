package rules

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/kubectl-belay/belay/internal/distros"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/containers"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
)

const ownTools = "remove it with its own tools"

// ownSteps is the hint for a node that only its distribution's tools can remove.
func ownSteps(d distros.Distribution, n inventory.Node) string {
	name := "NODE"
	if n.HasObject() {
		name = n.Name
	}
	return d.RemovalSteps(name, cmp.Or(n.InternalIP(), "ADDRESS"))
}

// otherSystem names a Node's operating system, unless that is Linux.
func otherSystem(n inventory.Node) string {
	system := n.Object.Status.NodeInfo.OperatingSystem
	if system == "linux" {
		return ""
	}
	return system
}

// otherRuntime names a Node's runtime, unless that is containerd.
func otherRuntime(n inventory.Node) string {
	runtime := n.Object.Status.NodeInfo.ContainerRuntimeVersion
	if containers.IsContainerd(runtime) {
		return ""
	}
	return runtime
}

// foreignControlPlane has no way round: some distributions drop the etcd member when the Node goes, quorum or not.
func foreignControlPlane(n inventory.Node) []model.Blocker {
	d := distros.OfNode(n.Object)
	runs := cmp.Or(otherSystem(n), d.Name)
	if runs == "" || !n.IsControlPlane() {
		return nil
	}
	hint := ownTools
	if runs == d.Name {
		hint = ownSteps(d, n)
	}
	return one(model.UnsupportedHost, n.Name, n.Name, n.Name+" is a control plane that runs "+runs, hint)
}

// UnsupportedNode goes by what a Node says of itself, so it needs no login.
func UnsupportedNode(n inventory.Node, hint string) []model.Blocker {
	if blockers := foreignControlPlane(n); len(blockers) > 0 {
		return blockers
	}
	if system := otherSystem(n); system != "" {
		return one(model.UnsupportedHost, n.Name, n.Name, n.Name+" runs "+system+", and only Linux can be cleaned", hint)
	}
	d := distros.OfNode(n.Object)
	if d != distros.MicroK8s && d != distros.Talos {
		return nil
	}
	return one(model.UnsupportedHost, n.Name, n.Name,
		n.Name+" runs "+d.Name+", whose machines only its own tools can clean", ownSteps(d, n))
}

// UnsupportedStayingNode is UnsupportedNode for a command that removes nothing, so its hint is always the given one.
func UnsupportedStayingNode(n inventory.Node, hint string) []model.Blocker {
	blockers := UnsupportedNode(n, hint)
	for i := range blockers {
		blockers[i].Hint = hint
	}
	return blockers
}

// untestedPart names the distribution or the runtime of a node that Belay has never been run against, or gives "".
// The machine knows best, and the Node speaks for one that could not be read.
func untestedPart(n inventory.Node) string {
	m := n.Machine
	switch {
	case m.IsReadable() && m.Parts.Agent.Exists():
		return m.Parts.Agent.Distribution
	case m.IsReadable() && m.NeedsCrictl():
		return "the runtime at " + m.Paths.Socket
	case !n.HasObject():
		return ""
	}
	return cmp.Or(distros.OfNode(n.Object).Name, otherRuntime(n))
}

// Untested is for a node whose machine a run would change. One that is refused anyway needs no such blocker.
func Untested(n inventory.Node) []model.Blocker {
	part := untestedPart(n)
	if part == "" || n.Machine.Unsupported != "" || n.HasObject() && len(UnsupportedNode(n, "")) > 0 {
		return nil
	}
	if blockers := otherLayout(n); len(blockers) > 0 {
		return blockers
	}
	return one(model.UntestedDistribution, n.Name, n.Name,
		fmt.Sprintf("%s runs %s, which Belay has been tested against only in imitation", n.Name, part),
		"--allow untested-distribution, once --dry-run has shown a plan that fits the machine")
}

// otherLayout refuses a machine that does not show the distribution or the runtime which its Node reports.
// One that an earlier run has finished may show neither.
func otherLayout(n inventory.Node) []model.Blocker {
	m := n.Machine
	if !n.HasObject() || !m.Surveyed || n.Recorded && m.IsClean() {
		return nil
	}
	var message string
	distribution := distros.OfNode(n.Object).Name
	switch {
	case distribution != "" && distribution != m.Parts.Agent.Distribution:
		message = fmt.Sprintf("%s runs %s, but %s has no unit that runs its worker", n.Name, distribution, m.Dest)
	case otherRuntime(n) != "" && !m.NeedsCrictl():
		message = fmt.Sprintf("%s runs %s, but the kubelet on %s is set to containerd", n.Name, otherRuntime(n), m.Dest)
	default:
		return nil
	}
	return one(model.UnsupportedHost, n.Name, m.Dest, message, ownTools)
}

// NoBackupOrRestore refuses both for the nodes that Untested is for.
func NoBackupOrRestore(n inventory.Node, hint string) []model.Blocker {
	part := untestedPart(n)
	if part == "" {
		return nil
	}
	return one(model.UnsupportedHost, n.Name, n.Name,
		fmt.Sprintf("%s runs %s, which can be neither backed up nor restored", n.Name, part), hint)
}

// Managed warns of a node that Cluster API manages. Rancher's provisioning is built on that, and marks its nodes alike.
func Managed(n inventory.Node, goal model.Goal) []model.Warning {
	if !n.HasObject() {
		return nil
	}
	machine := n.Object.Annotations["cluster.x-k8s.io/machine"]
	if machine == "" {
		return nil
	}
	machine = strings.TrimPrefix(n.Object.Annotations["cluster.x-k8s.io/cluster-namespace"]+"/"+machine, "/")
	hint := "a health check may replace a Machine whose Node is not Ready, so pause that first"
	if goal.Removes() {
		hint = "delete that Machine in the management cluster, or the node in Rancher; else it may be set up again"
	}
	return []model.Warning{{
		Code: model.WarnManaged, Node: n.Name, Object: machine, Hint: hint,
		Message: fmt.Sprintf("Cluster API or Rancher manages %s, as the Machine %s", n.Name, machine),
	}}
}
