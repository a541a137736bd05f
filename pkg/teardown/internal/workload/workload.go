// Package workload says which app a pod belongs to, and how that app is doing.
package workload

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/drain"
)

// Pod is the kind of a pod that has no controller.
const Pod = "Pod"

// HashLabel ties a pod to one of its Deployment's ReplicaSets.
const HashLabel = appsv1.DefaultDeploymentUniqueLabelKey

// Ref names a workload.
type Ref struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// Object is NAMESPACE/NAME.
func (r Ref) Object() string { return r.Namespace + "/" + r.Name }

func (r Ref) String() string { return "the " + r.Kind + " " + r.Object() }

// Serves is false of the kinds that nothing keeps Ready.
func (r Ref) Serves() bool { return r.Kind != drain.Job && r.Kind != Pod }

// Of asks the API nothing: a ReplicaSet's name is its Deployment's, and the hash.
func Of(pod *corev1.Pod) Ref {
	if deployment, isSurged := drain.SurgedFrom(pod); isSurged {
		return Ref{drain.Deployment, pod.Namespace, deployment}
	}
	owner := metav1.GetControllerOf(pod)
	if owner == nil || drain.IsMirror(pod) {
		return Ref{Pod, pod.Namespace, pod.Name}
	}
	// OpenKruise, for one, has a StatefulSet of its own.
	kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind()
	appsKinds := []string{drain.Deployment, drain.ReplicaSet, drain.StatefulSet}
	if slices.Contains(appsKinds, kind.Kind) && kind.Group != appsv1.GroupName {
		return Ref{kind.String(), pod.Namespace, owner.Name}
	}
	name, hasHash := strings.CutSuffix(owner.Name, "-"+pod.Labels[HashLabel])
	if owner.Kind == drain.ReplicaSet && hasHash {
		return Ref{drain.Deployment, pod.Namespace, name}
	}
	return Ref{owner.Kind, pod.Namespace, owner.Name}
}

// Group keeps the pods' order.
func Group(pods []*corev1.Pod) map[Ref][]*corev1.Pod {
	groups := map[Ref][]*corev1.Pod{}
	for _, pod := range pods {
		groups[Of(pod)] = append(groups[Of(pod)], pod)
	}
	return groups
}

// Sorted gives a map's workloads by name.
func Sorted[Value any](byRef map[Ref]Value) []Ref {
	return slices.SortedFunc(maps.Keys(byRef), func(a, b Ref) int {
		return cmp.Or(cmp.Compare(a.Object(), b.Object()), cmp.Compare(a.Kind, b.Kind))
	})
}

// Census has, for each workload, the node of each of its Ready pods, so that the pods need not be kept.
type Census map[Ref][]string

// Add counts a pod if it is Ready.
func (c Census) Add(pod *corev1.Pod) {
	if ref := Of(pod); ref.Serves() && drain.IsServing(pod) {
		c[ref] = append(c[ref], pod.Spec.NodeName)
	}
}

// Outside gives the nodes of the workload's Ready pods, but for those named.
func (c Census) Outside(ref Ref, nodes []string) []string {
	return slices.DeleteFunc(slices.Clone(c[ref]), func(node string) bool { return slices.Contains(nodes, node) })
}

// Strength is how many Ready pods a workload had. Homeless says that it was expected to keep a Pending one,
// and Tied that no other node could ever take that pod.
type Strength struct {
	Ref
	Ready    int  `json:"ready"`
	Homeless bool `json:"homeless,omitempty"`
	Tied     bool `json:"tied,omitempty"`
}

// IsRunningJob is true of a Job's pod that has work left.
func IsRunningJob(pod *corev1.Pod) bool {
	return Of(pod).Kind == drain.Job && !drain.Finished(pod) && pod.DeletionTimestamp == nil
}

// IsStarting is true of a pod that is meant to become Ready, and is not.
func IsStarting(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && !drain.Finished(pod) && !drain.IsServing(pod)
}

// IsUnschedulable says that the scheduler has looked for a node, and found none.
func IsUnschedulable(pod *corev1.Pod) bool { return schedulersRefusal(pod) != "" }

func schedulersRefusal(pod *corev1.Pod) string {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable {
			// What follows the first sentence is about preemption.
			first, _, _ := strings.Cut(c.Message, ". ")
			return cmp.Or(first, c.Reason)
		}
	}
	return ""
}

// Progress says where a pod that IsStarting stands, as in "default/web-1 is starting on node2".
func Progress(pod *corev1.Pod) string {
	name := drain.Name(pod)
	switch {
	case IsUnschedulable(pod):
		return name + " is Pending: " + schedulersRefusal(pod)
	case pod.Spec.NodeName == "":
		return name + " has no node yet"
	}
	words := name + " is starting on " + pod.Spec.NodeName
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := container.State.Waiting; waiting != nil && waiting.Reason != "" {
			return words + ": " + waiting.Reason
		}
	}
	return words
}
