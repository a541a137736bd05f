package teardown

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubectl-belay/belay/pkg/teardown"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/console"
)

func (p *plugin) restoreCommand() *cobra.Command {
	var dest string
	command := &cobra.Command{
		Use:   "restore BACKUP --to DEST [flags]",
		Short: "Bring a control plane back from a backup",
		Long: `Put a backup on a clean machine that has the old name and address, start its
control plane, and wait until the API answers. After an interruption the same
command finishes. It is refused while the backup's cluster still answers.

BACKUP is a folder that backup or --backup has made. Its programs run as root,
so restore only a backup that you trust. No kubeconfig is needed, but the
current context's bastion is used if there is one.

Exit status: 0 the API answers; 1 stopped part-way; 2 bad usage; 3 refused.`,
		Example: `  kubectl teardown restore 1a2b3c4d-20260102T030405Z --to cp1 --dry-run
  kubectl teardown restore 1a2b3c4d-20260102T030405Z --to cp1 --via bastion`,
		Args: cli.ExactArgs("BACKUP"),
		RunE: func(command *cobra.Command, args []string) error { return p.runRestore(command, args[0], dest) },
	}
	command.Flags().StringVar(&dest, "to", "", "The machine's `DEST`")
	p.addRunFlags(command, "The time that the restore gets")
	p.addAccessFlags(command)
	return command
}

func (p *plugin) runRestore(command *cobra.Command, backup, dest string) error {
	ctx := command.Context()
	var folder cli.Path
	if err := folder.Set(backup); err != nil {
		return cli.Usage(err)
	}
	if dest == "" {
		return cli.Hint(cli.Usage(errors.New("--to is missing")), "name the control plane's machine, as in --to cp1")
	}
	if err := p.checkCanConfirm(); err != nil {
		return err
	}
	access, ways, err := p.reachMachines(dest)
	if err != nil {
		return err
	}
	defer access.router.Close()

	started := time.Now()
	facts, err := teardown.InspectRestore(ctx, teardown.RestoreRequest{Way: ways[0], Backup: string(folder)})
	if err != nil {
		return err
	}
	defer facts.Close()
	return p.carryOut(ctx, teardown.NewPlan(facts), job{
		scope: scopeRestore, preflight: time.Since(started), way: p.wayOf(command, access),
	})
}

func printRestorePlan(out *console.Stream, plan *teardown.Plan, level detail) {
	restore, name := plan.Restore, out.Strong(subject(plan))
	if restore.Machine == "" {
		return
	}
	if !restore.Restored.IsZero() {
		printRestored(out, plan)
		return
	}
	out.Printf("Plan for %s, from the backup of %s:\n", name, moment(restore.Made))
	var rows table
	if restore.Resumes {
		rows.add("resume", "the restore that an earlier run began")
	}
	if restore.FromSnapshot {
		rows.add("restore", "etcd's snapshot in "+restore.EtcdData+", as an etcd of one member")
	} else {
		rows.add("restore", "etcd's data in "+restore.EtcdData+", as it was on the machine")
	}
	if level == inFull {
		rows.add("write", restore.Write...)
	} else {
		usual := console.Count(len(restore.Write)-len(restore.Unusual), "path") + " of the control plane's own"
		rows.add("write", append([]string{usual}, restore.Unusual...)...)
	}
	rows.add("replace", restore.Replace...)
	rows.add("skip", keptLines(restore.Skip)...)
	rows.add("start", inLines(strings.Join(restore.Start, ", "))...)
	out.Table(indent, rows)
	printCopies(out, restore)
}

func printCopies(out *console.Stream, restore *teardown.RestorePlan) {
	if restore.Copies != "" {
		printNotes(out, []string{"The machine keeps a copy of each replaced file in " + restore.Copies + "."})
	}
}

func printRestored(out *console.Stream, plan *teardown.Plan) {
	out.Printf("%s %s was restored from this backup on %s, and nothing was changed.\n",
		out.Good("✓"), out.Strong(subject(plan)), moment(plan.Restore.Restored))
	printNotes(out, []string{"To go back to the backup again, first tear the cluster down."})
}

func printRestoreSummary(out *console.Stream, plan *teardown.Plan, summary teardown.Summary, took time.Duration) {
	outcome, restore := summary.Outcomes[0], plan.Restore
	name := out.Strong(outcome.Node)
	switch outcome.State {
	case teardown.StateAbsent:
		printRestored(out, plan)
	case teardown.StateDone:
		out.Printf("%s %s is restored to %s, and its API answers.\n", out.Good("✓"), name, moment(restore.Made))
		var rows table
		rows.add("replaced", restore.Replace...)
		rows.add("skipped", keptLines(restore.Skip)...)
		out.Table(indent, rows)
		printCopies(out, restore)
		printNotes(out, summary.Notes)
		out.Printf(indent + "If a teardown has retired your contexts: kubectl kubeconfig-audit undo\n")
		printTime(out, took)
	default:
		out.Printf("%s %s stopped at %s.\n", out.Bad("✗"), name, outcome.Step)
	}
}
