package drain

import (
	"context"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/await"
)

// List gives the node's pods, and the version to watch them from.
func List(ctx context.Context, client kubernetes.Interface, node string) (pods []*corev1.Pod, version string, err error) {
	list, err := client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	if err != nil {
		return nil, "", err
	}
	return Pointers(list.Items), list.ResourceVersion, nil
}

// Pointers gives one to each of a list's items.
func Pointers[Item any](items []Item) []*Item {
	pointers := make([]*Item, len(items))
	for i := range items {
		pointers[i] = &items[i]
	}
	return pointers
}

// remaining is the pods that have not gone yet, as they were last seen. It goes by UID, since a
// StatefulSet's replacement has the same name.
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

// update takes nil for a pod that has gone. One that only a finalizer holds counts as gone.
func (r *remaining) update(uid types.UID, now *corev1.Pod) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	switch {
	case r.pods[uid] == nil:
		return
	case now == nil || IsHeld(now):
		delete(r.pods, uid)
	default:
		r.pods[uid] = now
	}
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

// replace takes all the pods that the node has now.
func (r *remaining) replace(pods []*corev1.Pod) {
	r.mutex.Lock()
	uids := slices.Collect(maps.Keys(r.pods))
	r.mutex.Unlock()
	listed := map[types.UID]*corev1.Pod{}
	for _, pod := range pods {
		listed[pod.UID] = pod
	}
	for _, uid := range uids {
		r.update(uid, listed[uid])
	}
}

// of gives those of the pods that remain.
func (r *remaining) of(pods []*corev1.Pod) []*corev1.Pod {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	var left []*corev1.Pod
	for _, pod := range pods {
		if latest := r.pods[pod.UID]; latest != nil {
			left = append(left, latest)
		}
	}
	return left
}

// follow watches until the context ends, and lists again whenever the watch breaks.
func (r *remaining) follow(ctx context.Context, client kubernetes.Interface, node, version string) {
	var backoff await.Backoff
	for ctx.Err() == nil {
		r.watch(ctx, client, node, version)
		_ = backoff.Sleep(ctx)
		if pods, listed, err := List(ctx, client, node); err == nil {
			version = listed
			r.replace(pods)
		}
	}
}

func (r *remaining) watch(ctx context.Context, client kubernetes.Interface, node, version string) {
	options := metav1.ListOptions{FieldSelector: "spec.nodeName=" + node, ResourceVersion: version}
	watcher, err := client.CoreV1().Pods("").Watch(ctx, options)
	if err != nil {
		return
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		pod, isPod := event.Object.(*corev1.Pod)
		switch {
		case !isPod:
			return
		case event.Type == watch.Deleted:
			r.update(pod.UID, nil)
		default:
			r.update(pod.UID, pod)
		}
	}
}
