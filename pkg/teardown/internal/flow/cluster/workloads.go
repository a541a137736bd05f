package cluster

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/drain"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
)

// slim keeps what a cluster's teardown reads of a pod, so that a large cluster fits in memory.
func slim(p *corev1.Pod) *corev1.Pod {
	if inventory.ComponentOf(p) != "" || hasHook(p) || len(drain.Claims(p)) > 0 {
		return p.DeepCopy()
	}
	kept := &corev1.Pod{}
	kept.Namespace = p.Namespace
	kept.Name = p.Name
	kept.OwnerReferences = p.OwnerReferences
	kept.Spec.NodeName = p.Spec.NodeName
	kept.Spec.TerminationGracePeriodSeconds = p.Spec.TerminationGracePeriodSeconds
	isNoHostPath := func(v corev1.Volume) bool { return v.HostPath == nil }
	kept.Spec.Volumes = slices.DeleteFunc(slices.Clone(p.Spec.Volumes), isNoHostPath)
	kept.Status.Phase = p.Status.Phase
	if drain.IsMirror(p) {
		kept.Annotations = p.Annotations
	}
	return kept
}

// hasHook is true of a pod that a SIGTERM would not stop as it asks.
func hasHook(p *corev1.Pod) bool {
	return slices.ContainsFunc(slices.Concat(p.Spec.InitContainers, p.Spec.Containers), func(c corev1.Container) bool {
		return c.Lifecycle != nil && (c.Lifecycle.PreStop != nil || c.Lifecycle.StopSignal != nil)
	})
}

// mayDelete is false of a pod that would only come back, or would take a claim and its data with it.
// With no grace period, the kubelet would do no more for a pod than a teardown does.
func (s Snapshot) mayDelete(p *corev1.Pod) bool {
	isEphemeral := func(v corev1.Volume) bool { return v.Ephemeral != nil }
	isFragile := func(claim string) bool { return slices.Contains(s.FragileClaims, claim) }
	takesData := slices.ContainsFunc(p.Spec.Volumes, isEphemeral) || slices.ContainsFunc(drain.Claims(p), isFragile)
	hasTime := s.GracePeriod == nil || *s.GracePeriod > 0
	return hasTime && !takesData && !drain.Stays(p) && !drain.Finished(p)
}

// runsHooksOf says whether a pod is deleted for its hooks alone.
func (s Snapshot) runsHooksOf(p *corev1.Pod) bool {
	return hasHook(p) && s.mayDelete(p) && !s.stopsForItsVolumes(p)
}

// deletes is true of few pods. The rest stop with their machines, which is quicker.
func (s Snapshot) deletes(p *corev1.Pod) bool { return s.runsHooksOf(p) || s.stopsForItsVolumes(p) }

func describeVolumes(volumes []*corev1.PersistentVolume) []model.Volume {
	described := []model.Volume{}
	for _, volume := range volumes {
		where := inventory.PathOf(volume)
		source := volume.Spec.PersistentVolumeSource
		nodes := inventory.NodesNamedBy(volume)
		switch {
		case source.CSI != nil:
			where = source.CSI.Driver + " " + source.CSI.VolumeHandle
		case source.NFS != nil:
			where = source.NFS.Server + ":" + source.NFS.Path
		case where != "" && len(nodes) > 0:
			where += " on " + strings.Join(nodes, ", ")
		}
		described = append(described, model.Volume{Name: volume.Name, Claim: drain.ClaimOf(volume), Where: where})
	}
	return described
}
