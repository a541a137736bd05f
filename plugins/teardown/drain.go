package teardown

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/kubectl-belay/belay/pkg/teardown"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
)

// drainAllows are the blockers that a drain can meet, and that can be accepted.
func drainAllows() []teardown.Code {
	return []teardown.Code{
		teardown.LocalVolume, teardown.NoCapacity, teardown.EndpointLoss,
		teardown.DisruptionBudget, teardown.LastReplica, teardown.UntestedDistribution,
	}
}

func (p *plugin) drainCommand() *cobra.Command {
	var o nodeOptions
	var reboot bool
	command := &cobra.Command{
		Use:   "drain NAME... | -l SELECTOR [flags]",
		Short: "Empty nodes for maintenance, or reboot them one at a time",
		Long: `Cordon and empty nodes, with the preflight and the care of "teardown node". The
Nodes stay cordoned and the machines as they are, so no SSH login is needed.

With --reboot, each node in turn is drained, rebooted over SSH, and uncordoned
once it is Ready. The next goes when the workloads are Ready again.

Exit status: 0 done; 1 stopped part-way; 2 bad usage; 3 refused.`,
		Example: `  kubectl teardown drain node1 --dry-run
  kubectl teardown drain node1 --surge --wait-for-jobs
  kubectl teardown drain -l pool=web --reboot --surge --yes`,
		RunE: func(command *cobra.Command, names []string) error {
			o.goal = teardown.GoalDrain
			if reboot {
				o.goal = teardown.GoalReboot
			} else if len(o.sshHosts) > 0 {
				return cli.Hint(cli.Usage(errors.New("only --reboot logs in to a machine")), "leave out --ssh-host")
			}
			return p.runNode(command, &o, names)
		},
	}
	p.addDrainFlags(command, &o, drainAllows())
	flags := command.Flags()
	flags.BoolVar(&reboot, "reboot", false, "Reboot each in turn, and bring it back")
	flags.Lookup("parallel").Usage = "Drain `N` workers at a time"
	p.addAccessFlags(command)
	return command
}
