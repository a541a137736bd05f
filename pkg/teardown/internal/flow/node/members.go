package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/etcd"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/kube"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/program"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/wipe"
)

// readEtcd asks a member that stays, since the answer is needed after the removal too.
func (f *Flow) readEtcd(ctx context.Context, going []inventory.Node) error {
	planes := &f.ControlPlanes
	if tries := f.api.EtcdPods(planes.staticPods()); len(tries) > 0 {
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
		planes.AreUnits = true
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
			return f.findStayingMachine(ctx)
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

// findStayingMachine is for members that are units, where no machine that goes can ask them.
func (f *Flow) findStayingMachine(ctx context.Context) error {
	inspector := wipe.Inspector{Logins: f.logins, Access: f.request.Access, API: f.api, Cluster: f.Cluster}
	failure := errors.New("no control plane that stays has an etcd pod")
	for _, n := range f.ControlPlanes.Staying {
		if !slices.ContainsFunc(n.Program(inventory.APIServer).Hosts("etcd-servers"), n.IsAt) {
			continue
		}
		inspector.Inspect(ctx, &n)
		if n.Machine.Surveyed && f.ownEtcd(n).IsHealthy(ctx) {
			f.etcdctl = f.ownEtcd(n)
			return nil
		}
		failure = fmt.Errorf("%s: %w", n.Name, cmp.Or(n.Machine.Failure, errors.New("its member does not answer")))
	}
	return failure
}

func (c ControlPlanes) staticPods() []*corev1.Pod {
	var pods []*corev1.Pod
	for _, n := range c.Staying {
		if pod, has := n.StaticPod(inventory.Etcd); has {
			pods = append(pods, pod)
		}
	}
	return pods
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
