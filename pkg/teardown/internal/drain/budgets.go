package drain

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// BudgetsOf gives the budgets that the API server will consult before it evicts the pod.
func BudgetsOf(pod *corev1.Pod, budgets []*policyv1.PodDisruptionBudget) []*policyv1.PodDisruptionBudget {
	if Finished(pod) || pod.Status.Phase == corev1.PodPending || pod.DeletionTimestamp != nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(budgets), func(budget *policyv1.PodDisruptionBudget) bool {
		return !selects(budget, pod)
	})
}

func selects(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod) bool {
	if budget.Namespace != pod.Namespace {
		return false
	}
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	return err == nil && selector.Matches(labels.Set(pod.Labels))
}

// DiscountIfReplaced takes a pod that has a successor out of the pods that its budgets expect. A budget whose
// minAvailable is a number counts every pod that it selects, and so would seem to have one to spare.
func DiscountIfReplaced(pod *corev1.Pod, budgets []*policyv1.PodDisruptionBudget) {
	isOver := pod.DeletionTimestamp != nil || Finished(pod)
	// A StatefulSet makes the successor only once the pod has gone, so there the count is right.
	isReplaced := IsSurged(pod) || isOver && ControllerKind(pod) == ReplicaSet
	if !isReplaced {
		return
	}
	for _, budget := range budgets {
		least := budget.Spec.MinAvailable
		if least != nil && least.Type == intstr.Int && budget.Status.ExpectedPods > 0 && selects(budget, pod) {
			budget.Status.ExpectedPods--
		}
	}
}

// NeverAllows says whether the budget would refuse the pod's eviction even with all of its pods
// healthy. lost is the number of its pods that go before this one, and that nothing replaces.
func NeverAllows(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod, lost int) bool {
	policy := budget.Spec.UnhealthyPodEvictionPolicy
	if !IsServing(pod) && policy != nil && *policy == policyv1.AlwaysAllow {
		return false
	}
	// The spec decides where it can, since the status may be out of date.
	const anyCount = 100
	if most := budget.Spec.MaxUnavailable; most != nil {
		allowed, err := intstr.GetScaledValueFromIntOrPercent(most, anyCount, true)
		return err == nil && allowed == 0
	}
	least := budget.Spec.MinAvailable
	expected := int(budget.Status.ExpectedPods)
	if least == nil || expected == 0 {
		return least != nil && least.String() == "100%"
	}
	needed, err := intstr.GetScaledValueFromIntOrPercent(least, expected, true)
	return err == nil && expected-lost <= needed
}

// AllowsAfterSurge says whether one more healthy pod than its workload asks for would be enough for the budget.
func AllowsAfterSurge(budget *policyv1.PodDisruptionBudget) bool {
	least := budget.Spec.MinAvailable
	return least == nil || least.Type == intstr.String || least.IntVal <= budget.Status.ExpectedPods
}

// Lifting says who removes the budget during a drain, and when. It is "" where nobody is known to.
func Lifting(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod) string {
	switch {
	case IsInstanceManager(pod) && budget.Name == pod.Name:
		return "Longhorn lifts it once the node's volumes have detached, and each has a good replica elsewhere"
	case IsOSD(pod) && strings.HasPrefix(budget.Name, OSDApp):
		return "Rook lifts it once Ceph is healthy without this OSD"
	}
	return ""
}

// BudgetWait completes "waiting for". It takes the pod's budgets, and what the API server has said, if anything.
func BudgetWait(pod *corev1.Pod, budgets []*policyv1.PodDisruptionBudget, refusal string) string {
	if len(budgets) > 1 {
		var names []string
		for _, budget := range budgets {
			names = append(names, strconv.Quote(budget.Name))
		}
		return fmt.Sprintf("all but one of the budgets %s to release %s", strings.Join(names, " and "), Name(pod))
	}
	words := fmt.Sprintf("the budget %q to allow evicting %s", budgets[0].Name, Name(pod))
	if why := cmp.Or(Lifting(budgets[0], pod), refusal); why != "" {
		words += " (" + why + ")"
	}
	return words
}
