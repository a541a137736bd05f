package node

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/flow"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/journal"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/rules"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/step"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/workload"
)

// check repeats the preflight for one node, since the turns before it have changed the cluster, and may have
// taken hours. It logs in afresh, and claims the machine again.
func (r *rotation) check(ctx context.Context, name string) error {
	request := r.request
	request.Names = []string{name}
	request.Selector = nil
	r.turnLogins.Close()
	logins := r.logins.Fresh()
	r.turnLogins = logins
	now, err := inspect(ctx, request, logins)
	if err != nil {
		return err
	}
	decision := now.Decide()
	blockers := decision.Plan.Blockers
	if len(blockers) == 0 {
		blockers = r.otherNode(name, now)
	}
	if len(blockers) == 0 && !r.runner.Pace.Unreviewed {
		blockers = r.newLosses(decision.Plan.Allowed)
	}
	if len(blockers) == 0 {
		blockers = flow.Claim(ctx, decision, logins)
	}
	if len(blockers) > 0 {
		return model.Late(blockers[0])
	}
	if err := r.checkOutages(name, decision.Plan.Warnings); err != nil {
		return err
	}
	n := now.Nodes[0]
	now.Snapshot = now.alone(n)
	r.latest = now
	r.current = now.newRun(decision, r.runner, r.tally)
	r.turns[name] = now.newTurn(n)
	if r.Goal == model.GoalReplace && now.losesOwnServer() {
		if err := now.recordFallback(inventory.Names(r.decision.Work)); err != nil {
			return err
		}
	}
	return r.record(r.turns[name], journal.StageBegun)
}

// checkOutages looks for one that the plan did not warn of. An operator who has asked for surges has accepted none.
func (r *rotation) checkOutages(node string, warnings []model.Warning) error {
	for _, warning := range warnings {
		isSame := func(shown model.Warning) bool { return shown.Code == warning.Code && shown.Object == warning.Object }
		if warning.Code != model.WarnOutage || slices.ContainsFunc(r.decision.Plan.Warnings, isSame) {
			continue
		}
		if r.Policy.Surge {
			err := fmt.Errorf("unlike in the plan, %s (%s)", warning.Message, warning.Hint)
			return &model.HintError{Err: err, Hint: "see with --dry-run whether that still holds, since a rerun accepts it"}
		}
		outcome := step.OutcomeOf(r.runner.Summary, node)
		outcome.Notes = append(outcome.Notes, "By its turn, it had the only Ready pod of "+warning.Object+".")
	}
	return nil
}

// otherNode refuses a node that is not the one of the plan, or that has come to need other steps.
func (r *rotation) otherNode(name string, now *Flow) []model.Blocker {
	was := r.decision.Work[slices.Index(inventory.Names(r.decision.Work), name)]
	present := now.present()
	switch {
	case now.Cluster.UID != r.Cluster.UID, len(present) == 0, present[0].Object.UID != was.Object.UID:
		return rules.Changed(name, name, name+" has gone, or is another Node of the same name")
	case !r.stillChooses(present[0]):
		return rules.Changed(name, name, "the selector no longer matches "+name)
	case !slices.Equal(now.alone(present[0]).stepsOf(present[0]), r.alone(was).stepsOf(was)):
		return rules.Changed(name, name, name+" now needs other steps")
	}
	return nil
}

// stillChooses lets an operator spare a node, by taking its label off before its turn.
func (r *rotation) stillChooses(n inventory.Node) bool {
	if r.request.Selector == nil || slices.Contains(r.request.Names, n.Name) || r.Turns.hasBegun(n) {
		return true
	}
	return r.request.Selector.Matches(labels.Set(n.Object.Labels))
}

// newLosses refuses what --allow would accept, but the plan did not show. Each turn changes which pods lack room.
func (r *rotation) newLosses(allowed []model.Blocker) []model.Blocker {
	for _, loss := range allowed {
		isSame := func(shown model.Blocker) bool { return shown.Code == loss.Code && shown.Object == loss.Object }
		if loss.Code != model.NoCapacity && !slices.ContainsFunc(r.decision.Plan.Allowed, isSame) {
			return rules.Changed(loss.Node, loss.Object, "it would now also accept "+string(loss.Code)+": "+loss.Message)
		}
	}
	return nil
}

func (s Snapshot) newTurn(n inventory.Node) *journal.Turn {
	turn := &journal.Turn{
		Goal: s.Goal, Node: n.Name, NodeUID: string(n.Object.UID), Address: n.InternalIP(),
		ControlPlane: n.IsControlPlane(), Cordoned: s.wasCordoned(n), Workloads: s.strengths(n),
	}
	// An earlier run has moved some of its pods already.
	if s.Turns.hasBegun(n) {
		earlier := s.Turns.Recorded[n.Name].Workloads
		turn.Workloads = append(slices.DeleteFunc(turn.Workloads, func(w workload.Strength) bool {
			return slices.ContainsFunc(earlier, func(e workload.Strength) bool { return e.Ref == w.Ref })
		}), earlier...)
	}
	if s.Goal == model.GoalReboot {
		turn.BootID = n.Machine.BootID
		for _, pod := range rules.ReadyDaemons(n.Pods) {
			for _, container := range pod.Status.ContainerStatuses {
				turn.Containers = append(turn.Containers, container.ContainerID)
			}
		}
		return turn
	}
	turn.Labels = n.Object.Labels
	turn.Taints = n.Object.Spec.Taints
	turn.Known = []string{turn.NodeUID}
	for _, node := range s.Remaining {
		turn.Known = append(turn.Known, string(node.UID))
	}
	return turn
}
