// Package evict cordons a node and empties it, and judges it again on the way.
package evict

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/drain"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/keepup"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/kube"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/rules"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/wipe"
)

// Evictor is for the nodes of one run, each of which must have a Node. It is safe for concurrent use.
type Evictor struct {
	API     kube.API
	Policy  model.Policy
	Volumes []*corev1.PersistentVolume
	// Only, if set, chooses the pods. The others are left to stop with the machine.
	Only func(*corev1.Pod) bool
	// Keeper, if set, holds back the evictions that would take an app down.
	Keeper *keepup.Keeper
	// NodesStay says that no Node is deleted afterwards, and no machine cleaned.
	NodesStay bool
	Report    func(model.Event)
}

// Cordon keeps new pods off the node.
func (e Evictor) Cordon(ctx context.Context, job *wipe.Job) error {
	if err := job.CheckClaim(ctx); err != nil {
		return err
	}
	if err := e.API.Cordon(ctx, job.Node.Object); err != nil {
		return err
	}
	job.Outcome.State = model.StateCordoned
	job.Outcome.CanUncordon = hasKubelet(job.Node)
	return nil
}

// undoTimeout is what undoing a node's surges gets, after Ctrl-C too.
const undoTimeout = time.Minute

// Evict removes the node's pods. If that fails, it undoes their surges.
func (e Evictor) Evict(ctx context.Context, job *wipe.Job) error {
	before := job.Outcome.Evicted
	err := e.withDrain(ctx, job, model.StepEvict, func(ctx context.Context, d *drain.Drain) error {
		evicted, err := d.Run(ctx)
		job.Outcome.Evicted = max(job.Outcome.Evicted, before+evicted)
		return err
	})
	timedOut := err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded)
	if timedOut && e.Keeper != nil {
		err = e.Keeper.ExplainTimeout(err, job.Node.Pods)
	}
	if err != nil && e.Keeper != nil {
		e.undoSurges(ctx, job)
	}
	if timedOut && job.Node.Machine.Visited {
		return job.Login.BlameStuckProcess(context.WithoutCancel(ctx), err)
	}
	return err
}

func (e Evictor) undoSurges(ctx context.Context, job *wipe.Job) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
	defer cancel()
	job.Outcome.Notes = append(job.Outcome.Notes, e.Keeper.Undo(ctx, job.Node.Pods)...)
}

// AwaitDetach waits for the evicted pods' volumes to leave the node.
func (e Evictor) AwaitDetach(ctx context.Context, job *wipe.Job) error {
	return e.withDrain(ctx, job, model.StepDetach, func(ctx context.Context, d *drain.Drain) error {
		if !d.Confirms {
			return nil
		}
		return d.AwaitDetach(ctx, e.Volumes)
	})
}

// Confirms says that a kubelet is there to see a pod out. On a full disk, the runtime cannot record
// that a container has ended, so the kubelet would never say so.
func Confirms(n inventory.Node) bool {
	return drain.IsReady(n.Object) && hasKubelet(n) && len(n.Machine.Survey.Full) == 0
}

// hasKubelet is taken on trust where the machine is left alone.
func hasKubelet(n inventory.Node) bool { return !n.Machine.Visited || n.Machine.HasWorkingKubelet() }

// wentSilent ends a wait for a kubelet that will never answer.
type wentSilent struct{ node *corev1.Node }

func (wentSilent) Error() string { return "the Node is no longer Ready" }

// withDrain runs a step that waits on the kubelet, and again without waiting if that dies meanwhile.
// A machine that has just lost power still looks Ready for most of a minute.
func (e Evictor) withDrain(
	ctx context.Context, job *wipe.Job, step model.Step, act func(context.Context, *drain.Drain) error,
) error {
	name := job.Node.Name
	d := &drain.Drain{
		Client: e.API.Client, Node: name, Only: e.Only, Confirms: Confirms(job.Node),
		Delete: e.Policy.DisableEviction, GracePeriod: e.Policy.GracePeriod,
		Admit: func(ctx context.Context, pods []*corev1.Pod) error { return e.admit(ctx, job, pods) },
		Report: func(what string, routine bool) {
			e.Report(model.Event{Node: name, Step: step, WaitingFor: what, Routine: routine})
		},
		Note: func(note string) {
			if !slices.Contains(job.Outcome.Notes, note) {
				job.Note(note)
			}
		},
	}
	if e.Keeper != nil {
		d.Gate = e.Keeper
	}
	if !d.Confirms && e.NodesStay {
		d.Note("Its kubelet is silent, so its pods are not known to have stopped.")
	}
	if !d.Confirms {
		return act(ctx, d)
	}
	watched, stop := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	watching.Go(func() { e.watchForSilence(watched, job.Node.Object, stop) })
	err := act(watched, d)
	stop(nil)
	watching.Wait()
	silent, died := errors.AsType[wentSilent](context.Cause(watched))
	if err == nil || !died {
		return err
	}
	job.Node.Object = silent.node
	unfenced := rules.Unfenced(job.Node)
	if e.Policy.SkipHost && !e.NodesStay && len(unfenced) > 0 && !model.Allows(e.Policy.Allow, model.NodeUnfenced) {
		return model.Late(unfenced[0])
	}
	return e.withDrain(ctx, job, step, act)
}

func (e Evictor) watchForSilence(ctx context.Context, node *corev1.Node, stop context.CancelCauseFunc) {
	_ = wait.PollUntilContextCancel(ctx, time.Second, false, func(ctx context.Context) (bool, error) {
		if now, err := e.API.Refresh(ctx, node); err == nil && !drain.IsReady(now) {
			stop(wentSilent{now})
		}
		return false, nil
	})
}

// admit judges the pods and the mounts again, and records the keep-list while the pods that show it are still there.
func (e Evictor) admit(ctx context.Context, job *wipe.Job, pods []*corev1.Pod) error {
	// Pods name their node, but not its UID.
	if err := e.API.CheckNotReplaced(ctx, job.Node.Object); err != nil {
		return err
	}
	job.Node.Pods = pods
	blockers := rules.Pods(pods, e.Policy)
	if job.Node.Machine.Visited && !e.NodesStay {
		unsafe, err := job.Login.Save(context.WithoutCancel(ctx), job.Node.Claims(e.Volumes))
		if err != nil {
			return err
		}
		blockers = append(blockers, rules.UnsafeMounts(job.Node.Name, unsafe)...)
	}
	if len(blockers) > 0 {
		return model.Late(blockers[0])
	}
	return nil
}
