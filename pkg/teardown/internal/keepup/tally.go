package keepup

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/drain"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/workload"
)

// Tally is what a run has evicted, by workload. It is safe for concurrent use.
type Tally struct {
	mutex   sync.Mutex
	entries map[workload.Ref]*entry
	// ended are the pods of Jobs that were waited for.
	ended map[types.UID]bool
}

type entry struct {
	evicted map[types.UID]bool
	surged  int
	// cutShort says that a pod which had work left was evicted.
	cutShort bool
}

// NewTally is empty.
func NewTally() *Tally {
	return &Tally{entries: map[workload.Ref]*entry{}, ended: map[types.UID]bool{}}
}

func (t *Tally) sawEnd(pod *corev1.Pod) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.ended[pod.UID] = true
}

// add passes over a pod that had finished before the run.
func (t *Tally) add(pod *corev1.Pod, wasSurged bool) {
	if drain.Finished(pod) {
		return
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	ref := workload.Of(pod)
	if t.entries[ref] == nil {
		t.entries[ref] = &entry{evicted: map[types.UID]bool{}}
	}
	e := t.entries[ref]
	e.evicted[pod.UID] = true
	e.cutShort = e.cutShort || !t.ended[pod.UID]
	if wasSurged {
		e.surged++
	}
}

// Summarise says how each workload is doing now.
func (t *Tally) Summarise(ctx context.Context, client kubernetes.Interface) []model.Workload {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	reader := workload.NewReader(client)
	var summary []model.Workload
	var failure error
	for _, ref := range workload.Sorted(t.entries) {
		e := t.entries[ref]
		w := model.Workload{Kind: ref.Kind, Name: ref.Object(), Evicted: len(e.evicted), Surged: e.surged}
		var pods []*corev1.Pod
		if ref.Serves() && failure == nil {
			pods, failure = reader.Pods(ctx, ref)
		}
		switch {
		case ref.Kind == workload.Pod:
			w.State, w.Message = model.WorkloadGone, "nothing recreates it"
		case ref.Kind == drain.Job && e.cutShort:
			w.State, w.Message = model.WorkloadCutShort, "it was cut short, and runs again if its backoffLimit allows"
		case ref.Kind == drain.Job:
			w.State, w.Message = model.WorkloadEnded, "its pod ran to its end"
		case failure != nil:
			w.State, w.Message = model.WorkloadUnknown, "its pods could not be read"
		default:
			describe(&w, slices.DeleteFunc(pods, func(p *corev1.Pod) bool { return e.evicted[p.UID] }))
		}
		summary = append(summary, w)
	}
	return summary
}

func describe(w *model.Workload, pods []*corev1.Pod) {
	var nodes, parts []string
	for _, pod := range pods {
		if drain.IsServing(pod) {
			nodes = append(nodes, pod.Spec.NodeName)
		}
	}
	w.Ready = len(nodes)
	w.State = model.WorkloadReady
	nodes = slices.Compact(slices.Sorted(slices.Values(nodes)))
	const mostNamed = 3
	switch {
	case len(nodes) == 0:
		w.State = model.WorkloadStarting
		parts = append(parts, "no pod is Ready")
	case len(nodes) > mostNamed:
		parts = append(parts, fmt.Sprintf("%d Ready on %d nodes", w.Ready, len(nodes)))
	default:
		parts = append(parts, fmt.Sprintf("%d Ready on %s", w.Ready, strings.Join(nodes, ", ")))
	}
	if w.Surged > 0 {
		parts[0] += ", after a surge"
	}
	starting := slices.DeleteFunc(pods, func(p *corev1.Pod) bool { return !workload.IsStarting(p) })
	if len(starting) > 0 {
		w.State = model.WorkloadStarting
		shown := starting[0]
		if at := slices.IndexFunc(starting, workload.IsUnschedulable); at >= 0 {
			w.State = model.WorkloadPending
			shown = starting[at]
		}
		parts = append(parts, workload.Progress(shown))
	}
	if len(starting) > 1 {
		parts = append(parts, fmt.Sprintf("%d more not Ready", len(starting)-1))
	}
	w.Message = strings.Join(parts, "; ")
}
