package teardown

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/pkg/teardown"
	"github.com/kubectl-belay/belay/plugins/internal/console"
)

// printClusterPlan puts the cluster's own steps round those of its machines, in the order of the run.
func printClusterPlan(out *console.Stream, plan *teardown.Plan, j job, level detail) {
	cluster, name := plan.Cluster, out.Strong(subject(plan))
	if !cluster.TornDown.IsZero() {
		out.Printf("The %s was torn down on %s.\n", name, moment(cluster.TornDown))
		return
	}
	var before, after table
	if cluster.FromRecord {
		before.add("resume", "the teardown of "+moment(cluster.Started)+" from its record, since the API does not answer")
	} else if !cluster.Started.IsZero() {
		before.add("resume", "the teardown of "+moment(cluster.Started))
	}
	if plan.Backup != "" {
		before.add("back up", "etcd and the control planes' files in "+console.ShortPath(plan.Backup))
	}
	before.add("release", prefixed("the LoadBalancer Service ", cluster.LoadBalancers)...)
	if !cluster.FromRecord {
		before.add("cordon", "every Node")
	}
	before.add("clean", countMachines(plan.Nodes))
	before.add("keep", stayingLines(cluster)...)
	out.Printf("Plan for %s:\n", name)
	out.Table(indent, before)

	printNodePlans(out, plan, j, level)

	after.add("retire", credentialLines(cluster.Retire)...)
	after.add("keep", credentialLines(cluster.Keep)...)
	if len(after) > 0 {
		out.Printf("Plan for %s, once the machines are done:\n", out.Strong("this workstation"))
		out.Table(indent, after)
	}
}

func moment(t time.Time) string { return t.Local().Format(time.DateTime) }

func prefixed(prefix string, names []string) []string {
	lines := make([]string, len(names))
	for i, name := range names {
		lines[i] = prefix + name
	}
	return lines
}

func countMachines(nodes []teardown.NodePlan) string {
	var workers, planes int
	for _, node := range nodes {
		switch {
		case node.Absent || node.Skipped != "":
		case node.ControlPlane:
			planes++
		default:
			workers++
		}
	}
	return console.Count(workers, "worker") + ", then " + console.Count(planes, "control plane")
}

func stayingLines(cluster *teardown.ClusterPlan) []string {
	var lines []string
	for _, volume := range cluster.Volumes {
		line := "the data of the PersistentVolume " + volume.Name
		if about := strings.Trim(volume.Claim+", "+volume.Where, ", "); about != "" {
			line += " (" + about + ")"
		}
		lines = append(lines, line)
	}
	if len(cluster.ExternalEtcd) > 0 {
		lines = append(lines, "the external etcd at "+strings.Join(cluster.ExternalEtcd, ", ")+", with this cluster's data")
	}
	return lines
}

func credentialLines(credentials []teardown.Credential) []string {
	lines := make([]string, len(credentials))
	for i, c := range credentials {
		lines[i] = console.ShortPath(c.Path)
		if c.Kind != "" {
			lines[i] = fmt.Sprintf("the %s %q in %s", c.Kind, c.Name, lines[i])
		}
		if c.Reason != "" {
			lines[i] += " (" + c.Reason + ")"
		}
	}
	return lines
}

// printClusterSummary follows the lines of the machines.
func printClusterSummary(out *console.Stream, plan *teardown.Plan, summary teardown.Summary, stopped bool) {
	cluster, name := plan.Cluster, out.Strong(subject(plan))
	var rows table
	rows.add("backup", console.ShortEach(summary.Backups)...)
	rows.add("released", prefixed("the LoadBalancer Service ", summary.Released)...)
	skipped := slices.DeleteFunc(slices.Clone(plan.Nodes), func(node teardown.NodePlan) bool { return node.Skipped == "" })
	mustReboot := slices.ContainsFunc(summary.Outcomes, func(o teardown.Outcome) bool { return len(o.UntilReboot) > 0 })
	switch {
	case stopped:
		out.Printf("%s The %s is not torn down yet. Its credentials are as they were.\n", out.Bad("✗"), name)
	case !cluster.TornDown.IsZero():
		out.Printf("%s The %s was torn down on %s.\n", out.Good("✓"), name, moment(cluster.TornDown))
	case len(skipped) > 0:
		out.Printf("%s The %s is torn down, except for %s.\n", out.Warn("!"), name, console.Count(len(skipped), "machine"))
	case mustReboot:
		out.Printf("%s The %s is torn down. Reboot the machines marked ! before you install on them.\n", out.Warn("!"), name)
	default:
		out.Printf("%s The %s is torn down. Its machines are fit to install on.\n", out.Good("✓"), name)
	}
	if !stopped {
		rows.add("retired", credentialLines(summary.Retired)...)
		rows.add("kept", append(stayingLines(cluster), credentialLines(keptCredentials(cluster, summary))...)...)
	}
	out.Table(indent, rows)
	printNotes(out, summary.Notes)
	if first := cmp.Or(summary.Retired...); first.Path != "" {
		out.Printf(indent+"To bring the credentials back: kubectl kubeconfig-audit undo %s\n", shellescape.Quote(first.Path))
		out.Printf(indent + "To add the next cluster: kubectl kubeconfig-audit import --from-host CONTROL_PLANE\n")
	}
}

// keptCredentials adds to the plan's those contexts that were to go, and did not.
func keptCredentials(cluster *teardown.ClusterPlan, summary teardown.Summary) []teardown.Credential {
	kept := slices.Clone(cluster.Keep)
	for _, c := range cluster.Retire {
		if c.Kind == kubeconfig.KindContext && !slices.Contains(summary.Retired, c) {
			c.Reason = "it has changed since the preflight"
			kept = append(kept, c)
		}
	}
	return kept
}
