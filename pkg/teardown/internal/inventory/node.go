// Package inventory describes a node and its machine as a preflight found them, in plain values.
package inventory

import (
	"net"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-belay/belay/internal/distros"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/drain"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/etcd"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/machine"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/program"
)

// Node is a Node with its machine, or either of them alone.
type Node struct {
	Name string
	// Object is nil where the cluster has no such Node, or cannot be asked.
	Object  *corev1.Node
	Pods    []*corev1.Pod
	Machine Machine
	// Recorded says that this workstation has a record of tearing down this very node.
	Recorded bool
	// KnownControlPlane is for one that neither its Node nor its machine may show to be one.
	KnownControlPlane bool
}

// Machine is zero where the preflight has left it alone.
type Machine struct {
	Visited bool
	// Login is the name under which the run keeps its login there.
	Login, Dest string
	// Failure is why it could not be read in full.
	Failure error
	machine.Facts
	// Surveyed says that Survey was read. A machine that is not proved is not surveyed.
	Surveyed bool
	Survey   machine.Survey
}

// IsReadable says that the machine's Facts are whole, and that it is one that can be cleaned.
func (m Machine) IsReadable() bool { return m.Visited && m.Failure == nil && m.Unsupported == "" }

// IsClean says that a survey has found nothing of Kubernetes.
func (m Machine) IsClean() bool { return m.Surveyed && len(m.Survey.Items) == 0 }

// NeedsCleaning says that something of Kubernetes is on the machine, or the record of an unfinished teardown.
func (m Machine) NeedsCleaning() bool { return m.Resumes || len(m.Survey.Items) > 0 }

// HasObject says that the cluster lists the node.
func (n Node) HasObject() bool { return n.Object != nil }

// InternalIP is "" for a node that has none, or no Node.
func (n Node) InternalIP() string {
	if !n.HasObject() {
		return ""
	}
	for _, address := range n.Object.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			return address.Address
		}
	}
	return ""
}

// IsControlPlane takes any sign for one, since a label is easily lost.
func (n Node) IsControlPlane() bool {
	hasStaticPod := slices.ContainsFunc(n.Pods, func(p *corev1.Pod) bool { return ComponentOf(p) != "" })
	return n.KnownControlPlane || n.Machine.HasControlPlane() || hasStaticPod || n.HasObject() && hasRole(n.Object)
}

func hasRole(node *corev1.Node) bool {
	if distros.IsServer(node) {
		return true
	}
	return slices.ContainsFunc([]string{"control-plane", "master", "etcd"}, func(role string) bool {
		_, has := node.Labels["node-role.kubernetes.io/"+role]
		return has
	})
}

// PasswordSecret names the Secret in kube-system that ties the node's name to its machine, or is "".
func (n Node) PasswordSecret() string {
	d := distros.Named(n.Machine.Parts.Agent.Distribution)
	if d.Name == "" && n.HasObject() {
		d = distros.OfNode(n.Object)
	}
	return d.PasswordSecret(n.Name)
}

// Component is a part of a control plane that a teardown must know of.
type Component string

// The components.
const (
	Etcd      Component = "etcd"
	APIServer Component = "kube-apiserver"
)

// ComponentOf is "" for any pod but kubeadm's static ones for etcd and the API server.
func ComponentOf(p *corev1.Pod) Component {
	component := Component(p.Labels["component"])
	if drain.IsMirror(p) && p.Namespace == "kube-system" && (component == Etcd || component == APIServer) {
		return component
	}
	return ""
}

// StaticPod gives the one that runs a component on the node.
func (n Node) StaticPod(component Component) (*corev1.Pod, bool) {
	for _, p := range n.Pods {
		if ComponentOf(p) == component {
			return p, true
		}
	}
	return nil, false
}

// Program gives the node's API server or etcd, from its machine or else from its static pod.
func (n Node) Program(component Component) program.Program {
	onMachine := n.Machine.ControlPlane.APIServer
	if component == Etcd {
		onMachine = n.Machine.ControlPlane.Etcd
	}
	if n.Machine.Surveyed && onMachine.Exists() {
		return onMachine
	}
	if p, has := n.StaticPod(component); has {
		return program.FromPod(p)
	}
	return program.Program{}
}

// EtcdIdentity is what the node's member would be known by.
func (n Node) EtcdIdentity() etcd.Identity {
	server := n.Program(Etcd)
	return etcd.Identity{
		Names: append(server.List("name"), n.Name),
		Hosts: append(server.Hosts("initial-advertise-peer-urls"), n.InternalIP()),
	}
}

// IsAt says whether a HOST or a HOST:PORT is one of the names and addresses that are known to be the machine's.
func (n Node) IsAt(address string) bool {
	advertised := n.Machine.ControlPlane.APIServer.List("advertise-address")
	known := slices.Concat([]string{n.Name}, n.Machine.Addresses, advertised)
	if n.HasObject() {
		for _, listed := range n.Object.Status.Addresses {
			known = append(known, listed.Address)
		}
	}
	if p, has := n.StaticPod(APIServer); has {
		known = append(known, program.FromPod(p).List("advertise-address")...)
	}
	return slices.Contains(known, HostOf(address))
}

// HostOf drops the port, if there is one.
func HostOf(address string) string {
	if host, _, err := net.SplitHostPort(address); err == nil {
		return host
	}
	return address
}

// AnyAt says whether the address is one of the nodes'.
func AnyAt(nodes []Node, address string) bool {
	return slices.ContainsFunc(nodes, func(n Node) bool { return n.IsAt(address) })
}

// ControlPlanes gives those among the nodes.
func ControlPlanes(nodes []Node) []Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n Node) bool { return !n.IsControlPlane() })
}

// Workers gives the others.
func Workers(nodes []Node) []Node { return slices.DeleteFunc(slices.Clone(nodes), Node.IsControlPlane) }

// Names are in the order of the nodes.
func Names(nodes []Node) []string {
	names := make([]string, len(nodes))
	for i, n := range nodes {
		names[i] = n.Name
	}
	return names
}

// ExternalEtcd gives the etcd that the control planes' API servers use, unless one of them runs it.
func ExternalEtcd(planes []Node, stacked bool) []string {
	if stacked || slices.ContainsFunc(planes, func(n Node) bool { return n.Program(Etcd).Exists() }) {
		return nil
	}
	for _, n := range planes {
		if servers := n.Program(APIServer).List("etcd-servers"); len(servers) > 0 {
			return servers
		}
	}
	return nil
}

// Endpoint is an address by which the API is known.
type Endpoint struct {
	What, Address string
	// LeadsTo are the control planes that it is seen to lead to. It is empty where nothing shows that.
	LeadsTo []string
}
