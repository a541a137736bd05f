// Package bastion is the `kubectl bastion` plugin.
package bastion

import (
	"github.com/spf13/cobra"

	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/completion"
	"github.com/kubectl-belay/belay/plugins/internal/console"
	"github.com/kubectl-belay/belay/plugins/internal/kubeflags"
	"github.com/kubectl-belay/belay/plugins/internal/route"
)

const (
	statusFailed cli.Status = 1
	statusUsage  cli.Status = 2
)

// The statuses of the forms that run a command are env's and timeout's: few commands use them.
const (
	statusOwnFailure cli.Status = 125
	statusCannotRun  cli.Status = 126
	statusNotFound   cli.Status = 127
	statusSignalBase cli.Status = 128
)

type plugin struct {
	*console.Console
	kube   *kubeflags.Flags
	route  route.Flags
	tunnel tunnelFlags
	args   []string
}

// Main runs the plugin with the process's own streams, and gives its exit status.
func Main(args []string) int {
	p := &plugin{Console: console.New(), kube: kubeflags.New(), args: args}
	root, run := p.rootCommand(), p.runCommand()
	root.AddCommand(run, p.serveCommand(), p.checkCommand(), p.setCommand(), p.unsetCommand(), p.listCommand())
	root.AddCommand(completion.Command(root.Name(), p.Console))
	cli.SetUpRoot(root)
	if completion.Asked(args) {
		return completion.Answer(root, withDashForCompletion(root, args), p.completions())
	}
	args = withDash(root, args)
	root.SetFlagErrorFunc(p.explainFlagError)
	return cli.Run(root, p.Console, args, func(command *cobra.Command) cli.Statuses {
		if command == root || command == run {
			return cli.Statuses{Usage: statusOwnFailure, Failure: statusOwnFailure}
		}
		return cli.Statuses{Usage: statusUsage, Failure: statusFailed}
	})
}

func (p *plugin) rootCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "bastion [flags] [--] KUBECTL_ARGS...",
		Long: `Run kubectl through an SSH tunnel that lives exactly as long as the command.

The bastion is --via, else the one saved by "kubectl bastion set", else
$KUBECTL_BASTION. SSH settings come from your own ssh_config.

Put this plugin's flags first. The "--" is needed only before kubectl's own
run, set, completion and help.

Exit status: kubectl's own; 125 the tunnel could not be opened.`,
		Example: `  kubectl bastion --via ops@bastion.example.com get nodes
  kubectl bastion set ops@bastion.example.com
  kubectl bastion exec -it debug -- sh
  kubectl bastion run -- helm list --all-namespaces
  kubectl bastion serve --write-kubeconfig ~/ide.kubeconfig
  kubectl bastion check`,
		Args: p.requireDash,
		RunE: func(command *cobra.Command, args []string) error {
			if len(p.args) == 0 {
				return command.Help()
			}
			return p.runKubectl(command.Context(), args)
		},
	}
	p.addTunnelFlags(command)
	return command
}

func (p *plugin) runCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "run [flags] [-- COMMAND ARGS...]",
		Short: "Run any program, or a shell, through the tunnel",
		Long: `Run any program through the tunnel. Without one, open $SHELL.

The program gets a KUBECONFIG whose current context leads through the tunnel.
So does every other context whose cluster has a saved bastion. Those are
logged in to when they are first used, with no prompt: --login serves a
bastion that needs one.

-L opens a local port for as long as the program runs. Its TARGET is
  [NAMESPACE/]pod/NAME, svc/NAME, deploy/NAME or sts/NAME
  [NAMESPACE/]selector/LABELS
  a host that the bastion reaches
With NAME=, the program gets $NAME_HOST, $NAME_PORT and $NAME_ADDR.

Exit status: the program's own; 125 the tunnel could not be opened;
126 the program cannot run; 127 it was not found.`,
		Example: `  kubectl bastion run -- helm list --all-namespaces
  kubectl bastion run --context prod -- ./deploy.sh
  kubectl bastion run -L 5432:shop/svc/db:5432 -- psql -h 127.0.0.1
  kubectl bastion run -L WIKI=intranet:80 -- sh -c 'curl "$WIKI_ADDR"'
  kubectl bastion run --login staging -- k9s
  kubectl bastion run`,
		Args: p.requireDash,
		RunE: func(command *cobra.Command, args []string) error { return p.runProgram(command.Context(), args) },
	}
	p.addTunnelFlags(command)
	return command
}

func (p *plugin) addTunnelFlags(command *cobra.Command) {
	p.route.AddTo(command.Flags(), "the last hop")
	p.tunnel.addTo(command.Flags())
	p.tunnel.addCommandFlagsTo(command.Flags())
	p.kube.AddTo(command.Flags())
	kubeflags.Show(command.Flags(), "namespace", "The `NAMESPACE` that the command starts in")
}
