package teardown

import (
	"slices"
	"time"

	"github.com/kubectl-belay/belay/pkg/teardown"
	"github.com/kubectl-belay/belay/plugins/internal/console"
)

func (p *plugin) printSummary(plan *teardown.Plan, summary teardown.Summary, j job, took time.Duration, stopped bool) {
	out := p.Out
	switch j.scope {
	case scopeBackup:
		printBackupSummary(out, plan, summary, took)
		return
	case scopeRestore:
		printRestoreSummary(out, plan, summary, took)
		return
	default:
	}
	for i, outcome := range summary.Outcomes {
		node, name := plan.Nodes[i], out.Strong(outcome.Node)
		switch outcome.State {
		case teardown.StateDone:
			if j.goal.Removes() && !node.Away && node.Done.IsZero() {
				p.printDone(node, outcome, plan, j)
			} else {
				printMaintained(out, node, outcome, plan, j)
			}
		case teardown.StateAbsent:
			printAbsent(out, node, outcome, j)
		case teardown.StateStopped:
			out.Printf("%s %s %s.\n", out.Bad("✗"), name, howFar(outcome.Step, j.goal))
			printNotes(out, outcome.Notes)
		case teardown.StateCordoned:
			out.Printf("%s %s is cordoned, and nothing else was done to it.\n", out.Warn("!"), name)
		case teardown.StateUntouched:
			out.Printf("%s %s was not changed.\n", out.Warn("!"), name)
		case teardown.StateSkipped:
			out.Printf("%s %s was skipped: %s.\n", out.Warn("!"), name, node.Skipped)
			if !node.MovedOn {
				out.Printf(indent+"Once it can be reached: %s\n", j.later(node))
			}
		}
		if j.scope == scopeHost && hasStaleMember(node) {
			out.Printf("%s The cluster's etcd still lists its member %s, so it cannot join as a control plane.\n",
				out.Warn("!"), node.Etcd.Member)
			out.Printf(indent+"To remove that: %s\n", j.way.removeMember(node.Etcd.Name))
		}
		printMarks(out, outcome, j)
		switch uncordon := j.way.kubectl("uncordon", outcome.Node); {
		case !outcome.CanUncordon || j.scope != scopeNodes:
		case j.goal.Removes():
			out.Printf(indent+"To keep it instead: %s\n", uncordon)
		default:
			out.Printf(indent+"To put it back to work: %s\n", uncordon)
		}
	}
	printWorkloads(out, summary.Workloads, p.detail())
	switch {
	case j.scope == scopeCluster:
		printClusterSummary(out, plan, summary, stopped)
	case len(summary.Outcomes) == 0:
		out.Printf("%s No Node matches.\n", out.Good("✓"))
	default:
		for _, folder := range summary.Backups {
			out.Printf(indent+"Its backup is in %s\n", console.ShortPath(folder))
		}
		printNotes(out, summary.Notes)
	}
	if slices.ContainsFunc(summary.Outcomes, func(o teardown.Outcome) bool { return o.State == teardown.StateDone }) {
		printTime(out, took)
	}
}

// howFar says where a node's run has stopped. For a node that is gone by then, the step's name would hide that.
func howFar(step teardown.Step, goal teardown.Goal) string {
	if goal == teardown.GoalReplace && (step == teardown.StepThen || step == teardown.StepAwaitNode) {
		return "is torn down, and is not replaced yet"
	}
	return "stopped at " + string(step)
}

func printTime(out *console.Stream, took time.Duration) {
	out.Printf("It took %s.\n", took.Round(100*time.Millisecond))
}

func printAbsent(out *console.Stream, node teardown.NodePlan, outcome teardown.Outcome, j job) {
	name := out.Strong(outcome.Node)
	if len(outcome.UntilReboot) == 0 {
		out.Printf("%s %s %s.\n", out.Good("✓"), name, absence(node, j))
		if node.Machine != nil {
			printNotes(out, node.Machine.Notes)
		}
		return
	}
	out.Printf("%s %s is clean, except for what only a reboot removes.\n", out.Warn("!"), name)
	var rows table
	rows.add("left", leftLines(outcome.UntilReboot)...)
	out.Table(indent, rows)
	printRebootHint(out, node, j)
}

func hasStaleMember(node teardown.NodePlan) bool { return node.Etcd != nil && node.Etcd.IsStale }

func printRebootHint(out *console.Stream, node teardown.NodePlan, j job) {
	out.Printf(indent+"To reboot it and verify it: %s --reboot\n", j.later(node))
}

func absence(node teardown.NodePlan, j job) string {
	switch {
	case j.scope == scopeHost:
		return "has nothing of Kubernetes left"
	case j.scope == scopeCluster:
		return "was done before"
	case node.TornDown.IsZero():
		return "is not in the cluster"
	}
	return "was torn down on " + moment(node.TornDown)
}

func (p *plugin) printDone(node teardown.NodePlan, outcome teardown.Outcome, plan *teardown.Plan, j job) {
	out, name := p.Out, p.Out.Strong(outcome.Node)
	if j.scope == scopeNodes && hasStaleMember(node) {
		out.Printf("%s %s had no Node, and its etcd member %s is removed.\n", out.Good("✓"), name, outcome.Member)
		printNotes(out, append(outcome.Notes, "Its machine was left as it is. To look at it: kubectl teardown verify DEST"))
		return
	}
	var rows table
	var removed []string
	if j.scope == scopeNodes {
		rows.add("evicted", console.Count(outcome.Evicted, "pod"))
	}
	if outcome.Member != "" {
		removed = append(removed, "the etcd member "+outcome.Member)
	}
	switch {
	case outcome.Replacement != "":
		out.Printf("%s %s is torn down, and replaced by the new Node %s.\n", out.Good("✓"), name, outcome.Replacement)
	case j.skipHost:
		out.Printf("%s %s is out of the cluster. Its machine was left as it is.\n", out.Good("✓"), name)
		outcome.Notes = append(outcome.Notes, "Its kubelet may register the Node again when it next starts. To clean the machine: "+j.later(node))
	case len(outcome.UntilReboot) > 0:
		out.Printf("%s %s is torn down, but its machine must reboot before it joins again.\n", out.Warn("!"), name)
	case j.scope == scopeCluster, hasStaleMember(node):
		out.Printf("%s %s is torn down and verified.\n", out.Good("✓"), name)
	default:
		out.Printf("%s %s is torn down and verified. Its machine can join again.\n", out.Good("✓"), name)
	}
	if node.Machine != nil {
		removed = append(removed, inLines(countItems(node.Machine.Remove))...)
	}
	rows.add("removed", removed...)
	if outcome.Rebooted {
		rows.add("rebooted", "the machine")
	}
	rows.add("left", leftLines(outcome.UntilReboot)...)
	rows.add("kept", keptLines(outcome.Kept)...)
	out.Table(indent, rows)
	for _, allowed := range plan.Allowed {
		if allowed.Code == teardown.EndpointLoss && allowed.Node == node.Name {
			outcome.Notes = append(outcome.Notes, allowed.Object+" now leads to no API server. Point it at another control plane.")
		}
	}
	printNotes(out, outcome.Notes)
	if len(outcome.UntilReboot) > 0 && outcome.Replacement == "" {
		printRebootHint(out, node, j)
	}
}
