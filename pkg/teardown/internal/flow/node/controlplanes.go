package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/endpoint"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/etcd"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/kube"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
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
	// PlainMember is the URL of one that stays, where the members are units.
	PlainMember string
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

// readEtcd asks a member that stays, since the answer is needed after the removal too.
func (f *Flow) readEtcd(ctx context.Context, going []inventory.Node) error {
	planes := &f.ControlPlanes
	if tries := f.etcdPods(); len(tries) > 0 {
		exec := kube.Need{Verb: "create", Resource: "pods/exec", Places: []string{metav1.NamespaceSystem}}
		if err := f.Denied.Check(ctx, f.api, exec); err != nil {
			return err
		}
		f.etcdctl, planes.EtcdFailure = kube.First(ctx, tries...)
	} else {
		going = slices.DeleteFunc(slices.Clone(going), hasLeftPlainEtcd)
		if len(going) == 0 {
			return nil
		}
		planes.EtcdFailure = f.findPlainMember(ctx, going)
	}
	if planes.EtcdFailure == nil {
		planes.Etcd, planes.EtcdFailure = f.etcdctl.Read(ctx)
	}
	if planes.EtcdFailure == nil {
		planes.EtcdFailure = f.findMembers(ctx, going)
	}
	return context.Cause(ctx)
}

// etcdPods gives a try for the etcd pod of each control plane that stays.
func (f *Flow) etcdPods() []func(context.Context) (etcd.Client, error) {
	var tries []func(context.Context) (etcd.Client, error)
	for _, n := range f.ControlPlanes.Staying {
		pod, has := n.StaticPod(inventory.Etcd)
		if !has {
			continue
		}
		inPod := etcd.InPod(f.api.Config, f.api.Client.CoreV1(), pod)
		client := etcd.NewClient(inPod, program.FromPod(pod), program.Program{})
		tries = append(tries, func(ctx context.Context) (etcd.Client, error) {
			_, err := client.Members(ctx)
			return client, err
		})
	}
	return tries
}

// A machine's units are disabled only once its member has gone, and its certificates go soon after.
func hasLeftPlainEtcd(n inventory.Node) bool {
	m := n.Machine
	isHalfDone := m.Surveyed && m.RunsControlPlaneUnits() && m.Resumes && !m.Survey.Has(model.KindUnit)
	return isHalfDone || n.Recorded && m.IsClean()
}

func (f *Flow) ownEtcd(n inventory.Node) etcd.Client {
	return f.logins.Of(n.Machine).Etcd(n.Machine.ControlPlane)
}

// findPlainMember is for members that are units: each going machine's own etcdctl asks one that stays.
func (f *Flow) findPlainMember(ctx context.Context, going []inventory.Node) error {
	for _, n := range going {
		if !n.Machine.Surveyed || !n.Machine.RunsControlPlaneUnits() {
			return errors.New("no control plane that stays has an etcd pod")
		}
	}
	client := f.ownEtcd(going[0])
	urls := going[0].Machine.ControlPlane.APIServer.List("etcd-servers")
	members, err := client.Members(ctx)
	for _, member := range members {
		urls = append(urls, member.ClientURLs...)
	}
	for _, url := range urls {
		host := cmp.Or(program.HostsOf([]string{url})...)
		goes := program.IsLoopback(host) || inventory.AnyAt(going, host)
		if !goes && client.At(url).IsHealthy(ctx) {
			f.etcdctl = client.At(url)
			f.ControlPlanes.PlainMember = url
			return nil
		}
	}
	return cmp.Or(err, errors.New("no member that stays answers"))
}

func (f *Flow) findMembers(ctx context.Context, going []inventory.Node) error {
	planes := &f.ControlPlanes
	planes.Members = map[string][]etcd.Member{}
	for _, n := range going {
		var rivals []string
		for _, other := range slices.Concat(planes.Staying, going) {
			if other.Name != n.Name {
				rivals = append(rivals, other.EtcdIdentity().Names...)
			}
		}
		members := planes.Etcd.Find(n.EtcdIdentity(), rivals)
		planes.Members[n.Name] = members
		// No member is what a rerun finds, but then the machine's etcd has stopped serving.
		hasEtcd := n.Machine.Surveyed && n.Machine.ControlPlane.Etcd.Exists()
		if len(members) == 0 && hasEtcd && f.ownEtcd(n).IsHealthy(ctx) {
			return fmt.Errorf("%s runs a healthy etcd, but none of them fits it", n.Name)
		}
	}
	return nil
}
