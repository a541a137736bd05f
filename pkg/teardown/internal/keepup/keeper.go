// Package keepup holds an eviction back while it would take an app down that could stay up.
package keepup

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/drain"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/workload"
)

// operatorLag is the time that a controller which cannot be read gets to replace a pod that has gone.
const operatorLag = 10 * time.Second

// SlowReplacement is the hint for a wait on a workload's new pod that has timed out.
const SlowReplacement = "mend what keeps that pod from being Ready, or give a longer --timeout " +
	"(--ignore-replacements would not wait for it)"

// Plan is what the preflight has decided for the nodes that go together.
type Plan struct {
	Policy model.Policy
	Going  []string
	// Surges has the Deployments that may be surged. It is true for one whose budget needs that for each pod.
	Surges map[workload.Ref]bool
	// Homeless are the workloads that have been said to keep a Pending pod. That one is not waited for.
	Homeless map[workload.Ref]bool
	// CordonedSince is zero unless a node was cordoned before this run. An interrupted run may then have
	// caused replacements too.
	CordonedSince time.Time
}

// Keeper is for one run, whose drains share it. It is safe for concurrent use.
type Keeper struct {
	plan   Plan
	client kubernetes.Interface
	reader *workload.Reader
	tally  *Tally

	// mutex makes a look at a workload and the claim on one of its pods a single act.
	mutex  sync.Mutex
	states map[workload.Ref]*state
}

// state is what the run has done to one workload.
type state struct {
	// leaving are the pods that have been evicted or are about to be, whatever a list still says of them.
	leaving map[types.UID]departure
	// lastLeaving is the latest moment at which one of those is known to have been there still.
	lastLeaving time.Time
	// held are those that were last told to wait.
	held map[types.UID]bool
	// surging is the pod that is out of its ReplicaSet. There is one at a time.
	surging *corev1.Pod
}

// departure is a pod's. Only one that its kubelet confirms ever takes the pod off the list.
type departure struct{ isConfirmed bool }

// New counts what it lets go in the tally.
func New(client kubernetes.Interface, plan Plan, tally *Tally) *Keeper {
	return &Keeper{
		plan: plan, client: client, reader: workload.NewReader(client), tally: tally,
		states: map[workload.Ref]*state{},
	}
}

// stateOf needs the mutex.
func (k *Keeper) stateOf(ref workload.Ref) *state {
	if k.states[ref] == nil {
		k.states[ref] = &state{leaving: map[types.UID]departure{}, held: map[types.UID]bool{}}
	}
	return k.states[ref]
}

// Ask says what must happen before the pod is evicted. After "", the caller must call Tell.
// confirms says that the pod's kubelet is there to report on it.
func (k *Keeper) Ask(ctx context.Context, pod *corev1.Pod, confirms bool) (waitingFor string, err error) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	ref := workload.Of(pod)
	switch {
	case workload.IsRunningJob(pod) && k.plan.Policy.WaitForJobs && confirms:
		waitingFor, err = k.askOfJob(ctx, pod)
	case ref.Serves():
		waitingFor, err = k.askOfApp(ctx, pod, confirms)
	}
	k.stateOf(ref).held[pod.UID] = waitingFor != "" || err != nil && k.stateOf(ref).held[pod.UID]
	if waitingFor == "" && err == nil {
		k.stateOf(ref).leaving[pod.UID] = departure{isConfirmed: confirms}
		k.stateOf(ref).lastLeaving = time.Now()
	}
	return waitingFor, err
}

// Tell says whether the eviction that Ask had allowed was accepted.
func (k *Keeper) Tell(pod *corev1.Pod, evicted bool) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	s := k.stateOf(workload.Of(pod))
	if !evicted {
		delete(s.leaving, pod.UID)
		return
	}
	s.lastLeaving = time.Now()
	wasSurged := s.isSurging(pod)
	if wasSurged {
		s.surging = nil
	}
	k.tally.add(pod, wasSurged)
}

// ExplainTimeout adds a hint to a drain's error, if the keeper was holding one of its pods back.
func (k *Keeper) ExplainTimeout(err error, pods []*corev1.Pod) error {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	for _, pod := range pods {
		s := k.stateOf(workload.Of(pod))
		switch {
		case !s.held[pod.UID]:
		case s.isSurging(pod):
			return &model.HintError{Err: err, Hint: "give a longer --timeout, or mend what kept the replacement from " +
				"being Ready (without --surge, the pod would go first)"}
		case workload.IsRunningJob(pod):
			return &model.HintError{Err: err, Hint: "give a longer --timeout if the Job needs one"}
		case s.surging == nil:
			return &model.HintError{Err: err, Hint: SlowReplacement}
		}
	}
	return err
}

