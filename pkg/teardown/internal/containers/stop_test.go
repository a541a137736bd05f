package containers

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// slowRuntime has containers that are named after their pods, and that each take their time to stop.
type slowRuntime struct {
	Runtime
	takes     map[string]time.Duration
	signalled time.Time
	killed    []string
}

func (r *slowRuntime) List(context.Context) ([]string, error) {
	if r.takes == nil {
		return nil, nil
	}
	return []string{"any"}, nil
}

func (r *slowRuntime) OfPod(_ context.Context, pod types.NamespacedName) ([]string, error) {
	return []string{pod.Name}, nil
}

func (r *slowRuntime) Workloads(context.Context, []string) ([]Process, error) {
	var running []Process
	for id, takes := range r.takes {
		if r.signalled.IsZero() || time.Since(r.signalled) < takes {
			running = append(running, Process{Container: id})
		}
	}
	return running, nil
}

func (r *slowRuntime) Terminate(context.Context, []Process) error {
	r.signalled = time.Now()
	return nil
}

func (r *slowRuntime) RemoveAll(ctx context.Context) (string, error) {
	running, err := r.Workloads(ctx, nil)
	for _, process := range running {
		r.killed = append(r.killed, process.Container)
	}
	r.takes = nil
	return "", err
}

func TestOnePodsLongGracePeriodIsItsOwnAndNotItsNeighbours(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		runtime := &slowRuntime{takes: map[string]time.Duration{"deaf": 5 * time.Hour, "slow": time.Minute}}
		grace := Grace{30 * time.Second, map[types.NamespacedName]time.Duration{{Name: "slow"}: 10 * time.Hour}}
		err := Stop(t.Context(), runtime, grace, nil)
		if took := time.Since(runtime.signalled); err != nil || took != time.Minute || !slices.Equal(runtime.killed, []string{"deaf"}) {
			t.Errorf("%v, with %q killed after %s", err, runtime.killed, took)
		}
	})
}
