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

// killTimeout is ample for a process that has much memory to free.
const killTimeout = 30 * time.Second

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
	if err := kill(interruptible, runtime); err != nil {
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
	return fmt.Errorf("container %s cannot be removed: %w", ids[0], rootshell.Complaint(complaints))
}

func terminate(interruptible context.Context, runtime Runtime, grace Grace, spared []string) error {
	longer, err := byContainer(context.WithoutCancel(interruptible), runtime, grace.Longer)
	if err != nil {
		return err
	}
	// One pod's long grace period is not for a neighbour that ignores the signal.
	graceOf := func(p Process) time.Duration { return max(grace.Common, longer[p.Container]) }
	_, err = signalAndWait(interruptible, runtime, Terminate, spared, graceOf)
	return err
}

func kill(interruptible context.Context, runtime Runtime) error {
	left, err := signalAndWait(interruptible, runtime, Kill, nil, func(Process) time.Duration { return killTimeout })
	if err != nil || len(left) == 0 {
		return err
	}
	return fmt.Errorf("container %.12s is still running after SIGKILL", left[0].Container)
}

// signalAndWait gives the workloads that still run when each has had its time.
func signalAndWait(
	interruptible context.Context, runtime Runtime, signal Signal, spared []string, timeOf func(Process) time.Duration,
) ([]Process, error) {
	ctx := context.WithoutCancel(interruptible)
	running, err := runtime.Workloads(ctx, spared)
	if err != nil || len(running) == 0 {
		return nil, err
	}
	started := time.Now()
	if err := runtime.Signal(ctx, signal, running); err != nil {
		return nil, err
	}
	for {
		isOverdue := func(p Process) bool { return time.Since(started) >= timeOf(p) }
		awaited := slices.DeleteFunc(slices.Clone(running), isOverdue)
		if len(awaited) == 0 {
			return running, nil
		}
		if cause := context.Cause(interruptible); cause != nil {
			return nil, fmt.Errorf("%w while waiting for container %.12s to stop", cause, awaited[0].Container)
		}
		if err := runtime.Await(ctx, awaited); err != nil {
			return nil, err
		}
		running, err = runtime.Workloads(ctx, spared)
		if err != nil {
			return nil, err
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
