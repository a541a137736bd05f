// Package step runs a plan's steps: their order, how many run at once, their deadlines and their events.
package step

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
)

// Task is steps that run in order, within one timeout. One of the cluster's has no Node.
type Task struct {
	Node  string
	Steps []model.Step
	// Finishes says that the node is done after them.
	Finishes bool
}

// Stage is tasks that all end before the next stage starts.
type Stage struct {
	Tasks []Task
	// Parallel lets as many run at once as the pace allows. Otherwise they run one at a time.
	Parallel bool
}

// OfCluster is a stage of one step, which is no node's.
func OfCluster(step model.Step) Stage {
	return Stage{Tasks: []Task{{Steps: []model.Step{step}}}}
}

// List gives every step, in the order in which they start if one task runs at a time.
func List(stages []Stage) []model.PlannedStep {
	listed := []model.PlannedStep{}
	for _, stage := range stages {
		for _, task := range stage.Tasks {
			for _, step := range task.Steps {
				listed = append(listed, model.PlannedStep{Step: step, Node: task.Node})
			}
		}
	}
	return listed
}

// Runner runs stages. The start of a step is a safe point: none starts once the context has ended.
type Runner struct {
	// Pace must have a Report.
	Pace model.Pace
	// Summary has an outcome for each node that a task names.
	Summary *model.Summary
	// Act does one step. It is called concurrently, but never for the same node.
	Act func(ctx context.Context, node string, step model.Step) error
}

// Run gives the first failure, as a *model.StoppedError. It then starts no further task, and lets
// those that have started finish.
func (r Runner) Run(ctx context.Context, stages []Stage) error {
	for _, stage := range stages {
		if err := r.runStage(ctx, stage); err != nil {
			return err
		}
	}
	return nil
}

func (r Runner) runStage(ctx context.Context, stage Stage) error {
	var group errgroup.Group
	var failed atomic.Bool
	group.SetLimit(1)
	if stage.Parallel {
		group.SetLimit(max(r.Pace.Parallel, 1))
	}
	for _, task := range stage.Tasks {
		group.Go(func() error {
			if failed.Load() {
				return nil
			}
			err := r.runTask(ctx, task)
			if err != nil {
				failed.Store(true)
			}
			return err
		})
	}
	return group.Wait()
}

func (r Runner) runTask(ctx context.Context, task Task) error {
	timeout := cmp.Or(r.Pace.Timeout, model.DefaultTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("%w after %s", model.ErrTimedOut, timeout))
	defer cancel()
	for _, step := range task.Steps {
		if err := r.runStep(ctx, task.Node, step); err != nil {
			r.markStopped(task.Node, step, err)
			return &model.StoppedError{Node: task.Node, Step: step, Err: err}
		}
		if task.Node == "" {
			r.Pace.Report(model.Event{Step: step, Ended: model.StateDone})
		}
	}
	if task.Finishes {
		OutcomeOf(r.Summary, task.Node).State = model.StateDone
		r.Pace.Report(model.Event{Node: task.Node, Ended: model.StateDone})
	}
	return nil
}

func (r Runner) runStep(ctx context.Context, node string, step model.Step) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	r.Pace.Report(model.Event{Node: node, Step: step})
	return r.Act(ctx, node, step)
}

func (r Runner) markStopped(node string, step model.Step, err error) {
	if node == "" {
		return
	}
	outcome := OutcomeOf(r.Summary, node)
	outcome.State = model.StateStopped
	outcome.Step = step
	outcome.Error = err.Error()
	r.Pace.Report(model.Event{Node: node, Step: step, Ended: model.StateStopped})
}

// OutcomeOf gives the outcome of a node that the summary has. It reads only the names of the others.
func OutcomeOf(summary *model.Summary, node string) *model.Outcome {
	for i := range summary.Outcomes {
		if summary.Outcomes[i].Node == node {
			return &summary.Outcomes[i]
		}
	}
	panic("the plan has no node " + node)
}
