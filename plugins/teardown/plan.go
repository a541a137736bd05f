package teardown

import (
	"cmp"
	"strings"

	"github.com/kubectl-belay/belay/pkg/teardown"
	"github.com/kubectl-belay/belay/plugins/internal/console"
)

const (
	indent = "  "
	// mostPodsNamed is for a plan in brief, which counts any more.
	mostPodsNamed = 5
)

// detail is how much of a plan is printed.
type detail int

const (
	inBrief detail = iota
	inFull
)

// table has an action beside the first of its lines.
type table [][]string

func (t *table) add(action string, lines ...string) {
	for _, line := range lines {
		*t, action = append(*t, []string{action, line}), ""
	}
}

func printPlan(out *console.Stream, plan *teardown.Plan, j job, level detail) {
	switch j.scope {
	case scopeCluster:
		printClusterPlan(out, plan, j, level)
	case scopeBackup:
		printBackupPlan(out, plan)
	case scopeRestore:
		printRestorePlan(out, plan, level)
	default:
		printNodePlans(out, plan, j, level)
	}
	if level == inFull && len(plan.Steps) > 0 {
		out.Printf("Steps, in their order:\n")
		out.Table(indent, stepRows(plan.Steps))
	}
	printWarnings(out, plan)
}

// stepRows puts the steps that follow each other on one node together.
func stepRows(steps []teardown.PlannedStep) table {
	var rows table
	var names []string
	for i, planned := range steps {
		names = append(names, string(planned.Step))
		if i+1 == len(steps) || steps[i+1].Node != planned.Node {
			rows.add(cmp.Or(planned.Node, "cluster"), inLines(strings.Join(names, ", "))...)
			names = nil
		}
	}
	return rows
}

func printNodePlans(out *console.Stream, plan *teardown.Plan, j job, level detail) {
	for _, node := range plan.Nodes {
		name := out.Strong(node.Name)
		switch {
		case !node.Done.IsZero():
			out.Printf("%s %s.\n", name, doneBefore(node, j))
			continue
		case node.Absent && !node.TornDown.IsZero():
			out.Printf("%s was torn down on %s.\n", name, moment(node.TornDown))
		case node.Absent && j.scope == scopeCluster:
			out.Printf("%s is done.\n", name)
		case node.Absent:
		case node.Machine != nil && node.Machine.Dest != node.Name:
			out.Printf("Plan for %s, at %s:\n", name, node.Machine.Dest)
		default:
			out.Printf("Plan for %s:\n", name)
		}
		if !node.Absent {
			out.Table(indent, planRows(node, plan, j, level))
		}
		printNotes(out, node.Notes)
		if node.Machine != nil {
			printNotes(out, node.Machine.Notes)
		}
	}
}

func planRows(node teardown.NodePlan, plan *teardown.Plan, j job, level detail) table {
	var rows table
	pods := func(names []string) []string {
		if level == inBrief && len(names) > mostPodsNamed {
			return []string{console.Count(len(names), "pod")}
		}
		return names
	}
	if node.Away {
		rows.add("resume", "an earlier run")
		rows.addReturn(node, plan, j)
		return rows
	}
	if j.scope == scopeNodes && hasStaleMember(node) {
		rows.add("remove", "the etcd member "+node.Etcd.Member+", which has outlived its Node and does not run")
		return rows
	}
	if j.scope == scopeNodes {
		rows.add("cordon", "the Node")
	}
	rows.add("surge", pods(node.Surge)...)
	rows.add("evict", pods(node.Evict)...)
	rows.add("wait", prefixed("for ", node.Waits)...)
	rows.addEtcd(node.Etcd)
	switch machine := node.Machine; {
	case !j.goal.Removes():
	case node.Skipped != "":
		rows.add("skip", node.Skipped)
	case j.skipHost:
		rows.add("leave", "the machine as it is")
	case machine == nil:
		rows.add("clean", "the machine, once nothing blocks that")
	default:
		if machine.Cluster != "" {
			rows.add("found", "a node of "+machine.Cluster)
		}
		rows.add("stop", pods(node.Stop)...)
		if j.scope == scopeHost && plan.Backup != "" && len(machine.Remove) > 0 {
			rows.add("back up", "its credentials and any etcd data in "+console.ShortPath(plan.Backup))
		}
		if level == inBrief || len(machine.Remove) == 0 {
			rows.add("remove", inLines(countItems(machine.Remove))...)
		} else {
			rows.add("remove", joinCells(itemRows(machine.Remove))...)
		}
		rows.addReboot(node, plan)
		rows.add("keep", keptLines(machine.Keep)...)
	}
	if j.scope == scopeNodes && j.goal.Removes() {
		rows.add("delete", deletedObjects(node)...)
	}
	rows.addReturn(node, plan, j)
	for _, blocker := range plan.Allowed {
		if blocker.Node == node.Name {
			rows.add("accept", string(blocker.Code)+": "+blocker.Message)
		}
	}
	return rows
}

