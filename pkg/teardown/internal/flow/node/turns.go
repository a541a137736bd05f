package node

import (
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/flow"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/journal"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/kube"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/rules"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/step"
)

// In a run that takes turns, each node is back before the next goes. So each is judged alone.

// Turns is what such a run adds to a Snapshot.
type Turns struct {
	// Recorded are those of an unfinished run, by node.
	Recorded map[string]journal.Turn
	// Done and Away are the chosen nodes whose turn has ended, or has got past the drain. Neither is among the Nodes.
	Done, Away []journal.Turn
	// ControlPlanes has each chosen one's view of the others.
	ControlPlanes map[string]ControlPlanes
	// HasCommand says that the user has given one to replace a machine.
	HasCommand bool
}

// choiceOf is the same for a command and its rerun.
func choiceOf(request model.Request) string {
	words := slices.Compact(slices.Sorted(slices.Values(request.Names)))
	if request.Selector != nil {
		words = append(words, "-l", request.Selector.String())
	}
	return strings.Join(words, " ")
}

// recordedTurns leaves out the reboots that a run for other nodes has finished: this command asks for new ones.
func recordedTurns(cluster string, request model.Request) map[string]journal.Turn {
	turns := journal.ReadTurns(cluster, request.Goal)
	maps.DeleteFunc(turns, func(_ string, turn journal.Turn) bool {
		return turn.Goal == model.GoalReboot && turn.Stage == journal.StageDone && turn.Choice != choiceOf(request)
	})
	return turns
}

// chooseAmongTurns mends a selector's choice: a node that is being replaced is still chosen, and no replacement is.
func (t Turns) chooseAmongTurns(names []string, byName map[string]*corev1.Node, selector labels.Selector) []string {
	for _, name := range slices.Sorted(maps.Keys(t.Recorded)) {
		turn := t.Recorded[name]
		if turn.Goal != model.GoalReplace || !selector.Matches(labels.Set(turn.Labels)) {
			continue
		}
		names = slices.DeleteFunc(names, func(other string) bool {
			_, hasTurn := t.Recorded[other]
			return !hasTurn && !slices.Contains(turn.Known, string(byName[other].UID))
		})
		names = append(names, name)
	}
	return names
}

// setAside says whether an earlier run has left no drain to do for the node, and notes its turn if so.
func (s *Snapshot) setAside(n inventory.Node) bool {
	t := &s.Turns
	turn, isRecorded := t.Recorded[n.Name]
	isSame := n.HasObject() && string(n.Object.UID) == turn.NodeUID
	switch {
	case !isRecorded, turn.Goal == model.GoalReplace && isSame, turn.Goal == model.GoalReboot && !isSame:
		return false
	case turn.Stage == journal.StageDone:
		t.Done = append(t.Done, turn)
	case s.wasDeletedMidTurn(n):
		return false
	case turn.Goal == model.GoalReplace:
		t.Away = append(t.Away, turn)
	case turn.Stage == journal.StageAway && !missedItsReboot(n, turn):
		turn.Cordoned = turn.Cordoned || kube.IsCordonedByAnother(n.Object)
		t.Away = append(t.Away, turn)
	default:
		return false
	}
	return true
}

// wasDeletedMidTurn says that somebody else has deleted the Node, so that its machine may never have been cleaned.
func (s Snapshot) wasDeletedMidTurn(n inventory.Node) bool {
	turn := s.Turns.Recorded[n.Name]
	return !n.HasObject() && turn.Stage == journal.StageBegun && s.Records[n.Name].NodeUID != turn.NodeUID
}

// missedItsReboot is taken to be so until the machine has been asked. After that, only its own word counts.
func missedItsReboot(n inventory.Node, turn journal.Turn) bool {
	m := n.Machine
	return n.Object.Status.NodeInfo.BootID == turn.BootID && (!m.Visited || m.BootID == turn.BootID)
}

// readTurns follows the reading of the machines.
func (f *Flow) readTurns(ctx context.Context) error {
	f.Nodes = slices.DeleteFunc(f.Nodes, func(n inventory.Node) bool {
		isAside := f.setAside(n)
		if isAside {
			f.Remaining = append(f.Remaining, n.Object)
		}
		return isAside
	})
	f.Turns.ControlPlanes = map[string]ControlPlanes{}
	api := f.api
	for _, n := range inventory.ControlPlanes(f.Nodes) {
		one := *f
		one.Snapshot = f.alone(n)
		one.api = api
		if err := one.readControlPlanes(ctx); err != nil {
			return err
		}
		f.Denied = one.Denied
		f.Turns.ControlPlanes[n.Name] = one.ControlPlanes
		if len(f.Nodes) == 1 {
			f.api, f.etcdctl = one.api, one.etcdctl
		}
	}
	return nil
}

