package teardown

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/drain"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/state"
)

// agentGrace is the most, in seconds, that DaemonSet and static pods get to stop. Some ask for an hour.
const agentGrace = 30

// run is one node's teardown.
type run struct {
	*nodeFacts
	facts   *Facts
	outcome *Outcome
	report  func(Event)
}

type step struct {
	name Step
	act  func(context.Context) error
}

func (r *run) steps() []step {
	var steps []step
	if r.node != nil {
		steps = append(steps, step{StepEvict, r.evict}, step{StepDetach, r.awaitDetach})
	}
	if r.machine != nil {
		host := r.machine.session
		steps = append(steps,
			step{StepKubelet, uninterrupted(r.stopKubelet)},
			step{StepContainers, r.stopContainers},
			step{StepUnmount, uninterrupted(host.Unmount)},
			step{StepState, uninterrupted(host.DeleteState)},
			step{StepNetwork, uninterrupted(host.CleanNetwork)},
			step{StepVerify, r.verify},
		)
	}
	if r.node != nil {
		steps = append(steps, step{StepDeleteNode, uninterrupted(r.deleteNode)})
	}
	return steps
}

// uninterrupted makes a step's end the next safe point. Each of its commands has its own deadline.
func uninterrupted(act func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error { return act(context.WithoutCancel(ctx)) }
}

func (r *run) do(ctx context.Context, steps ...step) error {
	for _, s := range steps {
		err := context.Cause(ctx)
		if err == nil {
			r.report(Event{Node: r.name, Step: s.name})
			err = s.act(ctx)
		}
		if err != nil {
			r.outcome.State, r.outcome.Step, r.outcome.Error = StateStopped, s.name, err.Error()
			r.report(Event{Node: r.name, Step: s.name, Ended: StateStopped})
			return &StoppedError{r.name, s.name, err}
		}
	}
	return nil
}

// cordon names the UID, so that it fails on another Node of the same name.
func (r *run) cordon(ctx context.Context) error {
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":{"unschedulable":true}}`, r.node.UID)
	_, err := r.facts.client.CoreV1().Nodes().Patch(ctx, r.name, types.MergePatchType, patch, metav1.PatchOptions{})
	if err == nil {
		r.outcome.State, r.outcome.CanUncordon = StateCordoned, r.hasKubelet()
	}
	return err
}

func (r *run) protect(ctx context.Context, claims state.Claims) (unsafe []string, err error) {
	if unsafe, err = r.machine.session.Protect(ctx, claims); err != nil {
		return nil, err
	}
	return unsafe, r.machine.session.Save(ctx)
}

func (r *run) stopKubelet(ctx context.Context) error {
	if _, err := r.protect(ctx, state.Claims{}); err != nil {
		return err
	}
	r.outcome.CanUncordon = false
	return r.machine.session.StopKubelet(ctx)
}

// grace is the longest that a pod on the machine may take. One that a silent kubelet did not see out gets all of its own.
func (r *run) grace() time.Duration {
	var longest int64
	if r.node == nil { // without the cluster, nothing says what the pods ask for
		longest = agentGrace
	}
	for _, p := range r.pods {
		seconds := *cmp.Or(r.facts.policy.GracePeriod, p.Spec.TerminationGracePeriodSeconds, new(int64))
		if drain.Stays(p) {
			seconds = min(seconds, agentGrace)
		}
		longest = max(longest, min(seconds, math.MaxInt32))
	}
	return time.Duration(longest) * time.Second
}

func (r *run) stopContainers(ctx context.Context) error {
	note, err := r.machine.session.StopContainers(ctx, r.grace())
	if note != "" {
		r.outcome.Notes = append(r.outcome.Notes, note)
	}
	if err == nil {
		// The last chance to see a mount's source: the next step unmounts it.
		_, err = r.protect(context.WithoutCancel(ctx), state.Claims{})
	}
	return err
}

// verify logs in again, which also proves that the clean-up has not locked anyone out.
func (r *run) verify(ctx context.Context) error {
	fresh, err := r.machine.way.open(ctx)
	if err != nil {
		return err
	}
	defer fresh.close()
	fresh.Record = r.machine.session.Record
	survey, err := fresh.Survey(ctx)
	if err != nil {
		return err
	}
	if len(survey.Items) > 0 {
		return fmt.Errorf("%s is still there (%d left in all)", survey.Items[0], len(survey.Items))
	}
	r.outcome.Kept = r.facts.kept(r.nodeFacts, fresh.Record.Keep, survey.Unknown)
	r.outcome.Notes = append(r.outcome.Notes, survey.Notes...)
	if r.node == nil {
		return fresh.Finish(ctx)
	}
	return nil
}

// deleteNode writes the workstation's record first and finishes the machine's last, so that a
// run that is killed in between still finds what it needs.
func (r *run) deleteNode(ctx context.Context) error {
	if err := writeRecord(r.facts.clusterID, r.node); err != nil {
		r.outcome.Notes = append(r.outcome.Notes, fmt.Sprintf("The teardown was not recorded on this workstation: %v.", err))
	}
	err := r.facts.client.CoreV1().Nodes().Delete(ctx, r.name, metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(r.node.UID))})
	if apierrors.IsConflict(err) {
		return fmt.Errorf("another Node has taken the name %s, and was left alone", r.name)
	} else if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	r.outcome.CanUncordon = false
	if node, err := r.facts.client.CoreV1().Nodes().Get(ctx, r.name, metav1.GetOptions{}); err == nil && node.UID == r.node.UID && len(node.Finalizers) > 0 {
		r.outcome.Notes = append(r.outcome.Notes, fmt.Sprintf("The Node is deleted, but stays listed until the finalizer %s lets it go.", node.Finalizers[0]))
	}
	if r.machine != nil {
		if err := r.machine.session.Finish(ctx); err != nil {
			r.outcome.Notes = append(r.outcome.Notes, fmt.Sprintf("The machine keeps its teardown record, which does no harm: %v.", err))
		}
	}
	return nil
}
