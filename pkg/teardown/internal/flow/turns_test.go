package flow_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/flow"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/flow/node"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/wipe"
)

// reboot has the Node notice a while later, unless the machine stays down.
func (m *fakeMachine) reboot() {
	m.reboots++
	m.claim = ""
	m.write("/proc/sys/kernel/random/boot_id", fmt.Sprint("boot", m.reboots))
	if n := m.api.node(m.name); !n.Spec.Unschedulable || m.api.hasPodOn(m.name) {
		m.t.Errorf("%s reboots before it is drained", m.name)
	}
	m.isDown = m.staysDown
	m.noticedAt = time.Now().Add(5 * time.Second)
}

func pool(t *testing.T) *world {
	w := newWorld(t)
	w.addWorker("node2")
	return w
}

func rebootCommand(ctx context.Context, w *world, logins *wipe.Logins) (flow.Flow, error) {
	request := model.Request{Access: w.access(), Names: []string{"node1", "node2"}, Goal: model.GoalReboot}
	return node.Inspect(ctx, request, logins)
}

func rollingCommand(ctx context.Context, w *world, logins *wipe.Logins) (flow.Flow, error) {
	request := model.Request{Access: w.access(), Names: []string{"node1", "node2"}, Goal: model.GoalReplace}
	request.Then = func(_ context.Context, name, _ string) error {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		return w.call("replace "+name, true, func() {
			w.expectClean(name)
			w.machines[name].replacements++
			w.join(name)
			joined := readyNode(name)
			joined.UID = types.UID("new-" + name)
			w.api.nodes = append(w.api.nodes, joined)
		})
	}
	return node.Inspect(ctx, request, logins)
}

// atEveryFailure checks the world after a run that has lost a call, and its rerun. Under
// `make test-full` it loses each in turn.
func atEveryFailure(t *testing.T, start func() *world, run command, check func(*world) error) {
	whole := start()
	if _, err := whole.finish(run); err != nil {
		t.Fatal(err)
	}
	reruns, stride := 0, 7
	if os.Getenv("BELAY_TEST_FULL") != "" {
		stride = 1
	}
	for failAt := 1; failAt <= whole.calls; failAt += stride {
		w := start()
		w.failAt, w.failsLate = failAt, failAt%2 == 0
		_, err := w.finish(run)
		if err != nil && len(w.changes) == 0 {
			continue
		}
		if err != nil {
			reruns++
			_, err = w.finish(run)
		}
		if err = errors.Join(err, check(w)); err != nil {
			t.Fatalf("after a failure at call %d: %v\n%q", failAt, err, w.changes)
		}
	}
	if reruns < whole.calls/10/stride {
		t.Errorf("only %d of %d failures needed a rerun", reruns, whole.calls)
	}
}

func TestNoNodeIsRebootedTwiceAndACordonOfBeforeStays(t *testing.T) {
	inFakeTime(t, func(t *testing.T) {
		start := func() *world {
			w := pool(t)
			w.api.node("node2").Spec.Unschedulable = true
			return w
		}
		atEveryFailure(t, start, rebootCommand, func(w *world) error {
			for name, cordoned := range map[string]bool{"node1": false, "node2": true} {
				m, spec := w.machines[name], w.api.node(name).Spec
				if m.reboots != 1 || spec.Unschedulable != cordoned || !m.kubelet || len(m.below("/var/lib/belay")) > 0 {
					return fmt.Errorf("%s has rebooted %d times, and has %+v", name, m.reboots, spec)
				}
			}
			return nil
		})
	})
}

func TestNodeThatDoesNotComeBackStopsTheRunAndItsRerun(t *testing.T) {
	inFakeTime(t, func(t *testing.T) {
		w := pool(t)
		node1, node2 := w.machines["node1"], w.machines["node2"]
		node1.staysDown = true
		for _, want := range []string{"node1 stopped at reboot: timed out", "node1 stopped at await-node: timed out"} {
			if _, err := w.finish(rebootCommand); !strings.HasPrefix(fmt.Sprint(err), want) || node2.reboots > 0 {
				t.Fatalf("got %v, with %d reboots of node2", err, node2.reboots)
			}
		}
		node1.isDown, node1.staysDown = false, false
		// The run after the one that finishes is next month's.
		for want := 1; want <= 2; want++ {
			if _, err := w.finish(rebootCommand); err != nil || node1.reboots != want || node2.reboots != want {
				t.Fatalf("got %v, after %d and %d reboots", err, node1.reboots, node2.reboots)
			}
		}
	})
}

func daemonPod(name, node string) *corev1.Pod {
	p := managedPod(name+"-"+node, node)
	p.OwnerReferences[0].Kind, p.OwnerReferences[0].Name = "DaemonSet", name
	return p
}

