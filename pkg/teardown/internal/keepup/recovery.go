package keepup

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/drain"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/workload"
)

// Room is what the end of a node's turn has given back to the cluster.
type Room int

// The kinds of room.
const (
	NoRoom Room = iota
	AnotherNode
	SameNode
)

func (r Room) leavesHomeless(w workload.Strength) bool {
	return w.Homeless && (r == NoRoom || r == AnotherNode && w.Tied)
}

// Unrecovered completes "waiting for" with the workloads that have fewer Ready pods than before, and have
// more on the way. It gives "" if none has. A Pending pod of a homeless one counts only if there is room for it now.
// ended are the IDs of the containers that a reboot has ended.
func Unrecovered(
	ctx context.Context, client kubernetes.Interface, before []workload.Strength, ended []string, room Room,
) (string, error) {
	reader := workload.NewReader(client)
	var waits []string
	for _, was := range before {
		pods, err := reader.Pods(ctx, was.Ref)
		if err != nil {
			return "", err
		}
		if stale := staleOf(pods, ended); stale != nil {
			waits = append(waits, "the kubelet to report on "+drain.Name(stale)+", whose status is from before the reboot")
			continue
		}
		ready := workload.Count(pods, drain.IsServing)
		if ready >= was.Ready {
			continue
		}
		wanted, _, err := reader.Wanted(ctx, was.Ref)
		if err != nil {
			return "", err
		}
		progress := startingPod(pods, room.leavesHomeless(was))
		if starting := workload.Count(pods, workload.IsStarting); starting == 0 && wanted > ready {
			progress = notMadeYet
		}
		if progress != "" {
			waits = append(waits, fmt.Sprintf("%s to have %d Ready again (%s)", was.Ref, was.Ready, progress))
		}
	}
	return drain.JoinWaits(waits), nil
}

// staleOf gives a pod that is still listed as Ready with a container that has ended, or nil. A machine can be
// back before the cluster has missed it, and its kubelet may report the Node before the pods.
func staleOf(pods []*corev1.Pod, ended []string) *corev1.Pod {
	hasEnded := func(container corev1.ContainerStatus) bool { return slices.Contains(ended, container.ContainerID) }
	for _, pod := range pods {
		if drain.IsServing(pod) && slices.ContainsFunc(pod.Status.ContainerStatuses, hasEnded) {
			return pod
		}
	}
	return nil
}
