package teardown

import (
	"strings"
	"time"

	"github.com/kubectl-belay/belay/pkg/teardown"
	"github.com/kubectl-belay/belay/plugins/internal/console"
)

const indent = "  "

// detail is how much of a plan is printed.
type detail int

const (
	inBrief detail = iota
	inFull
)

func printPlan(out *console.Stream, plan *teardown.Plan, j job, level detail) {
	for _, node := range plan.Nodes {
		switch {
		case node.Absent && !node.TornDown.IsZero():
			out.Printf("%s was torn down on %s.\n", out.Strong(node.Name), node.TornDown.Local().Format(time.DateTime))
		case node.Absent:
		case node.Machine != nil && node.Machine.Dest != node.Name:
			out.Printf("Plan for %s, at %s:\n", out.Strong(node.Name), node.Machine.Dest)
		default:
			out.Printf("Plan for %s:\n", out.Strong(node.Name))
		}
		if !node.Absent {
			out.Table(indent, planRows(node, plan.Allowed, j, level))
		}
		if node.Machine != nil {
			printNotes(out, node.Machine.Notes)
		}
	}
}

func planRows(node teardown.NodePlan, allowed []teardown.Blocker, j job, level detail) [][]string {
	var rows [][]string
	add := func(action string, lines ...string) {
		for _, line := range lines {
			rows, action = append(rows, []string{action, line}), ""
		}
	}
	pods := func(names []string) []string {
		if level == inBrief && len(names) > 5 {
			return []string{console.Count(len(names), "pod")}
		}
		return names
	}
	if !j.hostOnly {
		add("cordon", "the Node")
		add("evict", pods(node.Evict)...)
	}
	switch machine := node.Machine; {
	case j.skipHost:
		add("leave", "the machine as it is")
	case machine == nil:
		add("clean", "the machine, once it can be read")
	default:
		if machine.Cluster != "" {
			add("found", "a node of "+machine.Cluster)
		}
		add("stop", pods(node.Stop)...)
		if level == inBrief || len(machine.Remove) == 0 {
			add("remove", countItems(machine.Remove))
		} else {
			add("remove", joinCells(itemRows(machine.Remove))...)
		}
		add("keep", keptLines(machine.Keep)...)
	}
	if !j.hostOnly {
		add("delete", "the Node")
	}
	for _, blocker := range allowed {
		if blocker.Node == node.Name {
			add("accept", string(blocker.Code)+": "+blocker.Message)
		}
	}
	return rows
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
			parts[i] = console.Count(counts[kind], string(kind))
		}
	}
	return strings.Join(parts, ", ")
}

func printNotes(out *console.Stream, notes []string) {
	for _, note := range notes {
		out.Printf(indent+"%s %s\n", out.Warn("note:"), note)
	}
}
