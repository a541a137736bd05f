package bastion

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/pkg/tunnel"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/console"
	"github.com/kubectl-belay/belay/plugins/internal/kubeflags"
	"github.com/kubectl-belay/belay/plugins/internal/route"
)

func (p *plugin) setCommand() *cobra.Command {
	var chosen tunnel.Mode
	command := &cobra.Command{
		Use:   "set DEST [flags]",
		Short: "Save a cluster's bastion, so that no plugin needs --via",
		Long: `Save the bastion of the current context's cluster, in the kubeconfig that
defines that cluster. The file is backed up, and nothing else in it changes.

DEST is [USER@]HOST[:PORT] or an ssh_config alias, or several with commas.
"none" saves that the cluster is reached directly.

Exit status: 0 done; 1 failed; 2 bad usage.`,
		Example: `  kubectl bastion set ops@bastion.example.com
  kubectl bastion set --context prod gateway,inner:2222`,
		Args: func(command *cobra.Command, args []string) error {
			if len(args) > 0 && slices.Contains(kubectlSetVerbs, args[0]) {
				return p.misspelt(command, args[0])
			}
			return cli.ExactArgs("DEST")(command, args)
		},
		RunE: func(command *cobra.Command, args []string) error {
			via := args[0]
			if _, err := route.Parse(via, "to be saved"); err != nil {
				return cli.Usage(err)
			}
			saved := fmt.Sprintf("the bastion %q", via)
			if chosen != "" {
				saved += fmt.Sprintf(", in %s mode,", chosen)
			}
			return p.editCluster(func(file, cluster string) (kubeconfig.Edit, error) {
				return kubeconfig.SetBastion(command.Context(), file, cluster, via, string(chosen))
			}, "now has "+saved, "already has "+saved)
		},
	}
	command.Flags().Var(modeChoice(&chosen), "mode", "Save the cluster's `MODE` too: proxy or port")
	p.kube.AddTo(command.Flags())
	return command
}

func (p *plugin) unsetCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "unset [flags]",
		Short: "Forget a cluster's saved bastion",
		Long: `Forget the bastion that is saved for the current context's cluster, and its
mode. The kubeconfig is backed up, and nothing else in it changes.

Exit status: 0 done; 1 failed; 2 bad usage.`,
		Example: "  kubectl bastion unset --context prod",
		Args:    cli.ExactArgs(),
		RunE: func(command *cobra.Command, _ []string) error {
			return p.editCluster(func(file, cluster string) (kubeconfig.Edit, error) {
				return kubeconfig.UnsetBastion(command.Context(), file, cluster)
			}, "no longer has a bastion", "has no saved bastion")
		},
	}
	p.kube.AddTo(command.Flags())
	return command
}

// clusterEdit changes the named cluster in the file.
type clusterEdit func(file, cluster string) (kubeconfig.Edit, error)

// editCluster edits the file that defines the selected cluster, and says which outcome came of it.
func (p *plugin) editCluster(edit clusterEdit, changed, unchanged string) error {
	target, err := p.kube.Select()
	if err != nil {
		return err
	}
	file, cluster := target.Cluster.LocationOfOrigin, target.Context.Cluster
	if file == "" {
		err := errors.New("--server names no cluster of the kubeconfig")
		return cli.Hint(cli.Usage(err), "choose one with --context or --cluster")
	}
	result, err := edit(file, cluster)
	if err != nil {
		hint := cmp.Or(kubeflags.EditRemedy(file, err), "give the bastion with --via DEST or $KUBECTL_BASTION instead")
		return cli.Hint(fmt.Errorf("%s was not changed: %w", console.ShortPath(file), err), "%s", hint)
	}
	if result.Backup == "" {
		p.Out.Printf("Cluster \"%s\" %s in %s.\n", cluster, unchanged, console.ShortPath(file))
		return nil
	}
	p.Out.Printf("Cluster \"%s\" %s in %s.\n", cluster, changed, console.ShortPath(file))
	p.Err.Printf("The file as it was: %s\n", console.ShortPath(result.Backup))
	return nil
}
