package node

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/drain"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/flow"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/rules"
)

// Decide finds every blocker, and makes the plan.
func (s Snapshot) Decide() flow.Decision {
	if s.Goal.TakesTurns() {
		return s.decideTurns()
	}
	s.Nodes = s.inOrder()
	costs := s.eviction().Costs()
	blockers := append(s.runBlockers(), s.nodesBlockers(costs)...)
	decision := flow.NewDecision(slices.Concat(s.staleNodes(), s.present()), s.stages(), blockers, s.Policy.Allow)
	decision.Plan.Warnings = append([]model.Warning{}, costs.Warnings...)
	for _, n := range s.Nodes {
		decision.Plan.Nodes = append(decision.Plan.Nodes, s.planNode(n, costs))
		decision.Plan.Warnings = append(decision.Plan.Warnings, rules.Managed(n, s.Goal)...)
	}
	return decision
}

// inOrder has workers go first, while the control planes still serve them. Of those, a member
// that is down goes first, since that can only help the quorum.
func (s Snapshot) inOrder() []inventory.Node {
	rank := func(n inventory.Node) int {
		members := s.ControlPlanes.Members[n.Name]
		switch {
		case !n.IsControlPlane():
			return 0
		case len(members) == 1 && !members[0].Healthy:
			return 1
		}
		return 2
	}
	byRank := func(a, b inventory.Node) int { return cmp.Compare(rank(a), rank(b)) }
	return slices.SortedStableFunc(slices.Values(s.Nodes), byRank)
}

// present gives the chosen nodes that have a Node.
func (s Snapshot) present() []inventory.Node {
	return slices.DeleteFunc(slices.Clone(s.Nodes), func(n inventory.Node) bool { return !n.HasObject() })
}

// pods gives those of all the chosen nodes.
func (s Snapshot) pods() []*corev1.Pod {
	var pods []*corev1.Pod
	for _, n := range s.Nodes {
		pods = append(pods, n.Pods...)
	}
	return pods
}

// runBlockers are those that are no node's.
func (s Snapshot) runBlockers() []model.Blocker {
	blockers := rules.Forbidden(s.Denied)
	if s.Unmatched != "" && !s.Policy.IgnoreNotFound {
		blockers = append(blockers, rules.Unmatched(s.Unmatched)...)
	}
	if len(s.present()) > 0 {
		blockers = append(blockers, rules.StateFolder(s.StateFailure)...)
	}
	return blockers
}

func (s Snapshot) nodesBlockers(costs rules.Costs) []model.Blocker {
	var blockers []model.Blocker
	ofControlPlanes := s.controlPlaneBlockers()
	// Beside the loss of the last control plane, what its pods need is of no interest.
	if len(ofControlPlanes) > 0 && ofControlPlanes[0].Code == model.LastControlPlane {
		return ofControlPlanes
	}
	for _, n := range s.Nodes {
		blockers = append(blockers, s.nodeBlockers(n)...)
	}
	return slices.Concat(blockers, s.staleBlockers(), ofControlPlanes,
		rules.Budgets(s.pods(), s.Budgets, s.Policy, costs),
		rules.Capacity(s.eviction(), costs))
}

func (s Snapshot) nodeBlockers(n inventory.Node) []model.Blocker {
	_, wasTornDown := s.Records[n.Name]
	wasTornDown = wasTornDown && !s.wasDeletedMidTurn(n)
	_, isStale := s.ControlPlanes.staleOf(n.Name)
	switch {
	case !n.HasObject() && (wasTornDown || isStale || s.Policy.IgnoreNotFound):
		return nil
	case !n.HasObject():
		return rules.NotFound(n.Name, s.Remaining)
	}
	blockers := s.unsupported(n)
	if s.Policy.SkipHost && s.Goal.Removes() {
		blockers = append(blockers, rules.Unfenced(n)...)
	}
	blockers = slices.Concat(blockers, s.unproved(n), rules.UnsafeMounts(n.Name, n.Machine.Survey.Unsafe))
	if n.Machine.Visited {
		blockers = append(blockers, rules.Untested(n)...)
	}
	if s.Goal.Removes() {
		blockers = append(blockers, rules.Disks(n)...)
	}
	return slices.Concat(blockers,
		rules.Pods(n.Pods, s.Policy),
		rules.LocalVolumes(n.Name, n.LocalVolumes(s.Volumes, s.Remaining)),
		s.lastCopies(n))
}

func (s Snapshot) lastCopies(n inventory.Node) []model.Blocker {
	copies := rules.Copies{
		Facts: s.Storage, Volumes: s.Volumes, Going: inventory.Names(s.present()), Remaining: s.Remaining,
	}
	// Rook's budgets guard an OSD that is only stopped for a while.
	if s.Goal == model.GoalReboot {
		return rules.LastReplicas(n, copies)
	}
	return append(rules.LastReplicas(n, copies), rules.FixedOSDs(n, s.Storage.OSDs)...)
}