// A machine can be back before anyone has missed it, and its kubelet may report the Node before the pods.
func TestPodThatWasReadyBeforeTheRebootDoesNotCountUntilItsKubeletReportsIt(t *testing.T) {
	inFakeTime(t, func(t *testing.T) {
		w := pool(t)
		ingress := daemonPod("ingress", "node1")
		ingress.Status.ContainerStatuses = []corev1.ContainerStatus{{ContainerID: "containerd://before"}}
		w.api.pods = append(w.api.pods, ingress)
		node1, node2 := w.machines["node1"], w.machines["node2"]
		for _, run := range []string{"run", "rerun"} {
			_, err := w.finish(rebootCommand)
			if !strings.HasPrefix(fmt.Sprint(err), "node1 stopped at await-workloads: timed out") || node2.reboots > 0 {
				t.Fatalf("the %s got %v, with %d reboots of node2", run, err, node2.reboots)
			}
		}
		ingress.Status.ContainerStatuses[0].ContainerID = "containerd://after"
		if _, err := w.finish(rebootCommand); err != nil || node1.reboots != 1 || node2.reboots != 1 {
			t.Errorf("got %v, after %d and %d reboots", err, node1.reboots, node2.reboots)
		}
	})
}

func TestNoNodeIsReplacedTwiceAndEachGetsItsMarksBack(t *testing.T) {
	inFakeTime(t, func(t *testing.T) {
		start := func() *world {
			w := pool(t)
			old := w.api.node("node1")
			old.Labels = map[string]string{"team": "shop", corev1.LabelArchStable: "arm64"}
			old.Spec.Taints = []corev1.Taint{{Key: "gpu", Effect: "NoSchedule"}, {Key: corev1.TaintNodeDiskPressure}}
			return w
		}
		atEveryFailure(t, start, rollingCommand, func(w *world) error {
			now := w.api.node("node1")
			got := fmt.Sprint(w.machines["node1"].replacements, w.machines["node2"].replacements, now.Labels, len(now.Spec.Taints))
			if got != "1 1 map[team:shop] 1" {
				return errors.New("it ends with " + got)
			}
			return nil
		})
	})
}

func TestOutageThatThePlanDidNotShowStopsARunThatSurges(t *testing.T) {
	inFakeTime(t, func(t *testing.T) {
		w := pool(t)
		withSurge := func(ctx context.Context, w *world, logins *wipe.Logins) (flow.Flow, error) {
			request := model.Request{Access: w.access(), Names: []string{"node1", "node2"}, Goal: model.GoalReboot}
			request.Policy.Surge = true
			return node.Inspect(ctx, request, logins)
		}
		arrive := func(e model.Event) {
			if e.Node == "node1" && e.Ended != "" {
				w.api.pods = append(w.api.pods, managedPod("late", "node2"))
			}
		}
		_, err := w.run(withSurge, model.Pace{Report: arrive}, func(flow.Decision) {})
		const want = "node2 stopped at check: unlike in the plan, the ReplicaSet default/late will have no Ready pod"
		if !strings.HasPrefix(fmt.Sprint(err), want) || !w.api.hasPodOn("node2") {
			t.Errorf("got %v", err)
		}
	})
}

// stopAfterNode1 leaves node1's reboot done, and node2 rebooted but not yet back.
func stopAfterNode1(t *testing.T) *world {
	w := pool(t)
	node2 := w.machines["node2"]
	node2.staysDown = true
	if _, err := w.finish(rebootCommand); err == nil {
		t.Fatal("the run did not stop")
	}
	node2.isDown, node2.staysDown = false, false
	return w
}

func TestRebootOfARunThatWasGivenUpDoesNotCountForAnotherCommand(t *testing.T) {
	inFakeTime(t, func(t *testing.T) {
		w := stopAfterNode1(t)
		_, err := w.finish(func(ctx context.Context, w *world, logins *wipe.Logins) (flow.Flow, error) {
			return node.Inspect(ctx, model.Request{Access: w.access(), Names: []string{"node1"}, Goal: model.GoalReboot}, logins)
		})
		if reboots := w.machines["node1"].reboots; err != nil || reboots != 2 {
			t.Errorf("got %v, after %d reboots", err, reboots)
		}
	})
}

func TestRerunLeavesACordonThatSomebodyElseHasSetSince(t *testing.T) {
	inFakeTime(t, func(t *testing.T) {
		w := stopAfterNode1(t)
		fields := metav1.NewFieldsV1(`{"f:spec":{"f:unschedulable":{}}}`)
		w.api.node("node2").ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "kubectl", FieldsV1: fields}}
		if _, err := w.finish(rebootCommand); err != nil || !w.api.node("node2").Spec.Unschedulable {
			t.Errorf("got %v, and %+v", err, w.api.node("node2").Spec)
		}
	})
}