func (k *Keeper) askOfJob(ctx context.Context, pod *corev1.Pod) (string, error) {
	ref := workload.Of(pod)
	pods, err := k.reader.Pods(ctx, ref)
	if err != nil {
		return "", err
	}
	if now := find(pods, pod); now != nil && workload.IsRunningJob(now) {
		return fmt.Sprintf("%s to end (--wait-for-jobs; its pod is %s)", ref, pod.Name), nil
	}
	k.tally.sawEnd(pod)
	return "", nil
}

func (k *Keeper) askOfApp(ctx context.Context, pod *corev1.Pod, confirms bool) (string, error) {
	ref := workload.Of(pod)
	s := k.stateOf(ref)
	_, maySurge := k.plan.Surges[ref]
	mayBeShort := !k.plan.Policy.IgnoreReplacements && (len(s.leaving) > 0 || !k.plan.CordonedSince.IsZero())
	if !maySurge && !mayBeShort && !drain.IsSurged(pod) && s.surging == nil {
		return "", nil
	}
	all, err := k.reader.Pods(ctx, ref)
	if err != nil {
		return "", err
	}
	now := find(all, pod)
	if now == nil {
		return "", nil
	}
	pods, isStranded := s.withoutLeaving(all)
	if waitingFor, isSurge, err := k.askOfSurge(ctx, now, pods); isSurge {
		return waitingFor, err
	}
	isLast := drain.IsServing(now) && workload.Count(pods, drain.IsServing) == 1
	if !isLast || !mayBeShort || !k.hasCausedReplacement(s, all) {
		return "", nil
	}
	// Of a pod that an earlier run has evicted, only this node's kubelet can tell.
	isStranded = isStranded || len(s.leaving) == 0 && !confirms
	missing, err := k.missingReplacement(ctx, ref, pods, isStranded)
	if missing == "" {
		return "", err
	}
	const words = "a Ready replacement in %s before evicting %s, its last Ready pod (%s)"
	return fmt.Sprintf(words, ref, pod.Name, missing), err
}

// withoutLeaving also says whether a pod that leaves is stranded: listed, with no kubelet to say that it has gone.
// It notes the time if another is still listed, since many controllers replace a pod only once it has gone.
func (s *state) withoutLeaving(all []*corev1.Pod) (staying []*corev1.Pod, isStranded bool) {
	for _, pod := range all {
		switch departure, isLeaving := s.leaving[pod.UID]; {
		case !isLeaving:
			staying = append(staying, pod)
		case departure.isConfirmed:
			s.lastLeaving = time.Now()
		default:
			isStranded = true
		}
	}
	return staying, isStranded
}

func (k *Keeper) hasCausedReplacement(s *state, pods []*corev1.Pod) bool {
	return len(s.leaving) > 0 || slices.ContainsFunc(pods, func(p *corev1.Pod) bool {
		wasEvicted := p.DeletionTimestamp != nil && slices.Contains(k.plan.Going, p.Spec.NodeName)
		return wasEvicted || workload.IsStarting(p) && !p.CreationTimestamp.Time.Before(k.plan.CordonedSince)
	})
}

// missingReplacement says how far a replacement has got, or gives "" if none is on its way. A StatefulSet
// makes none for a stranded pod.
func (k *Keeper) missingReplacement(
	ctx context.Context, ref workload.Ref, pods []*corev1.Pod, isStranded bool,
) (string, error) {
	if progress := startingPod(pods, k.plan.Homeless[ref]); progress != "" {
		return progress, nil
	}
	if slices.ContainsFunc(pods, workload.IsStarting) || isStranded && ref.Kind == drain.StatefulSet {
		return "", nil
	}
	wanted, known, err := k.reader.Wanted(ctx, ref)
	mayStillCome := !known && time.Since(k.stateOf(ref).lastLeaving) < operatorLag
	if mayStillCome || wanted > workload.Count(pods, drain.IsServing) {
		return notMadeYet, err
	}
	return "", err
}

const notMadeYet = "its controller has made none yet"

// startingPod gives the progress of the first that is worth waiting for.
func startingPod(pods []*corev1.Pod, isHomeless bool) string {
	for _, pod := range pods {
		if workload.IsStarting(pod) && (!isHomeless || !workload.IsUnschedulable(pod)) {
			return workload.Progress(pod)
		}
	}
	return ""
}

// find gives the pod as the list has it, or nil.
func find(pods []*corev1.Pod, pod *corev1.Pod) *corev1.Pod {
	if at := slices.IndexFunc(pods, func(p *corev1.Pod) bool { return p.UID == pod.UID }); at >= 0 {
		return pods[at]
	}
	return nil
}
