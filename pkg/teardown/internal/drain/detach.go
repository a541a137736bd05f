package drain

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const csiPrefix = "kubernetes.io/csi/"

// AwaitDetach waits until the node holds no CSI volume but those of the pods that are still on it.
// A volume that is still attached when its Node goes can stay stuck to the machine.
func (d *Drain) AwaitDetach(ctx context.Context, volumes []*corev1.PersistentVolume) error {
	var held string
	for pause := firstPause; ; {
		now, err := d.heldVolume(ctx, volumes)
		if err == nil && now == "" {
			return nil
		}
		if err == nil {
			if now != held {
				d.Report(now+" to detach", false)
			}
			held, err = now, sleep(ctx, &pause)
		}
		if err != nil && ctx.Err() != nil && held != "" {
			return fmt.Errorf("%w while waiting for %s to detach", context.Cause(ctx), held)
		} else if err != nil {
			return err
		}
	}
}

func (d *Drain) heldVolume(ctx context.Context, volumes []*corev1.PersistentVolume) (string, error) {
	node, err := d.Client.CoreV1().Nodes().Get(ctx, d.Node, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	held := slices.Clone(node.Status.VolumesInUse)
	for _, attached := range node.Status.VolumesAttached {
		held = append(held, attached.Name)
	}
	if len(held) == 0 {
		return "", nil
	}
	pods, _, err := List(ctx, d.Client, d.Node)
	if err != nil {
		return "", err
	}
	var staying []string
	for _, pod := range pods {
		staying = append(staying, Claims(pod)...)
	}
	for _, name := range held {
		at := slices.IndexFunc(volumes, func(volume *corev1.PersistentVolume) bool {
			csi := volume.Spec.CSI
			return csi != nil && string(name) == csiPrefix+csi.Driver+"^"+csi.VolumeHandle
		})
		if at >= 0 && !slices.Contains(staying, ClaimOf(volumes[at])) {
			return "volume " + volumes[at].Name, nil
		}
		if at < 0 && len(staying) == 0 {
			return "volume " + strings.TrimPrefix(string(name), csiPrefix), nil
		}
	}
	return "", nil
}