func TestNodeThatLosesItsLabelBeforeItsTurnIsSpared(t *testing.T) {
	inFakeTime(t, func(t *testing.T) {
		w := pool(t)
		for _, name := range []string{"node1", "node2"} {
			w.api.node(name).Labels = map[string]string{"pool": "old"}
		}
		bySelector := func(ctx context.Context, w *world, logins *wipe.Logins) (flow.Flow, error) {
			selector := labels.SelectorFromSet(labels.Set{"pool": "old"})
			return node.Inspect(ctx, model.Request{Access: w.access(), Selector: selector, Goal: model.GoalReboot}, logins)
		}
		spare := func(e model.Event) {
			if e.Node == "node1" && e.Ended != "" {
				w.api.node("node2").Labels = nil
			}
		}
		_, err := w.run(bySelector, model.Pace{Report: spare}, func(flow.Decision) {})
		if !strings.Contains(fmt.Sprint(err), "no longer matches node2") || w.machines["node2"].reboots > 0 {
			t.Errorf("got %v", err)
		}
	})
}

// replaceNode1 has the function for the user's command.
func replaceNode1(then func() error) command {
	return func(ctx context.Context, w *world, logins *wipe.Logins) (flow.Flow, error) {
		request := model.Request{Access: w.access(), Names: []string{"node1"}, Goal: model.GoalReplace}
		request.Then = func(context.Context, string, string) error { return then() }
		return node.Inspect(ctx, request, logins)
	}
}

func TestCommandIsNotRunAgainstAMachineThatHasJoinedUnderAnotherName(t *testing.T) {
	inFakeTime(t, func(t *testing.T) {
		w := pool(t)
		address := []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "10.0.0.1"}}
		w.api.node("node1").Status.Addresses = address
		runs := 0
		failing := replaceNode1(func() error { runs++; return errInjected })
		if _, err := w.finish(failing); !errors.Is(err, errInjected) {
			t.Fatal(err)
		}
		w.addWorker("node3")
		w.api.node("node3").Status.Addresses = address
		if _, err := w.finish(failing); err != nil || runs != 1 {
			t.Errorf("got %v, after %d runs of the command", err, runs)
		}
	})
}

func TestNewNodeThatCannotDoTheWorkIsNoReplacement(t *testing.T) {
	for lack, spoil := range map[string]func(*corev1.Node){
		"schedulable": func(n *corev1.Node) { n.Spec.Unschedulable = true },
		"a worker":    func(n *corev1.Node) { n.Labels = map[string]string{"node-role.kubernetes.io/control-plane": ""} },
	} {
		inFakeTime(t, func(t *testing.T) {
			w := pool(t)
			_, err := w.finish(replaceNode1(func() error {
				w.mutex.Lock()
				defer w.mutex.Unlock()
				w.addWorker("node3")
				spoil(w.api.node("node3"))
				return nil
			}))
			if !strings.Contains(fmt.Sprint(err), "the new Node node3 to be "+lack) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestNodeThatSomebodyDeletesMidTurnIsNotTakenForClean(t *testing.T) {
	inFakeTime(t, func(t *testing.T) {
		w := pool(t)
		runs := 0
		replace := replaceNode1(func() error { runs++; return nil })
		w.api.stuck = true
		if _, err := w.finish(replace); !errors.Is(err, model.ErrTimedOut) {
			t.Fatal(err)
		}
		take(&w.api.nodes, "node1", true)
		_, err := w.finish(replace)
		blocked, isBlocked := errors.AsType[*model.BlockedError](err)
		if !isBlocked || blocked.Blockers[0].Code != model.NodeNotFound || runs > 0 {
			t.Errorf("got %v, after %d runs of the command", err, runs)
		}
	})
}

func TestPlanWarnsOfADaemonSetThatIsReadyNowhereElse(t *testing.T) {
	inFakeTime(t, func(t *testing.T) {
		w := pool(t)
		for name, nodes := range map[string][]string{"ingress": {"node1"}, "logs": {"node1", "node2"}} {
			for _, on := range nodes {
				w.api.pods = append(w.api.pods, daemonPod(name, on))
			}
		}
		var warned []string
		_, err := w.run(nodeCommand, model.Pace{}, func(decision flow.Decision) {
			for _, warning := range decision.Plan.Warnings {
				if strings.Contains(warning.Message, "DaemonSet") {
					warned = append(warned, warning.Object)
				}
			}
		})
		if err != nil || fmt.Sprint(warned) != "[default/ingress]" {
			t.Errorf("got %v, and warnings of %v", err, warned)
		}
	})
}