func deletedObjects(node teardown.NodePlan) []string {
	if node.PasswordSecret == "" {
		return []string{"the Node"}
	}
	return []string{"the Secret kube-system/" + node.PasswordSecret, "the Node"}
}

func (t *table) addReboot(node teardown.NodePlan, plan *teardown.Plan) {
	left := node.Machine.UntilReboot
	reboots := hasStep(plan, node, teardown.StepReboot)
	switch {
	case reboots && len(left) > 0:
		t.add("reboot", inLines("the machine, which removes "+countItems(left))...)
	case reboots:
		t.add("reboot", "the machine")
	case len(left) > 0:
		t.add("leave", append(leftLines(left), "(only a reboot removes these: add --reboot)")...)
	}
}

// leftLines names the first few, since a plugin may leave hundreds.
func leftLines(items []teardown.Item) []string {
	const mostNamed = 5
	if len(items) <= mostNamed {
		return joinCells(itemRows(items))
	}
	return append(joinCells(itemRows(items[:mostNamed])), inLines("and "+countItems(items[mostNamed:]))...)
}

func (t *table) addEtcd(etcd *teardown.EtcdPlan) {
	switch {
	case etcd == nil:
	case etcd.IsStale:
		t.add("leave", "its etcd member "+etcd.Member+", which the cluster still lists")
	case len(etcd.External) > 0:
		t.add("leave", "the external etcd at "+strings.Join(etcd.External, ", ")+" as it is")
	default:
		if etcd.IsLeader {
			t.add("move", "etcd's leadership to another member")
		}
		t.add("remove", strings.TrimSuffix("the etcd member "+etcd.Member+" ("+etcd.Name+")", " ()"))
	}
}

func itemRows(items []teardown.Item) [][]string {
	rows := make([][]string, len(items))
	for i, item := range items {
		rows[i] = []string{string(item.Kind), item.Name}
	}
	return rows
}

func joinCells(rows [][]string) []string {
	lines := make([]string, len(rows))
	for i, row := range rows {
		lines[i] = strings.Join(row, " ")
	}
	return lines
}

func keptLines(kept []teardown.Kept) []string {
	lines := make([]string, len(kept))
	for i, k := range kept {
		lines[i] = k.Path + " (" + k.Reason + ")"
	}
	return lines
}

var kindWords = strings.NewReplacer("-", " ", "ipvs", "IPVS", "bpf", "BPF")

// countItems gives the kinds in the order of the items, as in "the kubelet, 2 containers, 5 mounts".
func countItems(items []teardown.Item) string {
	var kinds []teardown.Kind
	counts := map[teardown.Kind]int{}
	for _, item := range items {
		if counts[item.Kind]++; counts[item.Kind] == 1 {
			kinds = append(kinds, item.Kind)
		}
	}
	if len(kinds) == 0 {
		return "nothing"
	}
	parts := make([]string, len(kinds))
	for i, kind := range kinds {
		switch kind {
		case teardown.KindKubelet:
			parts[i] = "the kubelet"
		case teardown.KindFirewall:
			parts[i] = console.Count(counts[kind], "firewall item")
		default:
			parts[i] = console.Count(counts[kind], kindWords.Replace(string(kind)))
		}
	}
	return strings.Join(parts, ", ")
}

// inLines breaks a list after its commas, to fit 80 columns beside an action.
func inLines(list string) []string {
	const room = 68
	lines := []string{""}
	for part := range strings.SplitAfterSeq(list, ", ") {
		if len(lines[len(lines)-1])+len(part) > room {
			lines[len(lines)-1], lines = strings.TrimSpace(lines[len(lines)-1]), append(lines, "")
		}
		lines[len(lines)-1] += part
	}
	return lines
}

func printNotes(out *console.Stream, notes []string) {
	for _, note := range notes {
		out.Printf(indent+"%s %s\n", out.Warn("note:"), note)
	}
}
