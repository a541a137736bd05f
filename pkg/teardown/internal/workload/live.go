package workload

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubectl-belay/belay/pkg/internal/kubeapi"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/drain"
)

// listLifetime lets the pods of one drain, which ask at the same moment, share a list.
const listLifetime = 250 * time.Millisecond

// Reader reads workloads as they are now. It is safe for concurrent use.
type Reader struct {
	client kubernetes.Interface

	mutex sync.Mutex
	lists map[string]listed
}

type listed struct {
	pods map[Ref][]*corev1.Pod
	time time.Time
}

// NewReader has read nothing yet.
func NewReader(client kubernetes.Interface) *Reader {
	return &Reader{client: client, lists: map[string]listed{}}
}

// Pods gives all of the workload's, as they were a moment ago.
func (r *Reader) Pods(ctx context.Context, ref Ref) ([]*corev1.Pod, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if time.Since(r.lists[ref.Namespace].time) > listLifetime {
		var pods []*corev1.Pod
		list := r.client.CoreV1().Pods(ref.Namespace).List
		if err := kubeapi.EachItem(ctx, list, func(pod *corev1.Pod) { pods = append(pods, pod) }); err != nil {
			return nil, err
		}
		r.lists[ref.Namespace] = listed{Group(pods), time.Now()}
	}
	return slices.Clone(r.lists[ref.Namespace].pods[ref]), nil
}

// Forget has the next call read the namespace again.
func (r *Reader) Forget(namespace string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	delete(r.lists, namespace)
}

// Wanted gives the number of pods that the workload's controller wants, which is 0 if that is gone.
// It is not known for an operator's own kind, or to a user who may not read the controller.
func (r *Reader) Wanted(ctx context.Context, ref Ref) (pods int, known bool, err error) {
	replicas, err := r.replicas(ctx, ref)
	switch {
	case apierrors.IsNotFound(err):
		return 0, true, nil
	case apierrors.IsForbidden(err):
		return 0, false, nil
	case replicas == nil:
		return 0, false, err
	}
	return int(*replicas), true, nil
}

func (r *Reader) replicas(ctx context.Context, ref Ref) (replicas *int32, err error) {
	apps, options := r.client.AppsV1(), metav1.GetOptions{}
	switch ref.Kind {
	case drain.Deployment:
		found, err := apps.Deployments(ref.Namespace).Get(ctx, ref.Name, options)
		return found.Spec.Replicas, err
	case drain.ReplicaSet:
		found, err := apps.ReplicaSets(ref.Namespace).Get(ctx, ref.Name, options)
		return found.Spec.Replicas, err
	case drain.StatefulSet:
		found, err := apps.StatefulSets(ref.Namespace).Get(ctx, ref.Name, options)
		return found.Spec.Replicas, err
	}
	return replicas, nil
}

// Count gives the number of the pods that are so.
func Count(pods []*corev1.Pod, is func(*corev1.Pod) bool) int {
	count := 0
	for _, pod := range pods {
		if is(pod) {
			count++
		}
	}
	return count
}
