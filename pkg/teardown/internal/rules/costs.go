package rules

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/drain"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/placement"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/surge"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/workload"
)

// Eviction is the pods that leave some nodes together, and the cluster that they leave them in.
type Eviction struct {
	Policy model.Policy
	// StopsMachines says that the pods which a drain leaves are stopped too.
	StopsMachines bool
	// Going have their Nodes. Remaining are the cluster's others.
	Going     []inventory.Node
	Remaining []*corev1.Node
	Usage     placement.Usage
	Census    workload.Census
	Budgets   []*policyv1.PodDisruptionBudget
	Volumes   []*corev1.PersistentVolume
	Obstacles surge.Obstacles
}

// Costs is what an Eviction does to the workloads.
type Costs struct {
	Warnings []model.Warning
	// Homeless are the workloads that keep a Pending pod.
	Homeless map[workload.Ref]bool
	// Tied are those of them whose pod has a claim on its node.
	Tied map[workload.Ref]bool
	// Surgeable has the Deployments that --surge may act on. It is true for one whose budget needs that for each pod.
	Surgeable map[workload.Ref]bool
	// Surged are the pods that are expected to be.
	Surged []*corev1.Pod
	// unplaced are the pods that fit none of the nodes that stay.
	unplaced []placement.Homeless
}

// Interrupted gives the pods that an eviction would cut off: those at stake, but for the Jobs that are waited for.
func Interrupted(pods []*corev1.Pod, policy model.Policy) []*corev1.Pod {
	return slices.DeleteFunc(AtStake(pods), func(p *corev1.Pod) bool {
		return policy.WaitForJobs && workload.IsRunningJob(p)
	})
}

// Pods gives the Interrupted ones of all the nodes.
func (e Eviction) Pods() []*corev1.Pod {
	var pods []*corev1.Pod
	for _, n := range e.Going {
		pods = append(pods, n.Pods...)
	}
	return Interrupted(pods, e.Policy)
}

// Costs is a forecast: it knows no more of the scheduler than package placement does.
func (e Eviction) Costs() Costs {
	costs := Costs{
		Homeless: map[workload.Ref]bool{}, Tied: map[workload.Ref]bool{}, Surgeable: map[workload.Ref]bool{},
	}
	toPlace := ToPlace(e.Pods())
	costs.unplaced = placement.Place(toPlace, e.Remaining, e.Usage)
	pending := e.pending(toPlace, costs.unplaced)
	groups := workload.Group(toPlace)
	for _, ref := range workload.Sorted(groups) {
		if ref.Serves() {
			e.addOutage(&costs, ref, groups[ref], pending)
		}
		for _, p := range groups[ref] {
			if workload.IsRunningJob(p) {
				costs.warn(model.WarnJobCutShort, p, ref.Object(), ref.String()+" will be cut short", "--wait-for-jobs")
			}
			if why, isPending := pending[p]; isPending {
				costs.Homeless[ref] = true
				costs.Tied[ref] = costs.Tied[ref] || why.isTied
				message := "the replacement of " + drain.Name(p) + " will stay Pending: " + why.reason
				costs.warn(model.WarnPending, p, drain.Name(p), message, why.hint)
			}
		}
	}
	if e.StopsMachines {
		e.addDaemonOutages(&costs)
	}
	return costs
}

// addDaemonOutages warns of each DaemonSet that is Ready on none of the nodes that stay, as an ingress may be.
func (e Eviction) addDaemonOutages(costs *Costs) {
	var pods []*corev1.Pod
	for _, n := range e.Going {
		pods = append(pods, ReadyDaemons(n.Pods)...)
	}
	groups := workload.Group(pods)
	for _, ref := range workload.Sorted(groups) {
		if len(e.Census[ref]) > 0 && len(e.Census.Outside(ref, inventory.Names(e.Going))) == 0 {
			message := ref.String() + " will have no Ready pod, since it has none on a node that stays"
			costs.warn(model.WarnOutage, groups[ref][0], ref.Object(), message, "have it run on another node first")
		}
	}
}

// ReadyDaemons gives the Ready pods of DaemonSets.
func ReadyDaemons(pods []*corev1.Pod) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(p *corev1.Pod) bool {
		return drain.ControllerKind(p) != drain.DaemonSet || !drain.IsServing(p)
	})
}

func (c *Costs) warn(code model.WarningCode, p *corev1.Pod, object, message, hint string) {
	warning := model.Warning{Code: code, Node: p.Spec.NodeName, Object: object, Message: message, Hint: hint}
	c.Warnings = append(c.Warnings, warning)
}

type whyPending struct {
	reason, hint string
	isTied       bool
}

func (e Eviction) howToMakeRoom() string {
	if len(e.Going) > 1 {
		return "add a node that fits, or take one node at a time, as node --rolling and drain --reboot do"
	}
	return "add a node that fits"
}

