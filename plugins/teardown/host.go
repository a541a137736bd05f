package teardown

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/pkg/teardown"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/route"
)

func (p *plugin) hostCommand() *cobra.Command {
	var allow allowFlag
	command := &cobra.Command{
		Use:   "host DEST [flags]",
		Short: "Clean a machine whose cluster or Node is gone",
		Long: `Clean a machine whose cluster or Node is gone. It is refused while the cluster
still lists the node, or answers and cannot be asked. One that holds etcd data
or a CA key needs --confirm, since a cluster that is silent may only be down.

DEST is [USER@]HOST[:PORT] or an ssh_config alias. No kubeconfig is needed, but
the current context's bastion is used if there is one, and each context that has
the machine's CA is asked about the node.

Exit status: 0 done and verified; 1 stopped part-way; 2 bad usage; 3 refused.`,
		Example: `  kubectl teardown host node1 --dry-run
  kubectl teardown host --via bastion ops@10.0.0.21
  kubectl teardown host cp1 --confirm 5ccc7b94 --backup ~/backups`,
		Args: cli.ExactArgs("DEST"),
		RunE: func(command *cobra.Command, args []string) error {
			return p.runHost(command.Context(), args[0], allow)
		},
	}
	p.addRunFlags(command, "The time that the machine gets")
	p.addConfirmFlags(command, "The `ID` that --dry-run prints, which stands for --yes", "Save the stopped etcd's data and the PKI in `DIR`")
	allow.addTo(command.Flags(), teardown.DiskFull)
	p.addAccessFlags(command)
	return command
}

func (p *plugin) runHost(ctx context.Context, dest string, allow allowFlag) error {
	codes, err := allow.codes()
	if err != nil {
		return err
	}
	if err := p.checkCanConfirm(); err != nil {
		return err
	}
	access, way, err := p.reachMachine(dest)
	if err != nil {
		return err
	}
	defer access.router.Close()
	selected, _ := p.kube.Select() // reachMachine has judged its error
	request := teardown.HostRequest{
		Way: way, BackupDir: string(p.backup), Allow: codes,
		Contexts: p.allContexts(selected), RouteOf: access.routesBeside(selected),
	}

	started := time.Now()
	facts, err := teardown.InspectHost(ctx, request)
	if err != nil {
		return err
	}
	defer facts.Close()
	return p.carryOut(ctx, teardown.NewPlan(facts), job{scope: scopeHost, preflight: time.Since(started)})
}

// allContexts has the selected one first, with its flags, unless that is nil.
func (p *plugin) allContexts(selected *kubeconfig.Target) []*kubeconfig.Target {
	var targets []*kubeconfig.Target
	if selected != nil {
		targets = append(targets, selected)
	}
	config, err := p.kube.Load()
	if err != nil {
		return targets
	}
	for _, name := range config.Contexts() {
		target, err := config.Select(clientcmd.ConfigOverrides{CurrentContext: name})
		if err == nil && (selected == nil || name != selected.Name) {
			targets = append(targets, target)
		}
	}
	return targets
}

// reachMachine takes the bastion from the kubeconfig if it can: with the cluster, that may be gone too.
// The caller closes the access's router.
func (p *plugin) reachMachine(text string) (*access, teardown.Way, error) {
	dest, err := route.ParseMachine(text)
	if err != nil {
		return nil, teardown.Way{}, err
	}
	access, err := p.newAccess(route.FinalIsMachine)
	if err != nil {
		return nil, teardown.Way{}, err
	}
	target, err := p.kube.Select()
	_, invalid := errors.AsType[*kubeconfig.InvalidError](err)
	switch {
	case err == nil:
		// The way to the machine does not lead through the API's proxy.
		target.Cluster.ProxyURL = ""
		access.route, err = access.router.Resolve(target)
	case len(p.kube.Given()) == 0 && !invalid:
		access.route, err = access.router.ResolveWithoutCluster()
	}
	if err != nil {
		access.router.Close()
		return nil, teardown.Way{}, cli.Usage(err)
	}
	p.Err.Status("Looking at " + dest.String())
	return access, access.wayTo(dest), nil
}
