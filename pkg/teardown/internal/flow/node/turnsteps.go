package node

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/await"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/flow"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/journal"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/keepup"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/rules"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/step"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/wipe"
)

// rotation is a run that takes turns. Its steps never overlap.
type rotation struct {
	*Flow
	decision flow.Decision
	runner   step.Runner
	tally    *keepup.Tally
	// turns are as they have been recorded, by node.
	turns map[string]*journal.Turn
	// latest is the preflight of the node whose turn it is, and current its drain or teardown.
	// Until the first check, they are the whole run's preflight, and nil.
	latest     *Flow
	current    *run
	turnLogins *wipe.Logins
}

func (f *Flow) runTurns(ctx context.Context, decision flow.Decision, runner step.Runner) error {
	r := &rotation{Flow: f, decision: decision, runner: runner, tally: keepup.NewTally(), latest: f}
	r.turns = map[string]*journal.Turn{}
	for _, turn := range f.Turns.Away {
		r.turns[turn.Node] = &turn
	}
	r.turnLogins = f.logins.Fresh()
	defer func() { r.turnLogins.Close() }()
	runner.Act = r.act
	err := runner.Run(ctx, decision.Stages)
	r.latest.summarise(ctx, r.tally, runner.Summary)
	if err != nil {
		return err
	}
	isControlPlane := func(n model.NodePlan) bool { return n.ControlPlane }
	if f.Goal.Removes() && slices.ContainsFunc(decision.Plan.Nodes, isControlPlane) {
		journal.RemoveFallback(f.Cluster.UID)
	}
	for _, node := range decision.Plan.Nodes {
		if err := journal.RemoveTurn(f.Cluster.UID, node.Name); err != nil {
			note := fmt.Sprintf("A run in the next 7 days would take %s as done: %v.", node.Name, err)
			runner.Summary.Notes = append(runner.Summary.Notes, note)
		}
	}
	return nil
}

func (r *rotation) act(ctx context.Context, node string, current model.Step) error {
	turn, outcome := r.turns[node], step.OutcomeOf(r.runner.Summary, node)
	report := func(what string, routine bool) {
		r.runner.Pace.Report(model.Event{Node: node, Step: current, WaitingFor: what, Routine: routine})
	}
	switch current {
	case model.StepCheck:
		return r.check(ctx, node)
	case model.StepReboot:
		if r.Goal == model.GoalReplace {
			return r.current.act(ctx, node, current)
		}
		return r.reboot(ctx, turn, report)
	case model.StepThen:
		return r.runCommand(ctx, turn, outcome, report)
	case model.StepAwaitNode:
		return r.awaitNode(ctx, turn, outcome, report)
	case model.StepUncordon:
		return r.uncordon(ctx, turn, outcome)
	case model.StepAwaitWorkloads:
		return r.awaitWorkloads(ctx, turn, report)
	default:
		return r.current.act(ctx, node, current)
	}
}

func (r *rotation) record(turn *journal.Turn, stage journal.Stage) error {
	turn.Stage = stage
	turn.Choice = choiceOf(r.request)
	if err := journal.WriteTurn(r.Cluster.UID, *turn); err != nil {
		return fmt.Errorf("this workstation cannot record how far the run has got: %w", err)
	}
	return nil
}

// reboot records first. A rerun asks the machine whether the reboot has happened.
func (r *rotation) reboot(ctx context.Context, turn *journal.Turn, report await.Report) error {
	if err := r.latest.checkQuorumHolds(ctx, turn.Node); err != nil {
		return err
	}
	if err := r.record(turn, journal.StageAway); err != nil {
		return err
	}
	notice := await.NewNotice(report)
	defer notice.Close()
	notice.Set("the machine to come back", false)
	job := r.current.jobs[turn.Node]
	job.Outcome.CanUncordon = false // it may be down
	err := job.Login.Reboot(ctx)
	job.Outcome.Rebooted = err == nil
	return err
}

// checkQuorumHolds asks etcd again, since the drain has taken a while.
func (f *Flow) checkQuorumHolds(ctx context.Context, node string) error {
	members := f.ControlPlanes.Members[node]
	if len(members) == 0 {
		return nil
	}
	cluster, err := f.etcdctl.Read(ctx)
	if err != nil {
		return model.Late(rules.EtcdUnasked(node, err)[0])
	}
	if blockers := rules.QuorumWhileDown(cluster, node, members); len(blockers) > 0 {
		return model.Late(blockers[0])
	}
	return nil
}

func (r *rotation) uncordon(ctx context.Context, turn *journal.Turn, outcome *model.Outcome) error {
	err := r.latest.api.Uncordon(ctx, turn.Node, turn.NodeUID)
	outcome.CanUncordon = err != nil
	return err
}

func (r *rotation) awaitWorkloads(ctx context.Context, turn *journal.Turn, report await.Report) error {
	outcome := step.OutcomeOf(r.runner.Summary, turn.Node)
	room := keepup.NoRoom
	if r.Goal == model.GoalReboot && !turn.Cordoned || outcome.Replacement == turn.Node {
		room = keepup.SameNode
	} else if outcome.Replacement != "" {
		room = keepup.AnotherNode
	}
	err := await.Until(ctx, report, func(ctx context.Context) (string, error) {
		if r.Policy.IgnoreReplacements {
			return "", nil
		}
		return throughSilence(keepup.Unrecovered(ctx, r.latest.api.Client, turn.Workloads, turn.Containers, room))
	})
	if errors.Is(ctx.Err(), context.DeadlineExceeded) && err != nil {
		return &model.HintError{Err: err, Hint: keepup.SlowReplacement}
	}
	if err != nil {
		return err
	}
	return r.record(turn, journal.StageDone)
}
