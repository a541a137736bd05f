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
	if inventory.ComponentOf(p) != "" || needsKubeletToStop(p) {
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

// needsKubeletToStop is true of a pod that a SIGTERM would not stop as it asks. The rest are not
// deleted, which is quicker, and nor is one with an ephemeral volume, whose data would go with it.
func needsKubeletToStop(p *corev1.Pod) bool {
	isEphemeral := func(v corev1.Volume) bool { return v.Ephemeral != nil }
	if drain.Stays(p) || drain.Finished(p) || slices.ContainsFunc(p.Spec.Volumes, isEphemeral) {
		return false
	}
	return slices.ContainsFunc(slices.Concat(p.Spec.InitContainers, p.Spec.Containers), func(c corev1.Container) bool {
		return c.Lifecycle != nil && (c.Lifecycle.PreStop != nil || c.Lifecycle.StopSignal != nil)
	})
}

// runsHooksOf says whether a pod is deleted first. With no time, the kubelet would skip its hooks too.
func (o Options) runsHooksOf(p *corev1.Pod) bool {
	return needsKubeletToStop(p) && (o.GracePeriod == nil || *o.GracePeriod > 0)
}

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
