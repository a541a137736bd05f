package surge

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/drain"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/workload"
)

// Missing says what a released pod's replacement still lacks, or gives "" once the pod can go. pods are all of
// its Deployment's, and going the nodes that are being drained. It fails if no replacement can come.
func Missing(
	ctx context.Context, client kubernetes.Interface, released *corev1.Pod, pods []*corev1.Pod, going []string,
) (string, error) {
	r, err := recordOf(released)
	if err != nil {
		return "", err
	}
	ref := workload.Of(released)
	deployment, err := client.AppsV1().Deployments(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && *deployment.Spec.Replicas == 0 {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	others := slices.DeleteFunc(slices.Clone(pods), drain.IsSurged)
	staying := slices.DeleteFunc(slices.Clone(others), func(pod *corev1.Pod) bool {
		return !drain.IsServing(pod) || slices.Contains(going, pod.Spec.NodeName)
	})
	needed := min(r.Ready, int(*deployment.Spec.Replicas))
	switch {
	case workload.Count(others, drain.IsServing) < needed || len(staying) == 0:
		if at := slices.IndexFunc(others, workload.IsStarting); at >= 0 {
			return workload.Progress(others[at]), nil
		}
		return "none is on a node that stays yet", creationFailure(ctx, client, released.Namespace, r)
	case deployment.Spec.MinReadySeconds > 0 && int(deployment.Status.AvailableReplicas) < needed:
		return fmt.Sprintf("it must stay Ready for %d s", deployment.Spec.MinReadySeconds), nil
	}
	return missingEndpoint(ctx, client, released, staying)
}

// creationFailure gives the refusal of a quota or an admission policy.
func creationFailure(ctx context.Context, client kubernetes.Interface, namespace string, r record) error {
	set, err := client.AppsV1().ReplicaSets(namespace).Get(ctx, r.ReplicaSet.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil // any Ready pod of the rollout will do
	}
	for _, c := range set.Status.Conditions {
		if c.Type == appsv1.ReplicaSetReplicaFailure && c.Status == corev1.ConditionTrue {
			return fmt.Errorf("the ReplicaSet %s cannot make a replacement: %s", drain.Name(set), c.Message)
		}
	}
	return err
}

// missingEndpoint names a Service that sends to the released pod, and to none of those that stay.
func missingEndpoint(
	ctx context.Context, client kubernetes.Interface, released *corev1.Pod, staying []*corev1.Pod,
) (string, error) {
	list, err := client.DiscoveryV1().EndpointSlices(released.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	var services []string
	hasReplacement := map[string]bool{}
	for _, slice := range list.Items {
		service := slice.Labels[discoveryv1.LabelServiceName]
		for _, endpoint := range slice.Endpoints {
			target := endpoint.TargetRef
			isPod := func(pod *corev1.Pod) bool { return target != nil && target.UID == pod.UID }
			switch ready := endpoint.Conditions.Ready; {
			case ready != nil && !*ready:
			case isPod(released):
				services = append(services, service)
			case slices.ContainsFunc(staying, isPod):
				hasReplacement[service] = true
			}
		}
	}
	for _, service := range services {
		if !hasReplacement[service] {
			return "the Service " + service + " does not send to it yet", nil
		}
	}
	return "", nil
}
