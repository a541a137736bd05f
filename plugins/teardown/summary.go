package teardown

import (
	"cmp"
	"slices"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubectl-belay/belay/pkg/teardown"
	"github.com/kubectl-belay/belay/plugins/internal/console"
)

func (p *plugin) printSummary(plan *teardown.Plan, outcomes []teardown.Outcome, j job, took time.Duration) {
	out := p.Out
	for i, outcome := range outcomes {
		node, name := plan.Nodes[i], out.Strong(outcome.Node)
		switch outcome.State {
		case teardown.StateDone:
			p.printDone(node, outcome, j)
		case teardown.StateAbsent:
			out.Printf("%s %s %s.\n", out.Good("✓"), name, absence(node, j))
		case teardown.StateStopped:
			out.Printf("%s %s stopped at %s.\n", out.Bad("✗"), name, outcome.Step)
		case teardown.StateCordoned:
			out.Printf("%s %s is cordoned, and was not started.\n", out.Warn("!"), name)
		case teardown.StateUntouched:
			out.Printf("%s %s was not changed.\n", out.Warn("!"), name)
		}
		if outcome.CanUncordon {
			out.Printf(indent+"To keep it instead: kubectl uncordon %s\n", shellescape.Quote(outcome.Node))
		}
	}
	if len(outcomes) == 0 {
		out.Printf("%s No Node matches.\n", out.Good("✓"))
	}
	if slices.ContainsFunc(outcomes, func(o teardown.Outcome) bool { return o.State == teardown.StateDone }) {
		out.Printf("It took %s.\n", took.Round(100*time.Millisecond))
	}
}

func absence(node teardown.NodePlan, j job) string {
	switch {
	case j.hostOnly:
		return "has nothing of Kubernetes left"
	case node.TornDown.IsZero():
		return "is not in the cluster"
	}
	return "was torn down on " + node.TornDown.Local().Format(time.DateTime)
}

func (p *plugin) printDone(node teardown.NodePlan, outcome teardown.Outcome, j job) {
	out, name := p.Out, p.Out.Strong(outcome.Node)
	var rows [][]string
	if !j.hostOnly {
		rows = append(rows, []string{"evicted", console.Count(outcome.Evicted, "pod")})
	}
	if j.skipHost {
		out.Printf("%s %s is out of the cluster. Its machine was left as it is.\n", out.Good("✓"), name)
		outcome.Notes = append(outcome.Notes, "Its kubelet registers the Node again when it next starts. To clean the machine: kubectl teardown host "+
			shellescape.Quote(cmp.Or(node.Address, node.Name)))
	} else {
		out.Printf("%s %s is torn down and verified. Its machine can join again.\n", out.Good("✓"), name)
		rows = append(rows, []string{"removed", countItems(node.Machine.Remove)})
	}
	label := "kept"
	for _, line := range keptLines(outcome.Kept) {
		rows, label = append(rows, []string{label, line}), ""
	}
	out.Table(indent, rows)
	printNotes(out, outcome.Notes)
}
