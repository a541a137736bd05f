package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/etcd"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/program"
)

// EtcdPods gives, for First, a try at the etcdctl of each pod.
func (a API) EtcdPods(pods []*corev1.Pod) []func(context.Context) (etcd.Client, error) {
	var tries []func(context.Context) (etcd.Client, error)
	for _, pod := range pods {
		client := etcd.NewClient(etcd.InPod(a.Config, a.Client.CoreV1(), pod), program.FromPod(pod), program.Program{})
		tries = append(tries, func(ctx context.Context) (etcd.Client, error) {
			_, err := client.Members(ctx)
			return client, err
		})
	}
	return tries
}
