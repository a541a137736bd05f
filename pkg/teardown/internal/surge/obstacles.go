package surge

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes"
	podresource "k8s.io/component-helpers/resource"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/drain"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/placement"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/workload"
)

// Obstacles say, for each Deployment that was examined, why it cannot be surged safely. One that can be has "".
type Obstacles map[workload.Ref]string

// Of answers for any workload.
func (o Obstacles) Of(ref workload.Ref) string {
	obstacle, isExamined := o[ref]
	switch {
	case isExamined:
		return obstacle
	case ref.Kind == drain.StatefulSet:
		return "a StatefulSet's pod has a fixed name, so two cannot run"
	case ref.Kind == drain.Deployment:
		return "it has a Ready pod on a node that stays"
	}
	return "only a Deployment can be"
}

// namespace holds what decides whether its pods can be surged.
type namespace struct {
	deployments []appsv1.Deployment
	claims      []corev1.PersistentVolumeClaim
	services    []corev1.Service
	policies    []networkingv1.NetworkPolicy
	budgets     []policyv1.PodDisruptionBudget
	quotas      []corev1.ResourceQuota
}

// Examine changes nothing. With rehearse, it also has the API server try each release as a dry run.
// It gives a refusal to read as the API server's own error.
func Examine(ctx context.Context, client kubernetes.Interface, pods []*corev1.Pod, rehearse bool) (Obstacles, error) {
	obstacles := Obstacles{}
	namespaces := map[string]namespace{}
	groups := workload.Group(pods)
	for _, ref := range workload.Sorted(groups) {
		if _, isRead := namespaces[ref.Namespace]; !isRead {
			found, err := readNamespace(ctx, client, ref.Namespace)
			if err != nil {
				return nil, err
			}
			namespaces[ref.Namespace] = found
		}
		found, pod := namespaces[ref.Namespace], groups[ref][0]
		at := slices.IndexFunc(found.deployments, func(d appsv1.Deployment) bool { return d.Name == ref.Name })
		if at < 0 {
			obstacles[ref] = "no Deployment owns its ReplicaSet"
			continue
		}
		deployment := &found.deployments[at]
		obstacles[ref] = cmp.Or(ofSpec(deployment), found.ofClaims(pod), found.ofSelectors(pod), found.ofQuotas(pod))
		if obstacles[ref] != "" || !rehearse {
			continue
		}
		err := release(ctx, client, pod, deployment, 1, metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
		if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
			obstacles[ref] = "the API server would refuse: " + err.Error()
		} else if err != nil {
			return nil, err
		}
	}
	return obstacles, nil
}

func readNamespace(ctx context.Context, client kubernetes.Interface, name string) (namespace, error) {
	core, all := client.CoreV1(), metav1.ListOptions{}
	deployments, deploymentsErr := client.AppsV1().Deployments(name).List(ctx, all)
	claims, claimsErr := core.PersistentVolumeClaims(name).List(ctx, all)
	services, servicesErr := core.Services(name).List(ctx, all)
	policies, policiesErr := client.NetworkingV1().NetworkPolicies(name).List(ctx, all)
	budgets, budgetsErr := client.PolicyV1().PodDisruptionBudgets(name).List(ctx, all)
	quotas, quotasErr := core.ResourceQuotas(name).List(ctx, all)
	return namespace{deployments.Items, claims.Items, services.Items, policies.Items, budgets.Items, quotas.Items},
		cmp.Or(deploymentsErr, claimsErr, servicesErr, policiesErr, budgetsErr, quotasErr)
}

func ofSpec(d *appsv1.Deployment) string {
	strategy := d.Spec.Strategy
	switch {
	case strategy.Type == appsv1.RecreateDeploymentStrategyType:
		return "its strategy is Recreate"
	case strategy.RollingUpdate != nil && isZero(strategy.RollingUpdate.MaxSurge):
		return "its maxSurge is 0"
	case d.Status.UpdatedReplicas < d.Status.Replicas && !d.Spec.Paused:
		return "it is rolling out"
	case d.Spec.Template.Spec.NodeName != "":
		return "it names its node"
	case placement.ToleratesCordon(d.Spec.Template.Spec.Tolerations):
		return "it tolerates the cordon, so its new pod may land on the same node"
	}
	return ""
}

