package keepup

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/drain"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/surge"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/workload"
)

func (s *state) isSurging(pod *corev1.Pod) bool { return s.surging != nil && s.surging.UID == pod.UID }

// askOfSurge starts the pod's surge, or goes on with it, whichever run began it. pods are those of its
// Deployment that are not leaving.
func (k *Keeper) askOfSurge(
	ctx context.Context, pod *corev1.Pod, pods []*corev1.Pod,
) (waitingFor string, isSurge bool, err error) {
	ref := workload.Of(pod)
	s := k.stateOf(ref)
	words := fmt.Sprintf("a Ready replacement of %s, which keeps serving meanwhile", drain.Name(pod))
	isBeingSurged := func(p *corev1.Pod) bool {
		return drain.IsSurged(p) && p.DeletionTimestamp == nil && p.Spec.NodeName == pod.Spec.NodeName
	}
	switch {
	case pod.DeletionTimestamp != nil:
		return "", false, nil
	case s.surging != nil && !s.isSurging(pod), !drain.IsSurged(pod) && slices.ContainsFunc(pods, isBeingSurged):
		return fmt.Sprintf("the surge of %s to end before evicting %s", ref, pod.Name), true, nil
	case drain.IsSurged(pod):
		s.surging = pod
		missing, err := surge.Missing(ctx, k.client, pod, pods, k.plan.Going)
		if missing == "" {
			return "", true, err
		}
		return words + " (" + missing + ")", true, err
	case !k.needsSurge(pod, pods):
		return "", false, nil
	}
	// The pod is noted first, and Ctrl-C does not cut the request off, so that an undo never misses it.
	s.surging = pod
	defer k.reader.Forget(ref.Namespace)
	ready := workload.Count(pods, func(p *corev1.Pod) bool { return drain.IsServing(p) && !drain.IsSurged(p) })
	return words, true, surge.Release(context.WithoutCancel(ctx), k.client, pod, ready)
}

func (k *Keeper) needsSurge(pod *corev1.Pod, pods []*corev1.Pod) bool {
	forBudget, maySurge := k.plan.Surges[workload.Of(pod)]
	stays := func(p *corev1.Pod) bool { return drain.IsServing(p) && !slices.Contains(k.plan.Going, p.Spec.NodeName) }
	return maySurge && drain.IsServing(pod) && (forBudget || !slices.ContainsFunc(pods, stays))
}

// Undo gives the released ones among a node's pods back to their ReplicaSets, once its drain has failed.
// It gives a note for each.
func (k *Keeper) Undo(ctx context.Context, pods []*corev1.Pod) (notes []string) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	for _, pod := range pods {
		s := k.stateOf(workload.Of(pod))
		if s.isSurging(pod) {
			s.surging = nil
		} else if !drain.IsSurged(pod) {
			continue
		}
		undone, err := surge.Undo(ctx, k.client, pod)
		k.reader.Forget(pod.Namespace)
		if err != nil {
			notes = append(notes, fmt.Sprintf("%s is still out of its ReplicaSet, and serving: %v. "+
				"The same command finishes its surge.", drain.Name(pod), err))
		} else if undone {
			notes = append(notes, "The surge of "+drain.Name(pod)+" is undone, and the pod is in its ReplicaSet again.")
		}
	}
	return notes
}
