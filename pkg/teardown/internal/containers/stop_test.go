package containers

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// slowRuntime has containers that are named after their pods, and that each take their time to stop.
type slowRuntime struct {
	Runtime
	takes       map[string]time.Duration
	signalled   time.Time
	killed      []string
	killedAfter time.Duration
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

func (r *slowRuntime) Signal(_ context.Context, signal Signal, processes []Process) error {
	if signal == Terminate {
		r.signalled = time.Now()
		return nil
	}
	r.killedAfter = time.Since(r.signalled)
	for _, process := range processes {
		r.killed = append(r.killed, process.Container)
		if process.Container != "stuck" {
			delete(r.takes, process.Container)
		}
	}
	return nil
}

func (*slowRuntime) Await(context.Context, []Process) error {
	time.Sleep(time.Second)
	return nil
}

func (r *slowRuntime) RemoveAll(context.Context) (string, error) {
	r.takes = nil
	return "", nil
}

func TestContainerThatOutlastsSIGKILLStopsTheRemoval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		runtime := &slowRuntime{takes: map[string]time.Duration{"stuck": 5 * time.Hour}}
		err := Stop(t.Context(), runtime, Grace{}, nil)
		if fmt.Sprint(err) != "container stuck is still running after SIGKILL" || time.Since(runtime.signalled) != killTimeout {
			t.Errorf("%v, after %s", err, time.Since(runtime.signalled))
		}
	})
}

func TestOnePodsLongGracePeriodIsItsOwnAndNotItsNeighbours(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		runtime := &slowRuntime{takes: map[string]time.Duration{"deaf": 5 * time.Hour, "slow": time.Minute}}
		grace := Grace{30 * time.Second, map[types.NamespacedName]time.Duration{{Name: "slow"}: 10 * time.Hour}}
		err := Stop(t.Context(), runtime, grace, nil)
		if err != nil || runtime.killedAfter != time.Minute || !slices.Equal(runtime.killed, []string{"deaf"}) {
			t.Errorf("%v, with %q killed after %s", err, runtime.killed, runtime.killedAfter)
		}
	})
}