func (s Snapshot) unsupported(n inventory.Node) []model.Blocker {
	switch {
	case s.Goal == model.GoalDrain:
		return nil
	case s.Goal == model.GoalReboot:
		return rules.UnsupportedStayingNode(n, "leave out --reboot, and reboot it yourself")
	case s.Policy.SkipHost:
		return rules.UnsupportedWithoutMachine(n, s.Cluster.HasStackedEtcd())
	}
	return rules.UnsupportedNode(n, "--skip-host, then clean the machine with its own tools")
}

func (s Snapshot) unproved(n inventory.Node) []model.Blocker {
	way := rules.WayRound{Always: "; or --skip-host, to leave the machine as it is"}
	if s.Goal == model.GoalReboot {
		way.Always = "; or leave out --reboot, and reboot it yourself"
	}
	if blockers := rules.Unprovable(n, way); len(blockers) > 0 || !n.Machine.Visited {
		return blockers
	}
	return rules.WrongMachine(n, rules.ProveNode(n, s.Cluster.CAs), way)
}

func (s Snapshot) controlPlaneBlockers() []model.Blocker {
	going, planes := inventory.ControlPlanes(s.Nodes), s.ControlPlanes
	names := inventory.Names(going)
	isUnsupported := func(n inventory.Node) bool { return len(s.unsupported(n)) > 0 }
	if len(going) == 0 || s.Goal == model.GoalDrain || slices.ContainsFunc(going, isUnsupported) {
		return nil
	}
	if planes.isLast() && s.Goal == model.GoalReboot {
		return rules.OnlyControlPlane(names[0])
	}
	if planes.isLast() {
		return rules.LastControlPlane(names[len(names)-1], len(planes.Staying))
	}
	blockers := rules.Quorum(planes.withoutStale(), names, planes.Members)
	if s.Goal == model.GoalReboot && len(planes.Etcd.Members) > 0 {
		blockers = rules.QuorumWhileDown(planes.Etcd, names[0], planes.Members[names[0]])
	}
	if planes.EtcdFailure != nil {
		blockers = rules.EtcdUnasked(names[0], planes.EtcdFailure)
	}
	for i, e := range planes.Endpoints {
		if !rules.IsLost(e, names) {
			continue
		}
		blockers = append(blockers, rules.EndpointLoss(e)...)
		if i == 0 && !planes.ReachesSurvivor && s.Goal.Removes() {
			blockers = append(blockers, rules.NoWayToFinish(e, planes.Survivors)...)
		}
	}
	return blockers
}

// losesOwnServer says that the kubeconfig's server is about to go.
func (s Snapshot) losesOwnServer() bool {
	endpoints := s.ControlPlanes.Endpoints
	return len(endpoints) > 0 && rules.IsLost(endpoints[0], inventory.Names(s.Nodes))
}

func (s Snapshot) planNode(n inventory.Node, costs rules.Costs) model.NodePlan {
	plan := flow.NewNodePlan(n)
	if member, isStale := s.ControlPlanes.staleOf(n.Name); isStale {
		plan.ControlPlane = true
		plan.Etcd = &model.EtcdPlan{Member: member.ID.String(), Name: member.Name, IsStale: true}
		return plan
	}
	if !n.HasObject() {
		plan.Absent = true
		plan.TornDown = s.Records[n.Name].Time
		return plan
	}
	pods := slices.DeleteFunc(slices.Clone(n.Pods), drain.IsHeld)
	flow.ListPods(&plan, pods, func(p *corev1.Pod) bool { return !drain.Stays(p) })
	plan.Notes = rules.StorageNotes(n, s.Storage)
	s.planPods(&plan, n, costs)
	if s.Goal == model.GoalDrain {
		plan.Stop = []string{}
	}
	if !s.Goal.Removes() {
		return plan
	}
	plan.PasswordSecret = n.PasswordSecret()
	if plan.ControlPlane && s.Policy.SkipHost && len(s.Cluster.CAs) > 0 {
		plan.HostID = model.IDOf(string(s.Cluster.CAs[0]))
	}
	planes := s.ControlPlanes
	members := planes.Members[n.Name]
	switch {
	case plan.ControlPlane && len(planes.ExternalEtcd) > 0:
		plan.Etcd = &model.EtcdPlan{External: slices.Clone(planes.ExternalEtcd)}
	case len(members) == 1:
		member := members[0]
		isLeader := member.ID == planes.Etcd.Leader
		plan.Etcd = &model.EtcdPlan{Member: member.ID.String(), Name: member.Name, IsLeader: isLeader}
	}
	if n.Machine.Surveyed && len(s.unproved(n)) == 0 {
		plan.Machine = flow.NewMachinePlan(n.Machine, n.LocalVolumes(s.Volumes, s.Remaining))
	}
	return plan
}
