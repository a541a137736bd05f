package keepup

import (
	"context"
	"fmt"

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
func Unrecovered(
	ctx context.Context, client kubernetes.Interface, before []workload.Strength, room Room,
) (string, error) {
	reader := workload.NewReader(client)
	var waits []string
	for _, was := range before {
		pods, err := reader.Pods(ctx, was.Ref)
		if err != nil {
			return "", err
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
