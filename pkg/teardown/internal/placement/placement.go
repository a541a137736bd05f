// Package placement asks, roughly as the scheduler would, whether other nodes could take a pod.
// It looks at taints, selectors, required node affinity and requests, and not at pod affinity,
// spread, host ports or preemption.
package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/resource"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/drain"
)

// amounts are in thousandths for CPU, and in units for all else.
type amounts map[corev1.ResourceName]int64

func amountsOf(list corev1.ResourceList) amounts {
	a := amounts{}
	for name, quantity := range list {
		a[name] = quantity.Value()
		if name == corev1.ResourceCPU {
			a[name] = quantity.MilliValue()
		}
	}
	return a
}

func requests(pod *corev1.Pod) amounts {
	a := amountsOf(resource.PodRequests(pod, resource.PodResourcesOptions{}))
	a[corev1.ResourcePods] = 1
	return a
}

// Usage sums what the pods on each node request, so that the pods need not be kept.
type Usage map[string]amounts

// Add counts a pod against its node.
func (u Usage) Add(pod *corev1.Pod) {
	if pod.Spec.NodeName == "" || drain.Finished(pod) {
		return
	}
	if u[pod.Spec.NodeName] == nil {
		u[pod.Spec.NodeName] = amounts{}
	}
	for name, amount := range requests(pod) {
		u[pod.Spec.NodeName][name] += amount
	}
}

// Homeless is a pod that no node could take.
type Homeless struct {
	Pod    *corev1.Pod
	Reason string
}

// Place seats the pods on the nodes, the largest first, and gives those that find no seat.
func Place(pods []*corev1.Pod, nodes []*corev1.Node, usage Usage) []Homeless {
	free := make([]amounts, len(nodes))
	for i, node := range nodes {
		free[i] = amountsOf(node.Status.Allocatable)
		for name, used := range usage[node.Name] {
			free[i][name] -= used
		}
	}
	pods = slices.SortedStableFunc(slices.Values(pods), func(a, b *corev1.Pod) int {
		x, y := requests(a), requests(b)
		return cmp.Or(cmp.Compare(y[corev1.ResourceMemory], x[corev1.ResourceMemory]), cmp.Compare(y[corev1.ResourceCPU], x[corev1.ResourceCPU]))
	})
	var homeless []Homeless
	for _, pod := range pods {
		if obstacles, seated := seat(pod, nodes, free); !seated {
			homeless = append(homeless, Homeless{pod, summarise(obstacles)})
		}
	}
	return homeless
}

func seat(pod *corev1.Pod, nodes []*corev1.Node, free []amounts) (obstacles map[string]int, seated bool) {
	obstacles = map[string]int{}
	wanted, affinity := requests(pod), nodeaffinity.GetRequiredNodeAffinity(pod)
	for i, node := range nodes {
		if obstacle := cmp.Or(refusal(pod, affinity, node), shortage(wanted, free[i])); obstacle != "" {
			obstacles[obstacle]++
			continue
		}
		for name, amount := range wanted {
			free[i][name] -= amount
		}
		return nil, true
	}
	return obstacles, false
}

func refusal(pod *corev1.Pod, affinity nodeaffinity.RequiredNodeAffinity, node *corev1.Node) string {
	taints := node.Spec.Taints
	if node.Spec.Unschedulable {
		taints = append(slices.Clone(taints), *cordonTaint())
	}
	isBinding := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	taint, untolerated := scheduling.FindMatchingUntoleratedTaint(
		logr.Discard(), taints, pod.Spec.Tolerations, isBinding, true)
	matches, _ := affinity.Match(node)
	switch {
	case !drain.IsReady(node):
		return "not Ready"
	case untolerated && taint.Key == corev1.TaintNodeUnschedulable:
		return "cordoned"
	case untolerated:
		return "tainted"
	case !matches:
		return "not matching its selector or affinity"
	}
	return ""
}

func shortage(wanted, free amounts) string {
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if wanted[name] > 0 && wanted[name] > free[name] {
			return "short of " + string(name)
		}
	}
	return ""
}

func summarise(obstacles map[string]int) string {
	var parts []string
	for _, obstacle := range slices.Sorted(maps.Keys(obstacles)) {
		parts = append(parts, fmt.Sprintf("%d %s", obstacles[obstacle], obstacle))
	}
	return cmp.Or(strings.Join(parts, ", "), "none remains")
}

// Reaches says whether a pod on the node could use the volume.
func Reaches(node *corev1.Node, volume *corev1.PersistentVolume) bool {
	if volume.Spec.NodeAffinity == nil || volume.Spec.NodeAffinity.Required == nil {
		return true
	}
	matches, _ := scheduling.MatchNodeSelectorTerms(node, volume.Spec.NodeAffinity.Required)
	return matches
}

// ToleratesCordon says that a pod with these tolerations can be scheduled to a cordoned node.
func ToleratesCordon(tolerations []corev1.Toleration) bool {
	return scheduling.TolerationsTolerateTaint(logr.Discard(), tolerations, cordonTaint(), false)
}

func cordonTaint() *corev1.Taint {
	return &corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
}
