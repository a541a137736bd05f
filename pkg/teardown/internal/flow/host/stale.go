package host

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/etcd"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/kube"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/program"
)

// findStaleMember asks the current context's cluster for an etcd member with the machine's name and address, and no
// Node. A machine that was reset has no CA left by which to choose a context. Any failure gives nil.
func findStaleMember(ctx context.Context, request model.HostRequest, m inventory.Machine) *model.EtcdPlan {
	if request.Current == nil {
		return nil
	}
	members, _ := kube.Probe(ctx, func(ctx context.Context) ([]etcd.Member, error) {
		_, dial, err := request.RouteOf(request.Current)
		if err != nil {
			return nil, err
		}
		api, err := kube.OfContext(request.Current, dial, request.Plugins)
		if err != nil {
			return nil, err
		}
		return membersWithout(ctx, api, m.Name)
	})
	isOwn := func(host string) bool { return slices.Contains(m.Addresses, host) }
	for _, member := range members {
		if member.Name == m.Name && slices.ContainsFunc(program.HostsOf(member.PeerURLs), isOwn) {
			return &model.EtcdPlan{Member: member.ID.String(), Name: member.Name, IsStale: true}
		}
	}
	return nil
}

// membersWithout gives those of a stacked etcd, unless the cluster lists the node.
func membersWithout(ctx context.Context, api kube.API, node string) ([]etcd.Member, error) {
	core := api.Client.CoreV1()
	if _, err := core.Nodes().Get(ctx, node, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		return nil, err
	}
	listed, err := core.Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{LabelSelector: "component=etcd"})
	if err != nil {
		return nil, err
	}
	var pods []*corev1.Pod
	for i := range listed.Items {
		if pod := &listed.Items[i]; inventory.ComponentOf(pod) == inventory.Etcd {
			pods = append(pods, pod)
		}
	}
	client, err := kube.First(ctx, api.EtcdPods(pods)...)
	if err != nil {
		return nil, err
	}
	return client.Members(ctx)
}
