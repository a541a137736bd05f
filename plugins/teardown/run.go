package teardown

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/kubectl-belay/belay/pkg/teardown"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/console"
)

// scope is what a command acts on.
type scope int

const (
	scopeNodes scope = iota
	scopeHost
	scopeCluster
	scopeBackup
	scopeRestore
)

// job is what a command adds to its plan.
type job struct {
	scope scope
	// goal, context and then are for scopeNodes.
	goal          teardown.Goal
	context, then string
	way           way
	skipHost      bool
	parallel      int
	preflight     time.Duration
	// later gives the command for a machine that this run leaves as it is.
	later func(teardown.NodePlan) string
}

// result sums up a run for -o json.
type result string

const (
	resultPlanned result = "planned"
	resultRefused result = "refused"
	resultStopped result = "stopped"
	resultDone    result = "done"
)

type document struct {
	SchemaVersion int    `json:"schemaVersion"`
	Result        result `json:"result"`
	*teardown.Plan
	teardown.Summary
}

func (p *plugin) checkCanConfirm() error {
	if !p.asks() || p.dryRun || p.Interactive() {
		return nil
	}
	return cli.Hint(cli.Usage(errors.New("there is no terminal to confirm on")), "see the plan with --dry-run, then add --yes")
}

// carryOut shows the plan, asks, and applies it.
func (p *plugin) carryOut(ctx context.Context, plan *teardown.Plan, j job) error {
	p.Err.Status("")
	j.way.completePlan(plan)
	if p.id != "" && plan.ID != "" && string(p.id) != plan.ID {
		return cli.Hint(cli.Usage(fmt.Errorf("%s is not the ID of %s; nothing was changed", p.id, subject(plan))), "--dry-run shows the plan and the ID")
	}
	if p.dryRun && p.output == cli.Text {
		printPlan(p.Out, plan, j, p.detail())
	}
	if plan.Blocked() != nil {
		return p.refuse(plan, j)
	}
	if p.dryRun {
		p.Err.Printf("Nothing blocks this. Nothing was changed.\n")
		if plan.NeedsID != "" && !plan.IsEmpty() {
			p.Err.Printf("To go ahead, put %s in place of --dry-run.\n", p.Err.Strong("--confirm "+plan.ID))
		}
		return p.printJSON(resultPlanned, plan, teardown.Summary{})
	}
	if plan.NeedsID != "" && p.id == "" {
		return cli.Hint(cli.Usage(fmt.Errorf("%s; nothing was changed", plan.NeedsID)), "see the plan and its ID with --dry-run, then add --confirm ID")
	}
	if err := p.confirm(ctx, plan, j); err != nil {
		return errors.Join(p.printJSON(resultRefused, plan, teardown.Summary{}), err)
	}
	return p.apply(ctx, plan, j)
}

func (p *plugin) apply(ctx context.Context, plan *teardown.Plan, j job) error {
	started := time.Now()
	p.Err.Status("Checking that the plan still holds")
	shown := newProgress(p.Err)
	shown.retiresNothing = plan.Cluster != nil && len(plan.Cluster.Retire) == 0
	summary, err := plan.Apply(ctx, teardown.Pace{
		Parallel: j.parallel, Timeout: time.Duration(p.timeout), Report: shown.report, Unreviewed: !p.asks(),
	})
	p.Err.Status("")
	if late, isBlocked := errors.AsType[*teardown.BlockedError](err); isBlocked {
		plan.Blockers = late.Blockers
		j.way.completePlan(plan)
		return p.refuse(plan, j)
	}
	if stopped, isStopped := errors.AsType[*teardown.StoppedError](err); isStopped && stopped.Step == teardown.StepPreflight {
		err = fmt.Errorf("the plan could not be checked again: %w; nothing was changed", stopped.Err)
		return errors.Join(p.printJSON(resultRefused, plan, teardown.Summary{}), err)
	}
	if p.output == cli.Text {
		p.printSummary(plan, summary, j, j.preflight+time.Since(started), err != nil)
	}
	if err != nil {
		err = cli.WithStatus(cli.Hint(err, "%s", resumeHint(err, j)), statusStopped)
		return errors.Join(p.printJSON(resultStopped, plan, summary), err)
	}
	return p.printJSON(resultDone, plan, summary)
}

// asks says that no flag stands for a yes.
func (p *plugin) asks() bool { return !p.yes && p.id == "" }

func (p *plugin) printJSON(r result, plan *teardown.Plan, summary teardown.Summary) error {
	if p.output != cli.JSON {
		return nil
	}
	summary.Outcomes = append([]teardown.Outcome{}, summary.Outcomes...)
	return p.Out.JSON(document{console.SchemaVersion, r, plan, summary})
}

func (p *plugin) confirm(ctx context.Context, plan *teardown.Plan, j job) error {
	if !p.asks() || plan.IsEmpty() {
		printWarnings(p.Err, plan)
		return nil
	}
	printPlan(p.Err, plan, j, p.detail())
	agreed, err := p.Confirm(ctx, question(plan, j))
	if err != nil {
		return fmt.Errorf("%w; nothing was changed", err)
	}
	if !agreed {
		p.Err.Printf("Nothing was changed.\n")
		return statusRefused
	}
	return nil
}

func question(plan *teardown.Plan, j job) string {
	switch {
	case j.scope == scopeRestore:
		return "Restore it to " + subject(plan) + "?"
	case j.scope != scopeNodes:
		return "Tear down " + subject(plan) + "?"
	case j.goal == teardown.GoalDrain:
		return fmt.Sprintf("Drain %s in context %q?", subject(plan), j.context)
	case j.goal == teardown.GoalReboot:
		return fmt.Sprintf("Drain and reboot %s in context %q?", subject(plan), j.context)
	}
	return fmt.Sprintf("Tear down %s from context %q?", subject(plan), j.context)
}

func (p *plugin) detail() detail {
	if p.verbose {
		return inFull
	}
	return inBrief
}

// subject names the plan's nodes, or counts them if they are many.
func subject(plan *teardown.Plan) string {
	const mostNamed = 4
	var names []string
	for _, node := range plan.Nodes {
		names = append(names, node.Name)
	}
	switch {
	case plan.Cluster != nil:
		return strings.TrimSpace("cluster " + plan.ID)
	case len(names) == 0:
		return "the nodes"
	case len(names) > mostNamed:
		return console.Count(len(names), "node")
	}
	return strings.Join(names, ", ")
}
