package drain

import (
	"slices"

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
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		return budget.Namespace != pod.Namespace || err != nil || !selector.Matches(labels.Set(pod.Labels))
	})
}

// NeverAllows says whether the budget would refuse the pod's eviction even with all of its pods
// healthy. lost is the number of its pods that go before this one, and that nothing replaces.
func NeverAllows(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod, lost int) bool {
	ready := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	if policy := budget.Spec.UnhealthyPodEvictionPolicy; !ready && policy != nil && *policy == policyv1.AlwaysAllow {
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
