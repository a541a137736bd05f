// Package drain empties a node of its pods, by watch and by UID.
package drain

import (
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The kinds of controller that are treated in a way of their own.
const (
	Deployment  = "Deployment"
	ReplicaSet  = "ReplicaSet"
	StatefulSet = "StatefulSet"
	DaemonSet   = "DaemonSet"
	Job         = "Job"
)

// Name is NAMESPACE/NAME.
func Name(object metav1.Object) string { return object.GetNamespace() + "/" + object.GetName() }

// ControllerKind is "" for a pod that nothing would recreate.
func ControllerKind(pod *corev1.Pod) string {
	if controller := metav1.GetControllerOf(pod); controller != nil {
		return controller.Kind
	}
	if IsSurged(pod) {
		return Deployment
	}
	return ""
}

// SurgedLabel marks a pod that has been taken out of its ReplicaSet, so that its replacement starts first.
const SurgedLabel = "belay/surged"

// SurgedFrom gives the name of such a pod's Deployment.
func SurgedFrom(pod *corev1.Pod) (deployment string, isSurged bool) {
	for _, owner := range pod.OwnerReferences {
		if owner.Kind == Deployment && pod.Labels[SurgedLabel] != "" {
			return owner.Name, true
		}
	}
	return "", false
}

// IsSurged is true of such a pod.
func IsSurged(pod *corev1.Pod) bool {
	_, isSurged := SurgedFrom(pod)
	return isSurged
}

// Stays is true of DaemonSet and mirror pods. Evicting them is no use: they go with the machine.
func Stays(pod *corev1.Pod) bool { return IsMirror(pod) || ControllerKind(pod) == DaemonSet }

// IsMirror says that the pod only shows a static one.
func IsMirror(pod *corev1.Pod) bool {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return mirror
}

// Finished says that all of the pod's containers have ended for good.
func Finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// HasEmptyDir says whether the pod has data that goes with it.
func HasEmptyDir(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.EmptyDir != nil })
}

// Claims gives the NAMESPACE/NAME of each PersistentVolumeClaim that the pod uses.
func Claims(pod *corev1.Pod) []string {
	var claims []string
	for _, volume := range pod.Spec.Volumes {
		switch {
		case volume.PersistentVolumeClaim != nil:
			claims = append(claims, pod.Namespace+"/"+volume.PersistentVolumeClaim.ClaimName)
		case volume.Ephemeral != nil:
			claims = append(claims, pod.Namespace+"/"+pod.Name+"-"+volume.Name)
		}
	}
	return claims
}

// ClaimOf gives the NAMESPACE/NAME of the claim that a volume is bound to, or "".
func ClaimOf(volume *corev1.PersistentVolume) string {
	if claim := volume.Spec.ClaimRef; claim != nil && volume.Status.Phase == corev1.VolumeBound {
		return claim.Namespace + "/" + claim.Name
	}
	return ""
}

// IsHeld says that a deleted pod has stopped, and that only a finalizer keeps it listed. The kubelet
// takes the grace period to 0 once it has unmounted the pod's volumes.
func IsHeld(pod *corev1.Pod) bool {
	grace := pod.DeletionGracePeriodSeconds
	if grace == nil || len(pod.Finalizers) == 0 || !Finished(pod) {
		return false
	}
	return *grace == 0 || len(Claims(pod)) == 0
}

// HeldNote is "" unless the pod IsHeld. The Job controller removes its own finalizer within moments.
func HeldNote(pod *corev1.Pod) string {
	isJobs := func(finalizer string) bool { return finalizer == batchv1.JobTrackingFinalizer }
	finalizers := slices.DeleteFunc(slices.Clone(pod.Finalizers), isJobs)
	if !IsHeld(pod) || len(finalizers) == 0 {
		return ""
	}
	return Name(pod) + " has stopped, and only the finalizer " + strings.Join(finalizers, " and ") +
		" keeps it listed. It is not waited for, and the finalizer stays."
}

// IsServing says that the pod is Ready, and has not been told to stop.
func IsServing(pod *corev1.Pod) bool {
	isReady := func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }
	return pod.DeletionTimestamp == nil && !Finished(pod) && slices.ContainsFunc(pod.Status.Conditions, isReady)
}

// IsReady says whether the node's kubelet is reporting, and well.
func IsReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}
