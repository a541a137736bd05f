package teardown

import (
	"slices"

	"github.com/kubectl-belay/belay/pkg/teardown"
	"github.com/kubectl-belay/belay/plugins/internal/console"
)

func printWarnings(out *console.Stream, plan *teardown.Plan) {
	for _, warning := range plan.Warnings {
		out.Printf("%s %s\n", out.Warn("warning:"), warning.Message)
		out.Printf(indent+"hint: %s\n", warning.Hint)
	}
	isAway := func(node teardown.NodePlan) bool { return node.Away }
	if away := slices.IndexFunc(plan.Nodes, isAway); away >= 0 && len(plan.Warnings) > 0 {
		out.Printf("These warnings are for the cluster as it is now. Belay first waits for %s to come back, "+
			"which may end them.\n", plan.Nodes[away].Name)
	}
}

// printWorkloads counts the pods that had no controller, if they are many.
func printWorkloads(out *console.Stream, workloads []teardown.Workload, level detail) {
	isGone := func(w teardown.Workload) bool { return w.State == teardown.WorkloadGone }
	shown := slices.DeleteFunc(slices.Clone(workloads), isGone)
	gone := len(workloads) - len(shown)
	if level == inFull || gone <= mostPodsNamed {
		shown = workloads
	}
	var rows table
	for _, w := range shown {
		rows = append(rows, []string{w.Kind + " " + w.Name, w.Message})
	}
	if len(shown) < len(workloads) {
		rows = append(rows, []string{console.Count(gone, "other pod"), "nothing recreates them"})
	}
	if len(rows) > 0 {
		out.Printf("The evicted workloads:\n")
		out.Table(indent, rows)
	}
}

// printMarks gives the command that restores a node's labels and taints, unless it has them back.
func printMarks(out *console.Stream, outcome teardown.Outcome, j job) {
	if len(outcome.Labels)+len(outcome.Taints) == 0 || j.goal == teardown.GoalReplace && outcome.Replacement == "" {
		return
	}
	if outcome.Replacement == outcome.Node {
		out.Printf(indent + "It has its labels and taints back.\n")
		return
	}
	node, purpose := outcome.Node, "To restore its labels and taints once it has joined again:"
	if outcome.Replacement != "" {
		node, purpose = outcome.Replacement, "To give "+outcome.Replacement+" its labels and taints:"
	}
	out.Printf(indent+"%s\n", purpose)
	printCommand := func(verb string, marks []string) {
		if len(marks) > 0 {
			args := append([]string{verb, "--overwrite", "node", node}, marks...)
			out.Printf(indent+indent+"%s\n", j.way.kubectl(args...))
		}
	}
	printCommand("label", outcome.Labels)
	printCommand("taint", outcome.Taints)
}

// printMaintained is for a node that stays in the cluster, or that an earlier run has done most of.
func printMaintained(
	out *console.Stream, node teardown.NodePlan, outcome teardown.Outcome, plan *teardown.Plan, j job,
) {
	name := out.Strong(outcome.Node)
	switch {
	case !node.Done.IsZero():
		out.Printf("%s %s %s.\n", out.Good("✓"), name, doneBefore(node, j))
		return
	case j.goal == teardown.GoalReplace:
		out.Printf("%s %s is replaced by the new Node %s.\n", out.Good("✓"), name, outcome.Replacement)
	case j.goal == teardown.GoalDrain:
		out.Printf("%s %s is drained, and stays cordoned.\n", out.Good("✓"), name)
	case hasStep(plan, node, teardown.StepUncordon):
		out.Printf("%s %s is rebooted, and back at work.\n", out.Good("✓"), name)
	default:
		out.Printf("%s %s is rebooted. It was cordoned before, and stays so.\n", out.Good("✓"), name)
	}
	if !node.Away {
		out.Table(indent, table{{"evicted", console.Count(outcome.Evicted, "pod")}})
	}
	printNotes(out, outcome.Notes)
}

func doneBefore(node teardown.NodePlan, j job) string {
	verb := "rebooted"
	if j.goal == teardown.GoalReplace {
		verb = "replaced"
	}
	return "was " + verb + " on " + moment(node.Done) + ", by a run that did not finish"
}

func hasStep(plan *teardown.Plan, node teardown.NodePlan, step teardown.Step) bool {
	return slices.Contains(plan.Steps, teardown.PlannedStep{Step: step, Node: node.Name})
}

// addReturn adds the rows that follow the drain or the teardown.
func (t *table) addReturn(node teardown.NodePlan, plan *teardown.Plan, j job) {
	if j.goal == teardown.GoalReboot && hasStep(plan, node, teardown.StepReboot) {
		t.add("reboot", "the machine")
	}
	if hasStep(plan, node, teardown.StepThen) {
		t.add("run", j.then)
	}
	switch j.goal {
	case teardown.GoalDrain:
		t.add("leave", "the Node cordoned, and the machine as it is")
	case teardown.GoalReplace:
		t.add("wait", "for a new Ready Node, and then for the workloads")
	case teardown.GoalReboot:
		t.add("wait", "for the Node to be Ready with a new boot ID")
		if hasStep(plan, node, teardown.StepUncordon) {
			t.add("uncordon", "the Node")
		} else {
			t.add("leave", "the Node cordoned, as it was before")
		}
		t.add("wait", "for the workloads")
	default:
	}
}