func (e Eviction) pending(toPlace []*corev1.Pod, unplaced []placement.Homeless) map[*corev1.Pod]whyPending {
	addNode := e.howToMakeRoom()
	pending := map[*corev1.Pod]whyPending{}
	taken := map[workload.Ref][]*corev1.Node{}
	for _, p := range toPlace {
		if !placement.KeepsApart(p) {
			continue
		}
		ref := workload.Of(p)
		if seat := placement.SeatApart(p, e.Remaining, append(e.staying(ref), taken[ref]...)); seat != nil {
			taken[ref] = append(taken[ref], seat)
		} else {
			pending[p] = whyPending{reason: "its anti-affinity leaves it no node", hint: addNode}
		}
	}
	for _, homeless := range unplaced {
		pending[homeless.Pod] = whyPending{reason: "it fits no other node (" + homeless.Reason + ")", hint: addNode}
	}
	for _, n := range e.Going {
		for _, volume := range n.LocalVolumes(e.Volumes, e.Remaining) {
			claim := drain.ClaimOf(volume)
			why := whyPending{
				reason: "its claim " + claim + " is tied to " + n.Name,
				hint:   "bring the node back, or give the pod another claim",
				isTied: true,
			}
			for _, p := range n.Pods {
				if volume.Spec.NodeAffinity != nil && slices.Contains(drain.Claims(p), claim) {
					pending[p] = why
				}
			}
		}
	}
	return pending
}

// staying gives the Nodes that stay, and have a Ready pod of the workload.
func (e Eviction) staying(ref workload.Ref) []*corev1.Node {
	return slices.DeleteFunc(slices.Clone(e.Remaining), func(node *corev1.Node) bool {
		return !slices.Contains(e.Census[ref], node.Name)
	})
}

// addOutage takes those of the workload's pods that go.
func (e Eviction) addOutage(costs *Costs, ref workload.Ref, pods []*corev1.Pod, pending map[*corev1.Pod]whyPending) {
	ready := slices.DeleteFunc(slices.Clone(pods), func(p *corev1.Pod) bool { return !drain.IsServing(p) })
	if len(ready) == 0 {
		return
	}
	first := ready[0]
	hasNoPlace := !slices.ContainsFunc(pods, func(p *corev1.Pod) bool { return pending[p].reason == "" })
	forBudget := BudgetNeedsSurge(first, e.Budgets)
	obstacle := e.Obstacles.Of(ref)
	if obstacle == "" && (hasNoPlace || !e.hasSeatForOneMore(first)) {
		obstacle = "a second pod would find no node"
	}
	if obstacle == "" {
		costs.Surgeable[ref] = forBudget
	}
	allGo := len(e.Census.Outside(ref, inventory.Names(e.Going))) == 0
	// Of several, the last is kept until another has been replaced.
	goesDown := allGo && (len(ready) == 1 || hasNoPlace || e.Policy.IgnoreReplacements)
	outage := fmt.Sprintf("%s will have no Ready pod until %s is replaced", ref, first.Name)
	switch {
	case obstacle == "" && e.Policy.Surge && forBudget:
		costs.Surged = append(costs.Surged, ready...)
	case obstacle == "" && e.Policy.Surge && allGo:
		costs.Surged = append(costs.Surged, first)
	case obstacle == "" && goesDown:
		costs.warn(model.WarnOutage, first, ref.Object(), outage, "--surge starts the replacement first")
	case goesDown:
		costs.warn(model.WarnOutage, first, ref.Object(), outage,
			"no flag avoids it; it cannot be surged, since "+obstacle)
	case e.Policy.Surge && allGo:
		costs.warn(model.WarnNoSurge, first, ref.Object(), fmt.Sprintf("%s cannot be surged, since %s", ref, obstacle),
			"its last Ready pod is kept until another has been replaced")
	}
}

// hasSeatForOneMore counts the pod itself, since it still runs beside its replacement.
func (e Eviction) hasSeatForOneMore(p *corev1.Pod) bool {
	if !placement.KeepsApart(p) {
		return true
	}
	ref := workload.Of(p)
	taken := e.staying(ref)
	for _, n := range e.Going {
		if slices.Contains(e.Census[ref], n.Name) {
			taken = append(taken, n.Object)
		}
	}
	return placement.SeatApart(p, e.Remaining, taken) != nil
}

// BudgetNeedsSurge says that the pod's budget allows its eviction after a surge, and never without one.
func BudgetNeedsSurge(p *corev1.Pod, all []*policyv1.PodDisruptionBudget) bool {
	budgets := drain.BudgetsOf(p, all)
	return len(budgets) == 1 && drain.NeverAllows(budgets[0], p, 0) && drain.AllowsAfterSurge(budgets[0])
}
