package flow

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/drain"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/rules"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/step"
)

// Decision is a plan, and the stages that carry it out. It shares no list with its Snapshot, so
// a caller who edits one changes nothing that runs.
type Decision struct {
	Plan   model.Plan
	Stages []step.Stage
	// Work are the nodes that the stages act on.
	Work []inventory.Node
	// Allow are the codes that the operator has accepted.
	Allow []model.Code
	// IsEmpty says that all is done already.
	IsEmpty bool
}

// NewDecision lists the stages' steps in the plan, and parts the blockers that are accepted from the others.
func NewDecision(work []inventory.Node, stages []step.Stage, blockers []model.Blocker, allow []model.Code) Decision {
	plan := model.Plan{
		Nodes: []model.NodePlan{}, Steps: step.List(stages), Blockers: []model.Blocker{}, Allowed: []model.Blocker{},
	}
	for _, b := range blockers {
		if model.Allows(allow, b.Code) {
			plan.Allowed = append(plan.Allowed, b)
		} else {
			plan.Blockers = append(plan.Blockers, b)
		}
	}
	return Decision{Plan: plan, Stages: stages, Work: work, Allow: allow, IsEmpty: len(plan.Steps) == 0}
}

// planOf gives the zero plan for a node that the decision lacks.
func (d Decision) planOf(name string) model.NodePlan {
	for _, node := range d.Plan.Nodes {
		if node.Name == name {
			return node
		}
	}
	return model.NodePlan{}
}

// NewNodePlan has the node's name and role, and no pod yet.
func NewNodePlan(n inventory.Node) model.NodePlan {
	return model.NodePlan{
		Name: n.Name, Address: n.InternalIP(), ControlPlane: n.IsControlPlane(), Evict: []string{}, Stop: []string{},
	}
}

// ListPods adds them to a node's plan, from the lowest priority up.
func ListPods(plan *model.NodePlan, pods []*corev1.Pod, isEvicted func(*corev1.Pod) bool) {
	pods = slices.Clone(pods)
	slices.SortStableFunc(pods, func(a, b *corev1.Pod) int { return cmp.Compare(drain.Tier(a), drain.Tier(b)) })
	for _, pod := range pods {
		if isEvicted(pod) {
			plan.Evict = append(plan.Evict, drain.Name(pod))
		} else {
			plan.Stop = append(plan.Stop, drain.Name(pod))
		}
	}
}

// NewMachinePlan is for a machine that has been surveyed. local are the volumes whose data is on it.
func NewMachinePlan(m inventory.Machine, local []*corev1.PersistentVolume) *model.MachinePlan {
	return &model.MachinePlan{
		Dest:        m.Dest,
		Remove:      append([]model.Item{}, m.Survey.Items...),
		Keep:        rules.Kept(local, m.Shared, m.Survey),
		UntilReboot: slices.Clone(m.Survey.UntilReboot),
		Notes:       append([]string{}, m.Survey.Notes...),
	}
}

// Each is a stage in which each of the nodes runs the same steps, one node at a time.
func Each(nodes []inventory.Node, steps ...model.Step) step.Stage {
	var stage step.Stage
	for _, n := range nodes {
		stage.Tasks = append(stage.Tasks, step.Task{Node: n.Name, Steps: steps})
	}
	return stage
}

// TearDown is the workers, side by side, and then the control planes, one at a time.
func TearDown(nodes []inventory.Node, stepsOf func(inventory.Node) []model.Step) []step.Stage {
	workers, planes := step.Stage{Parallel: true}, step.Stage{}
	for _, n := range nodes {
		task := step.Task{Node: n.Name, Steps: stepsOf(n), Finishes: true}
		if n.IsControlPlane() {
			planes.Tasks = append(planes.Tasks, task)
		} else {
			workers.Tasks = append(workers.Tasks, task)
		}
	}
	return []step.Stage{workers, planes}
}
