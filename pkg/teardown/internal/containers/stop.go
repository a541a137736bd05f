package containers

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-belay/belay/internal/rootshell"
)

const pollInterval = 100 * time.Millisecond

// Grace is the time that containers get to stop: Common, unless their pod is among the Longer.
type Grace struct {
	Common time.Duration
	Longer map[types.NamespacedName]time.Duration
}

// Longest is what any gets.
func (g Grace) Longest() time.Duration {
	return slices.Max(append(slices.Collect(maps.Values(g.Longer)), g.Common))
}

// Stop asks the containers to stop, kills those that outlast their grace, and removes them all. The spared
// ones get no time. The end of the context stops only the wait for the others, which is a safe point.
func Stop(interruptible context.Context, runtime Runtime, grace Grace, spared []string) error {
	ctx := context.WithoutCancel(interruptible)
	ids, err := runtime.List(ctx)
	if err != nil || len(ids) == 0 {
		return err
	}
	if err := terminate(interruptible, runtime, grace, spared); err != nil {
		return err
	}
	complaints, err := runtime.RemoveAll(ctx)
	if err != nil {
		return err
	}
	ids, err = runtime.List(ctx)
	if err != nil || len(ids) == 0 {
		return err
	}
	return fmt.Errorf("container %s will not go: %w", ids[0], rootshell.Complaint(complaints))
}

func terminate(interruptible context.Context, runtime Runtime, grace Grace, spared []string) error {
	ctx := context.WithoutCancel(interruptible)
	longer, err := byContainer(ctx, runtime, grace.Longer)
	if err != nil {
		return err
	}
	running, err := runtime.Workloads(ctx, spared)
	if err != nil {
		return err
	}
	started := time.Now()
	if err := runtime.Terminate(ctx, running); err != nil {
		return err
	}
	for {
		// One pod's long grace period is not for a neighbour that ignores the signal.
		awaited := slices.IndexFunc(running, func(p Process) bool {
			return time.Since(started) < max(grace.Common, longer[p.Container])
		})
		if awaited < 0 {
			return nil
		}
		select {
		case <-interruptible.Done():
			cause := context.Cause(interruptible)
			return fmt.Errorf("%w while waiting for container %.12s to stop", cause, running[awaited].Container)
		case <-time.After(pollInterval):
		}
		running, err = runtime.Workloads(ctx, spared)
		if err != nil {
			return err
		}
	}
}

func byContainer(
	ctx context.Context, runtime Runtime, byPod map[types.NamespacedName]time.Duration,
) (map[string]time.Duration, error) {
	found := map[string]time.Duration{}
	for pod, grace := range byPod {
		ids, err := runtime.OfPod(ctx, pod)
		if err != nil {
			return nil, err
		}
		for _, id := range ids {
			found[id] = grace
		}
	}
	return found, nil
}
