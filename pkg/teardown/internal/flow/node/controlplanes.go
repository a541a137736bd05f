package node

import (
	"cmp"
	"context"
	"net"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/endpoint"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/etcd"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/kube"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/program"
)

// ControlPlanes is what it takes to remove some of them from a cluster that stays.
type ControlPlanes struct {
	// Staying are the others, with their static pods alone.
	Staying []inventory.Node
	// Running are all the API servers that run, if that is known, and Survivors the HOST:PORT of those that stay.
	Running, Survivors []string
	// ReachesSurvivor says that the run talks to one of those.
	ReachesSurvivor bool
	// Endpoints start with the kubeconfig's server.
	Endpoints []inventory.Endpoint

	// ExternalEtcd is the API server's --etcd-servers, where etcd does not run with the control planes.
	ExternalEtcd []string
	Etcd         etcd.Cluster
	// Members are those that fit each node that goes. More than one is a blocker.
	Members map[string][]etcd.Member
	// PlainMember is the URL of one that stays, where the members are units and each going machine asks it.
	PlainMember string
	// AreUnits says that the API servers list the members in their flags.
	AreUnits bool
	// Stale are the members that have the name of a chosen node whose Node is gone.
	Stale []StaleMember
	// EtcdFailure is why a stacked etcd could not be read.
	EtcdFailure error
}

// isLast says that no API server would be left. One that has just gone is still listed as running.
func (c ControlPlanes) isLast() bool {
	return len(c.Survivors) == 0 && len(c.Running) > 0 || len(c.Staying) == 0 && !c.ReachesSurvivor
}

func (f *Flow) readControlPlanes(ctx context.Context) error {
	going, planes := inventory.ControlPlanes(f.Nodes), &f.ControlPlanes
	if len(going) == 0 {
		return nil
	}
	if err := f.readStaying(ctx); err != nil {
		return f.Denied.Tolerate(err, "list pods")
	}
	planes.Running, _ = f.api.RunningServers(ctx) // without them, the static pods say where to look
	planes.Survivors = planes.findSurvivors(going)
	// Even a load balancer may hold this connection to the server that is about to go.
	dialers := f.logins.Dialers(f.request.Access, going)
	if f.Goal.TakesTurns() {
		dialers = dialers[:1] // the others lead through a machine that is about to be switched off
	}
	survivor, err := kube.Find(ctx, f.request.Config, f.Cluster, planes.Survivors, dialers...)
	if err == nil {
		f.api = survivor
		planes.ReachesSurvivor = true
	}
	all := slices.Concat(going, planes.Staying)
	planes.ExternalEtcd = inventory.ExternalEtcd(all, f.Cluster.HasStackedEtcd())
	// With --skip-host, only its address shows that a machine which goes is one of the voters.
	isGoing := func(host string) bool { return inventory.AnyAt(going, host) }
	if slices.ContainsFunc(program.HostsOf(planes.ExternalEtcd), isGoing) {
		planes.ExternalEtcd = nil
	}
	if planes.isLast() {
		return context.Cause(ctx)
	}

	// Controllers that are no Nodes may share a certificate with those that are.
	for _, server := range planes.Survivors {
		if !inventory.AnyAt(all, server) {
			all = append(all, inventory.Node{Name: inventory.HostOf(server)})
		}
	}
	tracer := endpoint.Tracer{
		Access: f.request.Access, Cluster: f.Cluster, ControlPlanes: all, Resolve: f.logins.Resolve,
	}
	planes.Endpoints = tracer.All(ctx)
	if len(planes.ExternalEtcd) > 0 {
		return context.Cause(ctx)
	}
	return f.readEtcd(ctx, going)
}

func (f *Flow) readStaying(ctx context.Context) error {
	options := metav1.ListOptions{LabelSelector: "component in (etcd,kube-apiserver)"}
	static, err := f.api.Client.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, options)
	if err != nil {
		return err
	}
	for _, node := range f.Remaining {
		n := inventory.Node{Name: node.Name, Object: node}
		for i := range static.Items {
			if static.Items[i].Spec.NodeName == node.Name {
				n.Pods = append(n.Pods, &static.Items[i])
			}
		}
		if n.IsControlPlane() {
			f.ControlPlanes.Staying = append(f.ControlPlanes.Staying, n)
		}
	}
	return nil
}

func (c ControlPlanes) findSurvivors(going []inventory.Node) []string {
	servers := slices.Clone(c.Running)
	for _, n := range c.Staying {
		server := n.Program(inventory.APIServer)
		if address := server.Flag("advertise-address"); len(c.Running) == 0 && address != "" {
			servers = append(servers, net.JoinHostPort(address, cmp.Or(server.Flag("secure-port"), "6443")))
		}
	}
	return slices.DeleteFunc(servers, func(server string) bool { return inventory.AnyAt(going, server) })
}
