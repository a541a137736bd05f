package inventory

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Marks are the labels and taints that an operator has given a Node, and that a new Node would lack.
type Marks struct {
	Labels map[string]string
	Taints []corev1.Taint
}

// isAutomatic is true of the keys that a kubelet, kubeadm, a cloud or a well-known agent sets. They describe
// the machine or its state, and may be untrue of the next.
func isAutomatic(key string) bool {
	domain, _, _ := strings.Cut(key, "/")
	return slices.Contains([]string{
		corev1.LabelHostname, corev1.LabelOSStable, corev1.LabelArchStable,
		"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master", "node-role.kubernetes.io/etcd",
		"ToBeDeletedByClusterAutoscaler", "DeletionCandidateOfClusterAutoscaler",
	}, key) || slices.Contains([]string{
		"beta.kubernetes.io", "node.kubernetes.io", "node.cloudprovider.kubernetes.io", "feature.node.kubernetes.io",
		"karpenter.sh", "node.cilium.io",
	}, domain)
}

// MarksOf takes all of a Node's labels and taints.
func MarksOf(labels map[string]string, taints []corev1.Taint) Marks {
	marks := Marks{Labels: maps.Clone(labels)}
	_, isControlPlane := labels["node-role.kubernetes.io/control-plane"]
	maps.DeleteFunc(marks.Labels, func(key, _ string) bool {
		isOperators := key == corev1.LabelNodeExcludeBalancers && !isControlPlane
		return isAutomatic(key) && !isOperators
	})
	for _, taint := range taints {
		if !isAutomatic(taint.Key) {
			marks.Taints = append(marks.Taints, corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: taint.Effect})
		}
	}
	return marks
}

// AddTo gives the Node those that it lacks, and says whether it lacked any. What it has joined with stays.
func (m Marks) AddTo(node *corev1.Node) (changed bool) {
	labels := map[string]string{}
	maps.Copy(labels, m.Labels)
	maps.Copy(labels, node.Labels)
	changed = len(labels) > len(node.Labels)
	node.Labels = labels
	for _, taint := range m.Taints {
		if !slices.ContainsFunc(node.Spec.Taints, func(has corev1.Taint) bool { return has.MatchTaint(&taint) }) {
			node.Spec.Taints = append(node.Spec.Taints, taint)
			changed = true
		}
	}
	return changed
}

// Words gives them as kubectl label and kubectl taint take them.
func (m Marks) Words() (labels, taints []string) {
	for _, key := range slices.Sorted(maps.Keys(m.Labels)) {
		labels = append(labels, key+"="+m.Labels[key])
	}
	for _, taint := range m.Taints {
		taints = append(taints, taint.ToString())
	}
	return labels, taints
}
