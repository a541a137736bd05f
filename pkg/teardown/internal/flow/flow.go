// Package flow is what every command does once it has a plan: look again, claim the machines, and run the steps.
// Each command is a package below it.
package flow

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/rules"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/step"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/wipe"
)

// Flow is one command's Snapshot, with the connections that it was read through.
type Flow interface {
	// Decide is a pure function of the Snapshot.
	Decide() Decision
	// LookAgain repeats the preflight, through the same logins.
	LookAgain(ctx context.Context) (Flow, error)
	// Run runs the decision's stages. The machines have been claimed, and the runner lacks only its Act.
	Run(ctx context.Context, decision Decision, runner step.Runner) error
}

// Result is what came of Apply.
type Result struct {
	// Plan is the one that ran or, if none did, the one that was shown.
	Plan model.Plan
	// Summary has an outcome for each of that plan's nodes, unless the run was refused.
	Summary model.Summary
}

// Apply carries out the plan that a flow has shown, provided that it still holds. Its error is a
// *model.BlockedError or a *model.StoppedError.
func Apply(ctx context.Context, shown Flow, logins *wipe.Logins, pace model.Pace) (Result, error) {
	before := shown.Decide()
	if len(before.Plan.Blockers) > 0 {
		return Result{Plan: before.Plan}, &model.BlockedError{Blockers: before.Plan.Blockers}
	}
	current := shown
	var err error
	if !before.IsEmpty {
		current, err = shown.LookAgain(ctx)
	}
	if err != nil {
		return Result{before.Plan, newSummary(before)}, &model.StoppedError{Step: model.StepPreflight, Err: err}
	}
	now := current.Decide()
	blockers := now.Plan.Blockers
	if len(blockers) == 0 {
		blockers = changes(before, now, pace.Unreviewed)
	}
	if len(blockers) == 0 {
		blockers = Claim(ctx, now, logins)
	}
	if len(blockers) > 0 {
		return Result{Plan: before.Plan}, &model.BlockedError{Blockers: blockers}
	}
	if pace.Report == nil {
		pace.Report = func(model.Event) {}
	}
	summary := newSummary(now)
	err = current.Run(ctx, now, step.Runner{Pace: pace, Summary: &summary})
	return Result{now.Plan, summary}, err
}

// Claim takes every machine before the first step, so that none is found wanting half way.
func Claim(ctx context.Context, d Decision, logins *wipe.Logins) []model.Blocker {
	blockers := make([][]model.Blocker, len(d.Work))
	var group errgroup.Group
	group.SetLimit(wipe.MaxLogins)
	for i, n := range d.Work {
		if !n.Machine.Visited {
			continue
		}
		group.Go(func() error {
			mayUseMemory := model.Allows(d.Allow, model.DiskFull)
			err := logins.Of(n.Machine).Claim(context.WithoutCancel(ctx), n.Machine.Stamps, mayUseMemory)
			if err != nil {
				blockers[i] = rules.Unclaimable(n, err)
			}
			return nil
		})
	}
	_ = group.Wait()
	return slices.Concat(blockers...)
}

func newSummary(d Decision) model.Summary {
	summary := model.Summary{Outcomes: make([]model.Outcome, len(d.Plan.Nodes))}
	for i, node := range d.Plan.Nodes {
		outcome := model.Outcome{Node: node.Name, State: model.StateAbsent, Kept: []model.Kept{}, Notes: []string{}}
		switch {
		case slices.Contains(inventory.Names(d.Work), node.Name):
			outcome.State = model.StateUntouched
		case !node.Done.IsZero():
			outcome.State = model.StateDone
		case node.Skipped != "":
			outcome.State = model.StateSkipped
		case node.Machine != nil:
			outcome.UntilReboot = node.Machine.UntilReboot
		}
		summary.Outcomes[i] = outcome
	}
	return summary
}

// NewJobs gives one for each node that the decision has work for.
func NewJobs(d Decision, logins *wipe.Logins, summary *model.Summary) map[string]*wipe.Job {
	jobs := map[string]*wipe.Job{}
	for _, n := range d.Work {
		jobs[n.Name] = &wipe.Job{Node: n, Login: logins.Of(n.Machine), Outcome: step.OutcomeOf(summary, n.Name)}
	}
	return jobs
}
