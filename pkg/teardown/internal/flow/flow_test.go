package flow_test

import (
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/flow"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
)

// inFakeTime runs a test whose waits take none, with a state folder of its own.
func inFakeTime(t *testing.T, test func(*testing.T)) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	synctest.Test(t, test)
}

type story struct {
	command  command
	machines []string
	// prepare makes the world one in which nothing blocks.
	prepare func(*world)
}

// stride is how far apart the calls are that a test fails in turn. The other layouts share most of their calls
// with kubeadm's, so only make test-full fails them all.
func (w *world) stride() int {
	if w.machines["node1"].layout == kubeadm || os.Getenv("BELAY_TEST_FULL") != "" {
		return 1
	}
	return 15
}

func stories() map[string]story {
	withoutKubelet := func(w *world) { w.machines["node1"].kubelet = false }
	return map[string]story{
		"node":        {nodeCommand, []string{"node1"}, func(*world) {}},
		"cluster":     {clusterCommand, []string{"node1", "cp1"}, func(*world) {}},
		"host":        {hostCommand("node1", ""), []string{"node1"}, withoutKubelet},
		"agent":       {untestedNodeCommand, []string{"node1"}, inLayout(k3sAgent)},
		"agent alone": {untestedHostCommand, []string{"node1"}, func(w *world) { inLayout(k3sAgent)(w); withoutKubelet(w) }},
		"crictl":      {untestedNodeCommand, []string{"node1"}, inLayout(crio)},
	}
}

func (s story) start(t *testing.T) *world {
	w := newWorld(t)
	s.prepare(w)
	return w
}

func eachStory(t *testing.T, test func(*testing.T, story)) {
	for name, s := range stories() {
		t.Run(name, func(t *testing.T) { inFakeTime(t, func(t *testing.T) { test(t, s) }) })
	}
}

func TestStepsThatThePlanListsAreThoseThatRun(t *testing.T) {
	eachStory(t, func(t *testing.T, s story) {
		var listed, ran []model.PlannedStep
		report := func(e model.Event) {
			if e.Ended == "" && e.WaitingFor == "" {
				ran = append(ran, model.PlannedStep{Step: e.Step, Node: e.Node})
			}
		}
		w := s.start(t)
		_, err := w.run(s.command, model.Pace{Report: report}, func(d flow.Decision) { listed = d.Plan.Steps })
		if err != nil || len(listed) == 0 || !slices.Equal(listed, ran) {
			t.Fatalf("listed %v\nran    %v\n%v", listed, ran, err)
		}
		w.expectClean(s.machines...)
	})
}

func TestRerunFinishesAfterAFailureAtEveryCall(t *testing.T) {
	eachStory(t, func(t *testing.T, s story) {
		whole := s.start(t)
		if _, err := whole.finish(s.command); err != nil {
			t.Fatal(err)
		}
		failures := 0
		for failAt := 1; failAt <= whole.calls; failAt += whole.stride() {
			w := s.start(t)
			// In turn, a call is lost on its way there, or its answer on the way back.
			w.failAt, w.failsLate = failAt, failAt%2 == 0
			_, err := w.finish(s.command)
			if err == nil {
				continue // it was only evidence, or was tried again
			}
			failures++
			if stopped, _ := errors.AsType[*model.StoppedError](err); (stopped == nil || stopped.Step == model.StepPreflight) && len(w.changes) > 0 {
				t.Fatalf("call %d gave %v, yet %q changed something", failAt, err, w.changes)
			}
			if len(w.changes) == 0 {
				continue // the rerun would be the whole run again
			}
			if _, err := w.finish(s.command); err != nil {
				t.Fatalf("after a failure at call %d, the rerun gave %v", failAt, err)
			}
			w.expectClean(s.machines...)
		}
		if failures < whole.calls/whole.stride()/2 {
			t.Errorf("only %d of %d failures stopped a run", failures, whole.calls)
		}
	})
}