func isZero(amount *intstr.IntOrString) bool {
	scaled, err := intstr.GetScaledValueFromIntOrPercent(amount, 100, true)
	return err == nil && scaled == 0
}

// ofClaims passes an ephemeral claim, since each pod gets its own.
func (n namespace) ofClaims(pod *corev1.Pod) string {
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim == nil {
			continue
		}
		for _, claim := range n.claims {
			modes := claim.Spec.AccessModes
			isShared := slices.Contains(modes, corev1.ReadWriteMany) ||
				slices.Equal(modes, []corev1.PersistentVolumeAccessMode{corev1.ReadOnlyMany})
			if claim.Name == volume.PersistentVolumeClaim.ClaimName && !isShared {
				return fmt.Sprintf("its claim %s is %s", claim.Name, modes[0])
			}
		}
	}
	return ""
}

// ofSelectors finds what would lose the pod with its hash.
func (n namespace) ofSelectors(pod *corev1.Pod) string {
	const selects = " selects on " + workload.HashLabel
	for _, service := range n.services {
		if service.Spec.Selector[workload.HashLabel] == pod.Labels[workload.HashLabel] {
			return "the Service " + service.Name + selects
		}
	}
	for _, budget := range drain.BudgetsOf(pod, drain.Pointers(n.budgets)) {
		if usesHash(budget.Spec.Selector) {
			return "the budget " + budget.Name + selects
		}
	}
	for _, policy := range n.policies {
		if slices.ContainsFunc(selectorsOf(policy.Spec), usesHash) {
			return "the NetworkPolicy " + policy.Name + selects
		}
	}
	return ""
}

func selectorsOf(policy networkingv1.NetworkPolicySpec) []*metav1.LabelSelector {
	var peers []networkingv1.NetworkPolicyPeer
	for _, rule := range policy.Ingress {
		peers = append(peers, rule.From...)
	}
	for _, rule := range policy.Egress {
		peers = append(peers, rule.To...)
	}
	selectors := []*metav1.LabelSelector{&policy.PodSelector}
	for _, peer := range peers {
		selectors = append(selectors, peer.PodSelector)
	}
	return selectors
}

func usesHash(selector *metav1.LabelSelector) bool {
	isOnHash := func(r metav1.LabelSelectorRequirement) bool { return r.Key == workload.HashLabel }
	return selector != nil &&
		(selector.MatchLabels[workload.HashLabel] != "" || slices.ContainsFunc(selector.MatchExpressions, isOnHash))
}

// ofQuotas leaves a quota that has scopes to the ReplicaSet, whose failure undoes the surge.
func (n namespace) ofQuotas(pod *corev1.Pod) string {
	for _, quota := range n.quotas {
		if len(quota.Spec.Scopes) > 0 || quota.Spec.ScopeSelector != nil {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(quota.Status.Hard)) {
			total := charge(pod, string(name))
			if total.IsZero() {
				continue
			}
			total.Add(quota.Status.Used[name])
			if total.Cmp(quota.Status.Hard[name]) > 0 {
				return fmt.Sprintf("the quota %s has no room for a second pod's %s", quota.Name, name)
			}
		}
	}
	return ""
}

func charge(pod *corev1.Pod, item string) resource.Quantity {
	if item == "pods" || item == "count/pods" {
		return resource.MustParse("1")
	}
	if limited, isLimit := strings.CutPrefix(item, "limits."); isLimit {
		return podresource.PodLimits(pod, podresource.PodResourcesOptions{})[corev1.ResourceName(limited)]
	}
	requested := corev1.ResourceName(strings.TrimPrefix(item, "requests."))
	return podresource.PodRequests(pod, podresource.PodResourcesOptions{})[requested]
}
