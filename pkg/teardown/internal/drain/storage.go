package drain

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// OSDApp is the label "app" of Rook's OSDs, and starts the names of their budgets.
const OSDApp = "rook-ceph-osd"

// IsInstanceManager is true of the pod in which Longhorn runs a node's engines and replicas.
func IsInstanceManager(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	return owner != nil && owner.Kind == "InstanceManager" && strings.HasPrefix(owner.APIVersion, "longhorn.io/")
}

// IsOSD is true of a Ceph OSD's pod, and of its Deployment.
func IsOSD(object metav1.Object) bool { return object.GetLabels()["app"] == OSDApp }

// IsFixedOSD is true of an OSD on its node's own disk.
func IsFixedOSD(object metav1.Object) bool {
	return IsOSD(object) && object.GetLabels()["portable"] != "true"
}

// ServesStorage is true of the pods that Longhorn's and Ceph's volumes cannot do without.
func ServesStorage(pod *corev1.Pod) bool {
	app := pod.Labels["app"]
	return IsInstanceManager(pod) || IsOSD(pod) || app == "rook-ceph-mon" || app == "rook-ceph-mds"
}