func TestNothingIsChangedOnAMachineThatIsNotProved(t *testing.T) {
	eachStory(t, func(t *testing.T, s story) {
		spoil := func(w *world) { w.machines["node1"].write(w.machines["node1"].kubeconfig(), "{") }
		whole := s.start(t)
		spoil(whole)
		_, _ = whole.finish(s.command)
		for failAt := 1; failAt <= whole.calls+1; failAt += whole.stride() {
			w := s.start(t)
			spoil(w)
			w.failAt = failAt
			if _, err := w.finish(s.command); err == nil || len(w.changes) > 0 {
				t.Fatalf("a failure at call %d gave %v, after %q", failAt, err, w.changes)
			}
		}
	})
}

// At each step in turn, the run sleeps while its machine is taken over, or joins again.
func TestRunThatWakesDoesNothingMoreOnTheMachine(t *testing.T) {
	eachStory(t, func(t *testing.T, s story) {
		for want, meanwhile := range map[string]func(*world){
			"lost its claim": func(w *world) { w.machines["node1"].claim = "another" },
			"did not prove":  func(w *world) { w.calls++; w.join("node1") },
		} {
			for _, step := range []model.Step{
				model.StepKubelet, model.StepContainers, model.StepUnmount, model.StepState, model.StepNetwork, model.StepVerify,
			} {
				w := s.start(t)
				var before map[string]string
				_, err := w.run(s.command, model.Pace{Report: func(e model.Event) {
					if e == (model.Event{Node: "node1", Step: step}) {
						meanwhile(w)
						before = maps.Clone(w.machines["node1"].files)
					}
				}}, func(flow.Decision) {})
				stopped, _ := errors.AsType[*model.StoppedError](err)
				if stopped == nil || stopped.Step != step || !strings.Contains(err.Error(), want) || !maps.Equal(before, w.machines["node1"].files) {
					t.Errorf("%s, at %s: %v", want, step, err)
				}
			}
		}
	})
}

func TestRunThatHasLostItsClaimChangesNothingInTheCluster(t *testing.T) {
	for _, step := range []model.Step{model.StepBalancers, model.StepCordon, model.StepEvict} {
		inFakeTime(t, func(t *testing.T) {
			w, before := newWorld(t), 0
			_, err := w.run(clusterCommand, model.Pace{Report: func(e model.Event) {
				if e.Step == step && e.Ended == "" && w.machines["node1"].claim != "another" {
					w.machines["node1"].claim, before = "another", len(w.changes)
				}
			}}, func(flow.Decision) {})
			inCluster := slices.ContainsFunc(w.changes[before:], func(change string) bool { return strings.Contains(change, "/api/") })
			if !errors.Is(err, remote.ErrClaimLost) || inCluster {
				t.Errorf("at %s: %v, after %q", step, err, w.changes[before:])
			}
		})
	}
}

func TestWhatChangesAtThePromptStopsTheRun(t *testing.T) {
	newFile := func(w *world) { w.machines["node1"].write("/var/lib/kubelet/mine", "") }
	for name, test := range map[string]struct {
		command    command
		meanwhile  func(*world)
		unreviewed bool
		want       string
	}{
		"a bare pod":        {nodeCommand, func(w *world) { w.api.pods[0].OwnerReferences = nil }, true, "unmanaged-pod"},
		"another Node":      {nodeCommand, func(w *world) { w.api.nodes[1].UID = "new" }, true, "node1 is another Node"},
		"a rejoin":          {clusterCommand, func(w *world) { w.join("node1") }, true, "node1 has a new credential, /etc/kubernetes/"},
		"a new kind":        {nodeCommand, newFile, false, "node1's teardown would now also keep /var/lib/kubelet/mine (not made by Kubernetes)"},
		"a new kind, --yes": {nodeCommand, newFile, true, ""},
		"a lost label":      {selectorCommand, func(w *world) { w.api.nodes[1].Labels = nil }, true, "no longer matches node1"},
		"one pod more":      {nodeCommand, func(w *world) { w.api.pods = append(w.api.pods, managedPod("more", "node1")) }, false, ""},
		"no pod any more":   {nodeCommand, func(w *world) { w.api.pods = nil }, false, ""},
		"a new node":        {clusterCommand, func(w *world) { w.addWorker("node2") }, true, "node2 would now be torn down too"},
	} {
		t.Run(name, func(t *testing.T) {
			inFakeTime(t, func(t *testing.T) {
				w := newWorld(t)
				_, err := w.run(test.command, model.Pace{Unreviewed: test.unreviewed}, func(flow.Decision) { test.meanwhile(w) })
				_, refused := errors.AsType[*model.BlockedError](err)
				switch {
				case test.want == "" && err == nil:
					delete(w.machines["node1"].files, "/var/lib/kubelet/mine")
					w.expectClean("node1")
				case test.want == "", !refused, !strings.Contains(err.Error(), test.want), len(w.changes) > 0:
					t.Errorf("got %v, after %q", err, w.changes)
				}
			})
		})
	}
}

