package teardown

import (
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubectl-belay/belay/pkg/teardown"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/console"
	"github.com/kubectl-belay/belay/plugins/internal/route"
)

func (p *plugin) backupCommand() *cobra.Command {
	var sshHosts []string
	command := &cobra.Command{
		Use:   "backup DIR [flags]",
		Short: "Save etcd and the control planes' files, and change nothing",
		Long: `Save a snapshot of etcd and the control planes' files in a new folder in DIR.
It changes nothing in the cluster. The folder holds the cluster's CA key and
every Secret, so only you can read it.

Name with --ssh-host each controller that is not a Node, and one machine of an
etcd that runs elsewhere.

Exit status: 0 saved; 1 it failed part-way; 2 bad usage; 3 refused.`,
		Example: `  kubectl teardown backup ~/backups
  kubectl teardown backup ~/backups --ssh-host etcd-0`,
		Args: cli.ExactArgs("DIR"),
		RunE: func(command *cobra.Command, args []string) error { return p.runBackup(command, args[0], sshHosts) },
	}
	p.addRunFlags(command, "The time that the backup gets")
	command.Flags().Lookup("yes").Hidden = true // it is taken, and is not needed
	command.Flags().StringArrayVar(&sshHosts, "ssh-host", nil, "Reach a machine at `[NODE=]DEST`; repeatable")
	p.addAccessFlags(command)
	return command
}

func (p *plugin) runBackup(command *cobra.Command, dir string, sshHosts []string) error {
	ctx := command.Context()
	if err := p.backup.Set(dir); err != nil {
		return cli.Usage(err)
	}
	dests, err := parseClusterHosts(sshHosts)
	if err != nil {
		return cli.Usage(err)
	}
	target, err := p.kube.Select()
	if err != nil {
		return cli.Usage(err)
	}
	access, err := p.newAccess(route.FinalIsMachine)
	if err != nil {
		return err
	}
	defer access.router.Close()
	request := teardown.ClusterRequest{BackupDir: string(p.backup), Hosts: slices.Sorted(maps.Keys(dests))}
	request.Access, err = access.toCluster(ctx, target, dests)
	way := p.wayOf(command, access)
	if err != nil {
		return way.completeError(err)
	}

	started := time.Now()
	p.showLooking(request.Access, "Looking at the cluster and its control planes")
	facts, err := teardown.InspectBackup(ctx, request)
	if err != nil {
		return way.completeError(access.explainAPI(target, err))
	}
	defer facts.Close()
	p.yes = true
	return p.carryOut(ctx, teardown.NewPlan(facts), job{scope: scopeBackup, preflight: time.Since(started), way: way})
}

func backupRows(plan *teardown.Plan, saved, skipped string) table {
	var from, without []string
	for _, node := range plan.Nodes {
		if node.Skipped == "" {
			from = append(from, node.Name)
		} else {
			without = append(without, node.Name+" ("+node.Skipped+")")
		}
	}
	var rows table
	rows.add(saved, from...)
	rows.add(skipped, without...)
	return rows
}

func printBackupPlan(out *console.Stream, plan *teardown.Plan) {
	out.Printf("Plan for a backup of %s, in %s:\n", out.Strong("cluster "+plan.ID), console.ShortPath(plan.Backup))
	out.Table(indent, backupRows(plan, "read", "leave out"))
}

func printBackupSummary(out *console.Stream, plan *teardown.Plan, summary teardown.Summary, took time.Duration) {
	if len(summary.Backups) == 0 {
		return
	}
	folder := summary.Backups[0]
	out.Printf("%s The %s is saved in %s\n", out.Good("✓"), out.Strong("cluster "+plan.ID), console.ShortPath(folder))
	out.Table(indent, backupRows(plan, "read", "left out"))
	printNotes(out, summary.Notes)
	printTime(out, took)
}
