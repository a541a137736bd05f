package drain

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/await"
)

// waits puts all that one tier's pods are waited for into one line. It is safe for concurrent use.
type waits struct {
	notice *await.Notice

	mutex sync.Mutex
	// obstacles has, by pod, what must happen before it is evicted.
	obstacles map[string]string
	remaining []*corev1.Pod
}

func newWaits(report await.Report) *waits {
	return &waits{notice: await.NewNotice(report), obstacles: map[string]string{}}
}

// setObstacle takes "" for a pod that has been evicted.
func (w *waits) setObstacle(pod *corev1.Pod, waitingFor string) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.obstacles[Name(pod)] == waitingFor {
		return
	}
	w.obstacles[Name(pod)] = waitingFor
	if waitingFor == "" {
		delete(w.obstacles, Name(pod))
	}
	w.notice.Set(w.describe(), waitingFor == "")
}

func (w *waits) setRemaining(pods []*corev1.Pod) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.remaining = pods
	w.notice.Set(w.describe(), !slices.ContainsFunc(pods, isUnmounting))
}

func isUnmounting(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil && Finished(pod) && len(Claims(pod)) > 0
}

func (w *waits) describe() string {
	parts := w.describeObstacles()
	var unmounting []string
	byGrace := map[int64][]string{}
	for _, pod := range w.remaining {
		switch grace := pod.DeletionGracePeriodSeconds; {
		case w.obstacles[Name(pod)] != "" || grace == nil:
		case isUnmounting(pod):
			unmounting = append(unmounting, Name(pod))
		default:
			byGrace[*grace] = append(byGrace[*grace], Name(pod))
		}
	}
	for _, grace := range slices.Sorted(maps.Keys(byGrace)) {
		names := strings.Join(byGrace[grace], ", ")
		if grace == 0 {
			parts = append(parts, names+" to go (with no grace period left)")
		} else {
			parts = append(parts, fmt.Sprintf("%s to stop (with a grace period of %d s)", names, grace))
		}
	}
	if len(unmounting) > 0 {
		parts = append(parts, "the kubelet to unmount the volumes of "+strings.Join(unmounting, ", "))
	}
	return JoinWaits(parts)
}

// describeObstacles names together the pods whose words differ only in the pod, as under one budget.
func (w *waits) describeObstacles() []string {
	type form struct{ before, after string }
	var forms []form
	names := map[form][]string{}
	for _, pod := range slices.Sorted(maps.Keys(w.obstacles)) {
		before, after, isNamed := strings.Cut(w.obstacles[pod], pod)
		f := form{before, after}
		if !slices.Contains(forms, f) {
			forms = append(forms, f)
		}
		if isNamed {
			names[f] = append(names[f], pod)
		}
	}
	parts := make([]string, len(forms))
	for i, f := range forms {
		parts[i] = f.before + strings.Join(names[f], ", ") + f.after
	}
	return parts
}

// JoinWaits gives words that complete "waiting for".
func JoinWaits(waits []string) string { return strings.Join(waits, "; for ") }
