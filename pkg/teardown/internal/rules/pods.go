package rules

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/containers"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/drain"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/workload"
)

// AtStake leaves out the pods that never block: finished, mirror and DaemonSet ones.
func AtStake(pods []*corev1.Pod) []*corev1.Pod {
	neverBlocks := func(p *corev1.Pod) bool { return drain.Stays(p) || drain.Finished(p) }
	return slices.DeleteFunc(slices.Clone(pods), neverBlocks)
}

func ofPod(code model.Code, p *corev1.Pod, afterName, hint string) []model.Blocker {
	return one(code, p.Spec.NodeName, drain.Name(p), drain.Name(p)+afterName, hint)
}

// Pods judges as kubectl drain does.
func Pods(pods []*corev1.Pod, policy model.Policy) []model.Blocker {
	var blockers []model.Blocker
	for _, p := range Interrupted(pods, policy) {
		if drain.ControllerKind(p) == "" && !policy.Force {
			blockers = append(blockers, ofPod(model.UnmanagedPod, p, " would not be recreated", "--force")...)
		}
		if drain.HasEmptyDir(p) && !policy.DeleteEmptyDirData {
			const loss = " would lose its emptyDir data"
			blockers = append(blockers, ofPod(model.EmptyDirData, p, loss, "--delete-emptydir-data")...)
		}
	}
	return blockers
}

// Budgets takes the pods of all the nodes that go.
func Budgets(
	pods []*corev1.Pod, all []*policyv1.PodDisruptionBudget, policy model.Policy, costs Costs,
) []model.Blocker {
	const otherwise = "--allow disruption-budget, to evict and wait, if an operator lifts the budget; or "
	var blockers []model.Blocker
	lost := map[string]int{}
	for _, p := range Interrupted(pods, policy) {
		budgets := drain.BudgetsOf(p, all)
		switch {
		case areLifted(budgets, p), len(budgets) == 1 && costs.surges(p, policy):
		case len(budgets) == 1 && costs.Surgeable[workload.Of(p)]:
			blockers = append(blockers, ofPod(model.DisruptionBudget, p,
				fmt.Sprintf(": budget %q can never allow its eviction", budgets[0].Name),
				"--surge, to start its replacement first; or "+otherwise+"--disable-eviction")...)
		case len(budgets) > 1:
			blockers = append(blockers, ofPod(model.DisruptionBudget, p,
				fmt.Sprintf(" is under two budgets, %q and %q, so it can never be evicted",
					budgets[0].Name, budgets[1].Name),
				otherwise+"remove one of them; or --disable-eviction")...)
		case drain.NeverAllows(budgets[0], p, lost[drain.Name(budgets[0])]):
			blockers = append(blockers, ofPod(model.DisruptionBudget, p,
				fmt.Sprintf(": budget %q can never allow its eviction", budgets[0].Name),
				otherwise+"scale it up; or --disable-eviction")...)
		case drain.ControllerKind(p) == "":
			lost[drain.Name(budgets[0])]++
		}
	}
	return blockers
}

// surges says that a surge will satisfy the pod's budget.
func (c Costs) surges(p *corev1.Pod, policy model.Policy) bool {
	return drain.IsSurged(p) || policy.Surge && c.Surgeable[workload.Of(p)]
}

// areLifted says that the pod has no budget but those that their own controller removes during a drain.
func areLifted(budgets []*policyv1.PodDisruptionBudget, p *corev1.Pod) bool {
	stays := func(budget *policyv1.PodDisruptionBudget) bool { return drain.Lifting(budget, p) == "" }
	return !slices.ContainsFunc(budgets, stays)
}

// BudgetWaits names the budgets that allow no eviction of the pods until somebody lifts them, and that do not block.
func BudgetWaits(pods []*corev1.Pod, all []*policyv1.PodDisruptionBudget, policy model.Policy, costs Costs) []string {
	var waits []string
	for _, p := range Interrupted(pods, policy) {
		budgets := drain.BudgetsOf(p, all)
		refuses := len(budgets) > 1 || len(budgets) == 1 && drain.NeverAllows(budgets[0], p, 0)
		isAllowed := model.Allows(policy.Allow, model.DisruptionBudget)
		if refuses && !costs.surges(p, policy) && (areLifted(budgets, p) || isAllowed) {
			waits = append(waits, drain.BudgetWait(p, budgets, ""))
		}
	}
	return waits
}

// ToPlace gives the pods whose controllers will want them to run elsewhere.
func ToPlace(pods []*corev1.Pod) []*corev1.Pod {
	return slices.DeleteFunc(AtStake(pods), func(p *corev1.Pod) bool {
		belongsToItsNode := drain.IsInstanceManager(p) || drain.IsFixedOSD(p)
		isReplaced := p.DeletionTimestamp != nil || drain.IsSurged(p)
		return drain.ControllerKind(p) == "" || isReplaced || belongsToItsNode
	})
}

// Capacity blocks each pod for which the eviction's costs found no room.
func Capacity(e Eviction, costs Costs) []model.Blocker {
	var blockers []model.Blocker
	for _, homeless := range costs.unplaced {
		blockers = append(blockers, ofPod(model.NoCapacity, homeless.Pod, " fits no other node ("+homeless.Reason+")",
			e.howToMakeRoom()+", or --allow no-capacity")...)
	}
	return blockers
}

// LocalVolumes takes the volumes whose data is on the node alone.
func LocalVolumes(node string, local []*corev1.PersistentVolume) []model.Blocker {
	var blockers []model.Blocker
	for _, volume := range local {
		claim := drain.ClaimOf(volume)
		if claim == "" {
			continue
		}
		where := cmp.Or(inventory.PathOf(volume), "volume "+volume.Name)
		message := fmt.Sprintf("%s lives in %s on %s", claim, where, node)
		blockers = append(blockers, one(model.LocalVolume, node, claim, message,
			"--allow local-volume (the files stay)")...)
	}
	return blockers
}

// AgentGrace is the most that DaemonSet and static pods get to stop. Some ask for an hour.
const AgentGrace = 30 * time.Second

// Seconds keeps a huge number from overflowing.
func Seconds(seconds int64) time.Duration {
	return time.Duration(min(seconds, math.MaxInt32)) * time.Second
}

// Grace gives a pod that a silent kubelet did not see out all of its own, unless there is an override in seconds.
// Every container gets at least the floor.
func Grace(pods []*corev1.Pod, override *int64, floor time.Duration) containers.Grace {
	grace := containers.Grace{Common: floor, Longer: map[types.NamespacedName]time.Duration{}}
	for _, p := range pods {
		own := Seconds(*cmp.Or(override, p.Spec.TerminationGracePeriodSeconds, new(int64)))
		grace.Common = max(grace.Common, min(own, AgentGrace))
		if own > AgentGrace && !drain.Stays(p) {
			grace.Longer[types.NamespacedName{Namespace: p.Namespace, Name: p.Name}] = own
		}
	}
	return grace
}
