package node

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubectl-belay/belay/pkg/internal/kubeapi"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/drain"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/keepup"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/kube"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/rules"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/surge"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/workload"
)

// readOtherPods keeps sums and not pods, so that a large cluster fits in memory.
func (f *Flow) readOtherPods(ctx context.Context, pods []*corev1.Pod) error {
	if len(rules.ToPlace(pods)) == 0 && len(rules.ReadyDaemons(pods)) == 0 && !f.Goal.TakesTurns() {
		return nil
	}
	err := kubeapi.EachItem(ctx, f.api.Client.CoreV1().Pods("").List, func(p *corev1.Pod) {
		f.Usage.Add(p)
		f.Census.Add(p)
		drain.DiscountIfReplaced(p, f.Budgets)
	})
	return f.Denied.Tolerate(err, "list pods")
}

// readSurges runs without --surge too, so that no hint offers it in vain.
func (f *Flow) readSurges(ctx context.Context) (err error) {
	chosen := inventory.Names(f.Nodes)
	pods := slices.DeleteFunc(rules.ToPlace(f.pods()), func(p *corev1.Pod) bool {
		ref := workload.Of(p)
		mayHelp := len(f.Census.Outside(ref, chosen)) == 0 || rules.BudgetNeedsSurge(p, f.Budgets)
		return ref.Kind != drain.Deployment || !drain.IsServing(p) || !mayHelp
	})
	f.Obstacles, err = surge.Examine(ctx, f.api.Client, pods, f.Policy.Surge)
	if apierrors.IsForbidden(err) {
		err = nil
		f.Obstacles = surge.Obstacles{}
		for ref := range workload.Group(pods) {
			f.Obstacles[ref] = "you may not read all that a surge depends on"
		}
	}
	if err != nil || !f.Policy.Surge {
		return err
	}
	return f.Denied.Check(ctx, f.api, surgeNeeds(kube.NamespacesOf(pods))...)
}

func surgeNeeds(namespaces []string) []kube.Need {
	return []kube.Need{
		{Verb: "patch", Resource: "pods", Places: namespaces},
		{Verb: "get", Group: "apps", Resource: "replicasets", Places: namespaces},
		{Verb: "get", Group: "apps", Resource: "deployments", Places: namespaces},
		{Verb: "list", Group: "apps", Resource: "deployments", Places: namespaces},
		{Verb: "list", Resource: "services", Places: namespaces},
		{Verb: "list", Resource: "persistentvolumeclaims", Places: namespaces},
		{Verb: "list", Resource: "resourcequotas", Places: namespaces},
		{Verb: "list", Group: "policy", Resource: "poddisruptionbudgets", Places: namespaces},
		{Verb: "list", Group: "discovery.k8s.io", Resource: "endpointslices", Places: namespaces},
		{Verb: "list", Group: "networking.k8s.io", Resource: "networkpolicies", Places: namespaces},
	}
}

func (s Snapshot) eviction() rules.Eviction {
	return rules.Eviction{
		Policy: s.Policy, StopsMachines: s.Goal != model.GoalDrain, Going: s.present(), Remaining: s.Remaining,
		Usage: s.Usage, Census: s.Census, Budgets: s.Budgets, Volumes: s.Volumes, Obstacles: s.Obstacles,
	}
}

// planPods adds what the drain does, and waits for, to a node's plan.
func (s Snapshot) planPods(plan *model.NodePlan, n inventory.Node, costs rules.Costs) {
	for _, p := range costs.Surged {
		if p.Spec.NodeName == n.Name {
			plan.Surge = append(plan.Surge, drain.Name(p))
		}
	}
	for _, p := range n.Pods {
		switch note := drain.HeldNote(p); {
		case note != "":
			plan.Notes = append(plan.Notes, note)
		case drain.IsSurged(p) && p.DeletionTimestamp == nil:
			plan.Surge = append(plan.Surge, drain.Name(p))
			plan.Notes = append(plan.Notes,
				"An earlier run began the surge of "+drain.Name(p)+", and this one ends it.")
		case workload.IsRunningJob(p) && s.Policy.WaitForJobs:
			plan.Waits = append(plan.Waits, workload.Of(p).String()+" to end")
		}
	}
	plan.Waits = append(slices.Compact(plan.Waits), rules.BudgetWaits(n.Pods, s.Budgets, s.Policy, costs)...)
}

func (s Snapshot) keeperPlan(costs rules.Costs) keepup.Plan {
	plan := keepup.Plan{
		Policy: s.Policy, Going: inventory.Names(s.present()), Homeless: costs.Homeless,
		CordonedSince: s.cordonedSince(),
	}
	if s.Policy.Surge {
		plan.Surges = costs.Surgeable
	}
	return plan
}

// cordonedSince is by the cluster's clock, and is zero if none of the nodes is cordoned.
func (s Snapshot) cordonedSince() (since time.Time) {
	for _, n := range s.present() {
		for _, taint := range n.Object.Spec.Taints {
			added := taint.TimeAdded
			isCordon := taint.Key == corev1.TaintNodeUnschedulable && added != nil
			if isCordon && (since.IsZero() || added.Time.Before(since)) {
				since = added.Time
			}
		}
	}
	return since
}

// strengths are those of the workloads that the node's turn disturbs. A DaemonSet's pod returns only with its node.
func (s Snapshot) strengths(n inventory.Node) []workload.Strength {
	var strengths []workload.Strength
	costs := s.eviction().Costs()
	groups := workload.Group(n.Pods)
	for _, ref := range workload.Sorted(groups) {
		returns := s.Goal == model.GoalReboot || len(rules.ToPlace(groups[ref])) > 0
		if ready := len(s.Census[ref]); ready > 0 && returns {
			strength := workload.Strength{Ref: ref, Ready: ready, Homeless: costs.Homeless[ref], Tied: costs.Tied[ref]}
			strengths = append(strengths, strength)
		}
	}
	return strengths
}
