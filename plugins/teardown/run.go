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

// job is what a command adds to its plan.
type job struct {
	// where completes "Tear down node1".
	where              string
	skipHost, hostOnly bool
	parallel           int
	preflight          time.Duration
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
	Outcomes []teardown.Outcome `json:"outcomes"`
}

func (p *plugin) checkCanConfirm() error {
	if p.yes || p.dryRun || p.Interactive() {
		return nil
	}
	return cli.Hint(cli.Usage(errors.New("there is no terminal to confirm on")), "see the plan with --dry-run, then add --yes")
}

// carryOut shows the plan, asks, and applies it.
func (p *plugin) carryOut(ctx context.Context, plan *teardown.Plan, j job) error {
	p.Err.Status("")
	if p.dryRun && p.output == cli.Text {
		printPlan(p.Out, plan, j, inFull)
	}
	if plan.Blocked() != nil {
		return errors.Join(p.printJSON(resultRefused, plan, nil), p.refuse(plan))
	}
	if p.dryRun {
		p.Err.Printf("Nothing blocks this. Nothing was changed.\n")
		return p.printJSON(resultPlanned, plan, nil)
	}
	if err := p.confirm(ctx, plan, j); err != nil {
		return errors.Join(p.printJSON(resultRefused, plan, nil), err)
	}

	started := time.Now()
	outcomes, err := plan.Apply(ctx, teardown.Pace{Parallel: j.parallel, Timeout: time.Duration(p.timeout), Report: newProgress(p.Err).report})
	p.Err.Status("")
	if p.output == cli.Text {
		p.printSummary(plan, outcomes, j, j.preflight+time.Since(started))
	}
	if err != nil {
		return errors.Join(p.printJSON(resultStopped, plan, outcomes), cli.WithStatus(cli.Hint(err, "%s", resumeHint(err)), statusStopped))
	}
	return p.printJSON(resultDone, plan, outcomes)
}

func (p *plugin) printJSON(r result, plan *teardown.Plan, outcomes []teardown.Outcome) error {
	if p.output != cli.JSON {
		return nil
	}
	return p.Out.JSON(document{console.SchemaVersion, r, plan, append([]teardown.Outcome{}, outcomes...)})
}

func (p *plugin) confirm(ctx context.Context, plan *teardown.Plan, j job) error {
	if p.yes || plan.IsEmpty() {
		return nil
	}
	printPlan(p.Err, plan, j, inBrief)
	agreed, err := p.Confirm(ctx, fmt.Sprintf("Tear down %s%s?", subject(plan), j.where))
	if err != nil {
		return fmt.Errorf("%w; nothing was changed", err)
	}
	if !agreed {
		p.Err.Printf("Nothing was changed.\n")
		return statusRefused
	}
	return nil
}

func resumeHint(err error) string {
	const resume = "run the same command again to finish"
	if hinted, ok := errors.AsType[*teardown.HintError](err); ok {
		return hinted.Hint + "; then " + resume
	}
	if stopped, ok := errors.AsType[*teardown.StoppedError](err); ok && stopped.Step == teardown.StepUnmount {
		if _, interrupted := errors.AsType[cli.Interrupt](err); !interrupted {
			return "no data was deleted; release the mount, or reboot the machine, then " + resume
		}
	}
	return resume
}

// subject names the plan's nodes, or counts them if they are many.
func subject(plan *teardown.Plan) string {
	const mostNamed = 4
	var names []string
	for _, node := range plan.Nodes {
		names = append(names, node.Name)
	}
	switch {
	case len(names) == 0:
		return "the nodes"
	case len(names) > mostNamed:
		return console.Count(len(names), "node")
	}
	return strings.Join(names, ", ")
}

// refuse gives a single blocker the form of any other error, and several a table.
func (p *plugin) refuse(plan *teardown.Plan) error {
	if len(plan.Blockers) == 1 {
		only := plan.Blockers[0]
		if strings.HasPrefix(only.Hint, "--") {
			only.Hint = "run again with " + only.Hint
		}
		return cli.Hint(fmt.Errorf("%w; nothing was changed", plan.Blocked()), "%s", only.Hint)
	}
	p.Err.Printf("%s %s cannot be torn down yet; nothing was changed\n", p.Err.Bad("error:"), subject(plan))
	p.Err.Table(indent, blockerRows(plan.Blockers))
	return statusRefused
}

// blockerRows puts each hint beside its blocker if they all fit, and else beneath it.
func blockerRows(blockers []teardown.Blocker) [][]string {
	const room = 100
	var beside, beneath [][]string
	longestMessage, longestHint := 0, 0
	for _, b := range blockers {
		longestMessage, longestHint = max(longestMessage, len(b.Message)), max(longestHint, len(b.Hint))
		beside = append(beside, []string{string(b.Code), b.Message, b.Hint})
		beneath = append(beneath, []string{string(b.Code), b.Message}, []string{"", "hint: " + b.Hint})
	}
	if longestMessage+longestHint > room {
		return beneath
	}
	return beside
}
