package teardown

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/pkg/sshclient"
	"github.com/kubectl-belay/belay/pkg/teardown"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/route"
)

type hostOptions struct {
	allow  allowFlag
	reboot bool
}

func (p *plugin) hostCommand() *cobra.Command {
	var o hostOptions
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
			return p.runHost(command, &o, args[0])
		},
	}
	p.addRunFlags(command, "The time that the machine gets")
	p.addConfirmFlags(command, "The `ID` that --dry-run prints, which replaces --yes", "Save the stopped etcd's data and the PKI in `DIR`")
	addRebootFlag(command.Flags(), &o.reboot)
	o.allow.addTo(command.Flags(), machineAllows()...)
	p.addAccessFlags(command)
	return command
}

func (p *plugin) runHost(command *cobra.Command, o *hostOptions, dest string) error {
	ctx := command.Context()
	codes, err := o.allow.codes()
	if err != nil {
		return err
	}
	if err := p.checkCanConfirm(); err != nil {
		return err
	}
	access, ways, err := p.reachMachines(dest)
	if err != nil {
		return err
	}
	defer access.router.Close()
	way := ways[0]
	selected, _ := p.kube.Select() // reachMachines has judged its error
	request := teardown.HostRequest{
		Way: way, BackupDir: string(p.backup), Allow: codes, Reboot: o.reboot,
		Contexts: p.allContexts(selected), Current: selected, RouteOf: access.routesBeside(selected),
		Plugins: access.pluginPolicy(),
	}

	started := time.Now()
	facts, err := teardown.InspectHost(ctx, request)
	if err != nil {
		return err
	}
	defer facts.Close()
	return p.carryOut(ctx, teardown.NewPlan(facts), job{
		scope: scopeHost, preflight: time.Since(started), way: p.wayOf(command, access),
		later: func(teardown.NodePlan) string { return hostCommandLine(command, access.route, way.Dest, "") },
	})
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

// reachMachines takes the bastion from the kubeconfig if it can: with the cluster, that may be gone too.
// The caller closes the access's router.
func (p *plugin) reachMachines(texts ...string) (*access, []teardown.Way, error) {
	dests := make([]sshclient.Route, len(texts))
	for i, text := range texts {
		var err error
		dests[i], err = route.ParseMachine(text)
		if err != nil {
			return nil, nil, err
		}
	}
	access, err := p.newAccess(route.FinalIsMachine)
	if err != nil {
		return nil, nil, err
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
		return nil, nil, cli.Usage(err)
	}
	ways := make([]teardown.Way, len(dests))
	for i, dest := range dests {
		ways[i] = access.wayTo(dest)
	}
	p.Err.Status("Looking at " + strings.Join(texts, ", "))
	return access, ways, nil
}
