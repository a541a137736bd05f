package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// apartBy gives the topology keys by which the pod must keep away from others like it.
func apartBy(pod *corev1.Pod) []string {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAntiAffinity == nil {
		return nil
	}
	var keys []string
	for _, term := range pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
		selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
		isOwnNamespace := len(term.Namespaces) == 0 || slices.Contains(term.Namespaces, pod.Namespace)
		if err == nil && isOwnNamespace && selector.Matches(labels.Set(pod.Labels)) {
			keys = append(keys, term.TopologyKey)
		}
	}
	return keys
}

// KeepsApart is true of a pod that has a required anti-affinity to others like it.
func KeepsApart(pod *corev1.Pod) bool { return len(apartBy(pod)) > 0 }

// SeatApart gives a node that such a pod could take, or nil. taken are the nodes of those like it.
func SeatApart(pod *corev1.Pod, nodes, taken []*corev1.Node) *corev1.Node {
	keys, affinity := apartBy(pod), nodeaffinity.GetRequiredNodeAffinity(pod)
	for _, node := range nodes {
		isTooClose := func(other *corev1.Node) bool {
			return slices.ContainsFunc(keys, func(key string) bool {
				return node.Labels[key] != "" && node.Labels[key] == other.Labels[key]
			})
		}
		if refusal(pod, affinity, node) == "" && !slices.ContainsFunc(taken, isTooClose) {
			return node
		}
	}
	return nil
}
