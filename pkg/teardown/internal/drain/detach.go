package drain

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-belay/belay/pkg/internal/kubeapi"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/await"
)

const csiPrefix = "kubernetes.io/csi/"

// AwaitDetach waits until the node holds no CSI volume but those of the pods that still run on it.
// A volume that is still attached when its Node goes can stay stuck to the machine.
func (d *Drain) AwaitDetach(ctx context.Context, volumes []*corev1.PersistentVolume) error {
	return await.Until(ctx, d.Report, func(ctx context.Context) (string, error) {
		held, err := d.heldVolumes(ctx, volumes)
		if err != nil || len(held) == 0 {
			return "", err
		}
		pods, _, err := List(ctx, d.Client, d.Node)
		if err != nil {
			return "", err
		}
		var staying, waits []string
		for _, pod := range slices.DeleteFunc(pods, Finished) {
			staying = append(staying, Claims(pod)...)
		}
		for _, name := range slices.Sorted(maps.Keys(held)) {
			if !mayBeInUse(name, volumes, staying) {
				waits = append(waits, "volume "+name+" to detach"+held[name])
			}
		}
		return JoinWaits(waits), nil
	})
}

// mayBeInUse takes the claims of the pods that stay. A volume that is not known may be any of them.
func mayBeInUse(name string, volumes []*corev1.PersistentVolume, staying []string) bool {
	for _, volume := range volumes {
		if volume.Name == name {
			return slices.Contains(staying, ClaimOf(volume))
		}
	}
	return len(staying) > 0
}

// heldVolumes gives, by volume, what its driver says of the detach. The Node's status drops a volume when its
// detach starts, and the VolumeAttachment goes when that has ended.
func (d *Drain) heldVolumes(ctx context.Context, volumes []*corev1.PersistentVolume) (map[string]string, error) {
	node, err := d.Client.CoreV1().Nodes().Get(ctx, d.Node, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	held := map[string]string{}
	for _, name := range node.Status.VolumesInUse {
		held[volumeName(name, volumes)] = ""
	}
	for _, attached := range node.Status.VolumesAttached {
		held[volumeName(attached.Name, volumes)] = ""
	}
	err = kubeapi.EachItem(ctx, d.Client.StorageV1().VolumeAttachments().List, func(a *storagev1.VolumeAttachment) {
		if a.Spec.NodeName != d.Node {
			return
		}
		name := a.Name
		if source := a.Spec.Source.PersistentVolumeName; source != nil {
			name = *source
		}
		held[name] = ""
		if failure := a.Status.DetachError; failure != nil {
			held[name] = fmt.Sprintf(" (the VolumeAttachment %s says: %s)", a.Name, failure.Message)
		}
	})
	if !apierrors.IsForbidden(err) {
		return held, err
	}
	if slices.ContainsFunc(volumes, func(volume *corev1.PersistentVolume) bool { return volume.Spec.CSI != nil }) {
		d.Note("Whether its volumes have finished detaching is unknown, since you may not list volumeattachments.")
	}
	return held, nil
}

func volumeName(name corev1.UniqueVolumeName, volumes []*corev1.PersistentVolume) string {
	for _, volume := range volumes {
		if csi := volume.Spec.CSI; csi != nil && string(name) == csiPrefix+csi.Driver+"^"+csi.VolumeHandle {
			return volume.Name
		}
	}
	return strings.TrimPrefix(string(name), csiPrefix)
}
