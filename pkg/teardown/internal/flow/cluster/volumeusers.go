package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-belay/belay/pkg/internal/kubeapi"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/drain"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/evict"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/wipe"
)

// readFragileClaims finds those that would be deleted with their pod. Where the user may not list claims,
// no pod is deleted for its volumes' sake.
func (f *Flow) readFragileClaims(ctx context.Context) error {
	list := f.api.Client.CoreV1().PersistentVolumeClaims("").List
	err := kubeapi.EachItem(ctx, list, func(claim *corev1.PersistentVolumeClaim) {
		isPod := func(owner metav1.OwnerReference) bool { return owner.Kind == "Pod" }
		if claim.DeletionTimestamp != nil || slices.ContainsFunc(claim.OwnerReferences, isPod) {
			f.FragileClaims = append(f.FragileClaims, drain.Name(claim))
		}
	})
	f.ClaimsUnknown = apierrors.IsForbidden(err)
	if f.ClaimsUnknown {
		return nil
	}
	return err
}

// stopsForItsVolumes says whether a pod is deleted while every storage server still runs.
func (s Snapshot) stopsForItsVolumes(p *corev1.Pod) bool {
	return !s.ClaimsUnknown && s.usesVolumes(p)
}

func (s Snapshot) usesVolumes(p *corev1.Pod) bool {
	return len(drain.Claims(p)) > 0 && !drain.ServesStorage(p) && s.mayDelete(p)
}

// withPods gives the nodes that have such a pod, and a kubelet to stop it.
func withPods(nodes []inventory.Node, chosen func(*corev1.Pod) bool) []inventory.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n inventory.Node) bool {
		return !n.HasObject() || !evict.Confirms(n) || !slices.ContainsFunc(n.Pods, chosen)
	})
}

// sharesAVolume is true of a file server's clients. The server itself often has a claim too, but no shared one.
func (s Snapshot) sharesAVolume(p *corev1.Pod) bool {
	return slices.ContainsFunc(s.PersistentVolumes, func(volume *corev1.PersistentVolume) bool {
		isShared := volume.Spec.NFS != nil || slices.Contains(volume.Spec.AccessModes, corev1.ReadWriteMany)
		return isShared && slices.Contains(drain.Claims(p), drain.ClaimOf(volume))
	})
}

// stopVolumeUsers goes in two waves, each on all the nodes at once: a volume's server may be on any of them.
func (r *run) stopVolumeUsers(ctx context.Context) error {
	for _, shares := range []bool{true, false} {
		evictor := r.evictor
		evictor.Only = func(p *corev1.Pod) bool { return r.stopsForItsVolumes(p) && r.sharesAVolume(p) == shares }
		var group errgroup.Group
		for _, n := range withPods(r.work, evictor.Only) {
			group.Go(func() error { return r.stopVolumeUsersOn(ctx, evictor, r.jobs[n.Name]) })
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return nil
}

// stopVolumeUsersOn waits for the detach too, since the last writes reach a volume when it is unmounted.
func (r *run) stopVolumeUsersOn(ctx context.Context, evictor evict.Evictor, job *wipe.Job) error {
	evictor.Report = func(event model.Event) {
		event.Step = model.StepVolumeUsers
		r.report(event)
	}
	return tryToStop(ctx, job, "Its pods may not all have let go of their volumes", func(ctx context.Context) error {
		if err := evictor.Evict(ctx, job); err != nil {
			return err
		}
		return evictor.AwaitDetach(ctx, job)
	})
}

// tryToStop lets no finalizer, webhook or driver hold up a cluster that keeps nothing running.
func tryToStop(ctx context.Context, job *wipe.Job, doubt string, stop func(context.Context) error) error {
	timeout := job.Grace().Longest() + hookTimeout
	bounded, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("%s passed", timeout))
	defer cancel()
	err := stop(bounded)
	if _, blocked := errors.AsType[*model.HintError](err); err == nil || blocked || ctx.Err() != nil {
		return err
	}
	job.Note(fmt.Sprintf("%s: %v.", doubt, err))
	return nil
}
