// Package teardown is the `kubectl teardown` plugin.
package teardown

import (
	"fmt"

	"github.com/spf13/cobra"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // the one auth provider that kubectl still has

	"github.com/kubectl-belay/belay/pkg/teardown"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/completion"
	"github.com/kubectl-belay/belay/plugins/internal/console"
	"github.com/kubectl-belay/belay/plugins/internal/kubeflags"
	"github.com/kubectl-belay/belay/plugins/internal/route"
)

const (
	statusStopped cli.Status = 1
	statusUsage   cli.Status = 2
	statusRefused cli.Status = 3
)

type plugin struct {
	*console.Console
	kube    *kubeflags.Flags
	route   route.Flags
	output  cli.Output
	timeout cli.Timeout
	dryRun  bool
	yes     bool
	id      confirmID
	trace   bool
	verbose bool
	// backup is absolute, so that a record of it holds from anywhere.
	backup cli.Path
}

// Main runs the plugin with the process's own streams, and gives its exit status.
func Main(args []string) int {
	p := &plugin{Console: console.New(), kube: kubeflags.New(), timeout: cli.Timeout(teardown.DefaultTimeout)}
	root := &cobra.Command{
		Use: "teardown COMMAND",
		Long: `Remove used workers, control planes or a whole cluster, and leave machines that
are fit to join or to install on. Every blocker is found before anything is
changed, nothing is deleted through a mount, and after an interruption the same
command finishes the job.

Exit status: 0 done and verified; 1 stopped part-way, or leftovers were found;
2 bad usage; 3 refused, and nothing was changed.`,
		Example: `  kubectl teardown node node1 --dry-run
  kubectl teardown node node1 --force
  kubectl teardown drain -l pool=web --reboot --surge
  kubectl teardown cluster --dry-run
  kubectl teardown host node1
  kubectl teardown verify node1
  kubectl teardown backup ~/backups`,
		Args: func(root *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			err := cli.Usage(fmt.Errorf("%q is not a command", args[0]))
			if args[0] == "reboot" {
				return cli.Hint(err, "to drain a node and reboot it: kubectl teardown drain NAME --reboot")
			}
			if meant := cli.ClosestCommand(root, args[0]); meant != "" && meant != "node" {
				return cli.Hint(err, "did you mean: kubectl teardown %s", meant)
			}
			return cli.Hint(err, "use node, drain, cluster, host, verify, backup or restore, as in: kubectl teardown node NAME")
		},
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	root.AddCommand(p.nodeCommand(), p.drainCommand(), p.clusterCommand(), p.hostCommand(), p.verifyCommand(),
		p.backupCommand(), p.restoreCommand(), completion.Command(root.Name(), p.Console))
	cli.SetUpRoot(root)
	if completion.Asked(args) {
		return completion.Answer(root, args, p.completions())
	}
	// Any other error comes before the first change: apply gives its own status.
	return cli.Run(root, p.Console, args, func(*cobra.Command) cli.Statuses {
		return cli.Statuses{Usage: statusUsage, Failure: statusRefused, LostOutput: statusStopped}
	})
}