// alone is the Snapshot for one node, with the other chosen ones among those that stay.
func (s Snapshot) alone(n inventory.Node) Snapshot {
	s.Remaining = slices.Clone(s.Remaining)
	for _, other := range s.present() {
		if other.Name != n.Name {
			s.Remaining = append(s.Remaining, other.Object)
		}
	}
	s.Nodes = []inventory.Node{n}
	s.ControlPlanes = s.Turns.ControlPlanes[n.Name]
	return s
}

// hasBegun says that an earlier run has got as far as this node.
func (t Turns) hasBegun(n inventory.Node) bool {
	return n.HasObject() && t.Recorded[n.Name].NodeUID == string(n.Object.UID)
}

// turnOrder has first the node that an earlier run has begun, and the workers before the control planes.
func (s Snapshot) turnOrder() []inventory.Node {
	var begun, others []inventory.Node
	for _, n := range slices.Concat(inventory.Workers(s.Nodes), inventory.ControlPlanes(s.Nodes)) {
		if s.Turns.hasBegun(n) {
			begun = append(begun, n)
		} else {
			others = append(others, n)
		}
	}
	return append(begun, others...)
}

// mayClear is true of the blockers that a node which is out can cause for the others. Each is judged again at its turn.
func mayClear(b model.Blocker) bool {
	codes := []model.Code{model.NoCapacity, model.LastReplica, model.EtcdQuorum, model.LastControlPlane}
	return slices.Contains(codes, b.Code)
}

func (s Snapshot) decideTurns() flow.Decision {
	var work []inventory.Node
	var tasks []step.Task
	var plans []model.NodePlan
	warnings := []model.Warning{}
	blockers := s.runBlockers()
	for _, turn := range s.Turns.Done {
		plan := planOfTurn(turn)
		plan.Done = turn.Time
		plans = append(plans, plan)
	}
	for _, turn := range s.Turns.Away {
		work = append(work, inventory.Node{Name: turn.Node})
		tasks = append(tasks, s.returnTasks(turn.Node, turn.Stage, turn.Cordoned)...)
		plan := planOfTurn(turn)
		plan.Away = true
		plans = append(plans, plan)
	}
	oneIsOut := len(s.Turns.Away) > 0
	for _, n := range s.turnOrder() {
		one := s.alone(n)
		costs := one.eviction().Costs()
		plans = append(plans, one.planNode(n, costs))
		own := one.nodesBlockers(costs)
		if oneIsOut {
			own = slices.DeleteFunc(own, mayClear)
		}
		blockers = append(blockers, own...)
		warnings = slices.Concat(warnings, costs.Warnings, rules.Managed(n, s.Goal))
		oneIsOut = oneIsOut || s.Turns.hasBegun(n)
		if n.HasObject() {
			steps := append([]model.Step{model.StepCheck, model.StepCordon}, one.stepsOf(n)...)
			work = append(work, n)
			tasks = append(tasks, step.Task{Node: n.Name, Steps: steps})
			tasks = append(tasks, s.returnTasks(n.Name, journal.StageBegun, s.wasCordoned(n))...)
		}
	}
	allow := s.Policy.Allow
	if s.Goal == model.GoalReboot {
		allow = append(slices.Clone(allow), model.DiskFull) // so that the claim writes nothing to the disk
	}
	decision := flow.NewDecision(work, []step.Stage{{Tasks: tasks}}, blockers, allow)
	decision.Plan.Nodes = append(decision.Plan.Nodes, plans...)
	decision.Plan.Warnings = warnings
	return decision
}

func planOfTurn(turn journal.Turn) model.NodePlan {
	plan := flow.NewNodePlan(inventory.Node{Name: turn.Node, KnownControlPlane: turn.ControlPlane})
	plan.Address = turn.Address
	return plan
}

// wasCordoned says that the node's cordon is not of this run's making, or of an unfinished one's.
func (s Snapshot) wasCordoned(n inventory.Node) bool {
	isOwn := s.Turns.hasBegun(n) && !s.Turns.Recorded[n.Name].Cordoned && !kube.IsCordonedByAnother(n.Object)
	return n.Object.Spec.Unschedulable && !isOwn
}

// returnTasks follow the drain or the teardown. Each has a timeout of its own.
func (s Snapshot) returnTasks(node string, stage journal.Stage, wasCordoned bool) []step.Task {
	var tasks []step.Task
	var back []model.Step
	switch {
	case stage != journal.StageBegun:
	case s.Goal == model.GoalReboot:
		back = append(back, model.StepReboot)
	case s.Turns.HasCommand:
		tasks = append(tasks, step.Task{Node: node, Steps: []model.Step{model.StepThen}})
	}
	back = append(back, model.StepAwaitNode)
	if s.Goal == model.GoalReboot && !wasCordoned {
		back = append(back, model.StepUncordon)
	}
	return append(tasks,
		step.Task{Node: node, Steps: back},
		step.Task{Node: node, Steps: []model.Step{model.StepAwaitWorkloads}, Finishes: true})
}
