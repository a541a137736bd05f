package drain

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
)

// List gives the node's pods, and the version to watch them from.
func List(ctx context.Context, client kubernetes.Interface, node string) (pods []*corev1.Pod, version string, err error) {
	list, err := client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	if err != nil {
		return nil, "", err
	}
	for i := range list.Items {
		pods = append(pods, &list.Items[i])
	}
	return pods, list.ResourceVersion, nil
}

// remaining is the pods that have not gone yet. It goes by UID, since a StatefulSet's
// replacement has the same name.
type remaining struct {
	mutex   sync.Mutex
	pods    map[types.UID]*corev1.Pod
	changed chan struct{}
}

func newRemaining(pods []*corev1.Pod) *remaining {
	r := &remaining{pods: map[types.UID]*corev1.Pod{}, changed: make(chan struct{}, 1)}
	for _, pod := range pods {
		r.pods[pod.UID] = pod
	}
	return r
}

func (r *remaining) drop(gone func(types.UID) bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	maps.DeleteFunc(r.pods, func(uid types.UID, _ *corev1.Pod) bool { return gone(uid) })
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

// of gives those of the pods that remain.
func (r *remaining) of(pods []*corev1.Pod) []*corev1.Pod {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return r.pods[pod.UID] == nil })
}

// follow watches until the context ends, and lists again whenever the watch breaks.
func (r *remaining) follow(ctx context.Context, client kubernetes.Interface, node, version string) {
	for pause := firstPause; ctx.Err() == nil; {
		r.watch(ctx, client, node, version)
		_ = sleep(ctx, &pause)
		if pods, listed, err := List(ctx, client, node); err == nil {
			version = listed
			r.drop(func(uid types.UID) bool {
				return !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.UID == uid })
			})
		}
	}
}

func (r *remaining) watch(ctx context.Context, client kubernetes.Interface, node, version string) {
	watcher, err := client.CoreV1().Pods("").Watch(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node, ResourceVersion: version})
	if err != nil {
		return
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		if pod, isPod := event.Object.(*corev1.Pod); isPod && event.Type == watch.Deleted {
			r.drop(func(uid types.UID) bool { return uid == pod.UID })
		} else if event.Type == watch.Error {
			break
		}
	}
}

const (
	firstPause   = 100 * time.Millisecond
	longestPause = 3 * time.Second
)

// sleep waits for the pause, and doubles it for the next time.
func sleep(ctx context.Context, pause *time.Duration) error {
	timer := time.NewTimer(*pause)
	defer timer.Stop()
	*pause = min(2**pause, longestPause)
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