func TestHookedPodThatWillNotGoDoesNotHoldUpTheCluster(t *testing.T) {
	inFakeTime(t, func(t *testing.T) {
		w := newWorld(t)
		w.api.stuck = true
		summary, err := w.finish(clusterCommand)
		if err != nil || !strings.Contains(strings.Join(summary.Outcomes[0].Notes, "\n"), "hooks may not all have run") {
			t.Fatalf("got %+v, %v", summary, err)
		}
		w.expectClean("node1", "cp1")
	})
}

func TestHostIsBackedUpAgainOnlyIfEtcdHasRunSince(t *testing.T) {
	for name, test := range map[string]struct {
		etcdRan        bool
		backups, notes int
	}{"it stayed down": {false, 1, 0}, "it ran, once the kubelet's credentials had gone": {true, 1, 1}} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			inFakeTime(t, func(t *testing.T) {
				w, command := newWorld(t), hostCommand("cp1", dir)
				w.machines["cp1"].kubelet = false
				_, err := w.run(command, model.Pace{Report: func(e model.Event) {
					if e.Step == model.StepUnmount {
						w.failAt = w.calls + 1
					}
				}}, func(flow.Decision) {})
				if !errors.Is(err, errInjected) {
					t.Fatal(err)
				}
				w.failAt = 0
				if test.etcdRan {
					w.machines["cp1"].write(etcdData, "later")
				}
				summary, err := w.finish(command)
				folders, _ := os.ReadDir(dir)
				if err != nil || len(summary.Backups) != test.backups || len(summary.Notes) != test.notes || len(folders) != test.backups+test.notes {
					t.Fatalf("got %+v in %v, %v", summary, folders, err)
				}
				w.expectClean("cp1")
			})
		})
	}
}

// Losing any one call must not make a machine whose kubelet runs look like one that no cluster has.
func TestHostWithARunningKubeletIsRefusedWhicheverCallFails(t *testing.T) {
	inFakeTime(t, func(t *testing.T) {
		whole := newWorld(t)
		_, _ = whole.finish(hostCommand("node1", ""))
		for failAt := 1; failAt <= whole.calls+1; failAt++ {
			w := newWorld(t)
			w.failAt, w.failsAlone = failAt, true
			if _, err := w.finish(hostCommand("node1", "")); err == nil || len(w.changes) > 0 {
				t.Fatalf("a failure at call %d gave %v, after %q", failAt, err, w.changes)
			}
		}
	})
}

// This is where the race detector sees workers go side by side.
func TestWorkersGoInParallel(t *testing.T) {
	inFakeTime(t, func(t *testing.T) {
		w := newWorld(t)
		workers := []string{"node2", "node3", "node4"}
		for _, name := range workers {
			w.addWorker(name)
		}
		// None goes on until all have begun.
		var begun sync.WaitGroup
		begun.Add(len(workers) + 1)
		_, err := w.run(clusterCommand, model.Pace{Parallel: 8, Report: func(e model.Event) {
			if e.Step == model.StepUnmount && e.Node != "cp1" {
				begun.Done()
				begun.Wait()
			}
		}}, func(flow.Decision) {})
		if err != nil {
			t.Fatal(err)
		}
		w.expectClean(append(workers, "node1", "cp1")...)
	})
}
