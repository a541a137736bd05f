package teardown

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubectl-belay/belay/pkg/sshclient"
	"github.com/kubectl-belay/belay/pkg/teardown"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/route"
)

type nodeOptions struct {
	machineOptions
	policy   teardown.Policy
	selector string
}

func (p *plugin) nodeCommand() *cobra.Command {
	var o nodeOptions
	command := &cobra.Command{
		Use:     "node NAME... | -l SELECTOR [flags]",
		Aliases: []string{"nodes"},
		Short:   "Drain nodes, clean their machines, and delete their Nodes",
		Long: `Drain nodes, clean their machines over SSH, verify that, and delete their Nodes.
Volume data, unknown files, images and your own firewall rules stay. A control
plane also leaves etcd, if the others keep their quorum.

A machine is reached by its ssh_config entry, if that sets a HostName or a
proxy, and else at the Node's InternalIP. The login needs root or sudo.

Exit status: 0 done and verified; 1 stopped part-way; 2 bad usage; 3 refused.`,
		Example: `  kubectl teardown node node1 --dry-run
  kubectl teardown node node1 --force --delete-emptydir-data
  kubectl teardown node -l pool=old --parallel 3 --yes
  kubectl teardown node cp3
  kubectl teardown node dead1 --skip-host`,
		RunE: func(command *cobra.Command, names []string) error { return p.runNode(command, &o, names) },
	}
	flags := command.Flags()
	flags.StringVarP(&o.selector, "selector", "l", "", "Choose the nodes by a label `SELECTOR`")
	p.addRunFlags(command, "The time that each node gets")
	flags.BoolVar(&o.policy.Force, "force", false, "Evict pods that nothing would recreate")
	flags.BoolVar(&o.policy.DeleteEmptyDirData, "delete-emptydir-data", false, "Evict pods that have emptyDir data")
	flags.BoolVar(&o.policy.DisableEviction, "disable-eviction", false, "Delete pods, whatever their disruption budgets say")
	flags.Bool("ignore-daemonsets", true, "") // for those who copy their drain command: they never block here
	_ = flags.MarkHidden("ignore-daemonsets")
	o.allow.addTo(flags, teardown.Allowable()...)
	flags.BoolVar(&o.policy.SkipHost, "skip-host", false, "Leave the machines alone")
	addRebootFlag(flags, &o.policy.Reboot)
	flags.BoolVar(&o.policy.IgnoreNotFound, "ignore-not-found", false, "Take an absent Node as done")
	o.addTo(flags, 1, "Reach a machine at `[NODE=]DEST`; repeatable")
	p.addAccessFlags(command)
	return command
}

func (p *plugin) runNode(command *cobra.Command, o *nodeOptions, names []string) error {
	ctx := command.Context()
	request, err := o.request(names)
	if err != nil {
		return cli.Usage(err)
	}
	dests, err := parseSSHHosts(o.sshHosts, request.Names)
	if err != nil {
		return cli.Usage(err)
	}
	if err := p.checkCanConfirm(); err != nil {
		return err
	}
	final := route.FinalIsMachine
	if o.policy.SkipHost {
		final = route.FinalIsBastion
	}
	access, err := p.newAccess(final)
	if err != nil {
		return err
	}
	defer access.router.Close()
	target, err := p.kube.Select()
	if err != nil {
		return cli.Usage(err)
	}
	request.Access, err = access.toCluster(ctx, target, dests)
	if err != nil {
		return err
	}

	started := time.Now()
	p.Err.Status("Looking at the cluster and the machines")
	facts, err := teardown.Inspect(ctx, request)
	if err != nil {
		return access.explainAPI(target, err)
	}
	defer facts.Close()
	return p.carryOut(ctx, teardown.NewPlan(facts), job{
		where: fmt.Sprintf(" from context %q", target.Name), skipHost: o.policy.SkipHost, parallel: o.parallel, preflight: time.Since(started),
		later: laterCommand(ctx, command, request.Access, access.route),
	})
}

func (o *nodeOptions) request(names []string) (request teardown.Request, err error) {
	switch {
	case len(names) == 0 && o.selector == "":
		return request, cli.Hint(errors.New("no node is named"), "kubectl teardown node NAME, or -l SELECTOR")
	case len(names) > 0 && o.selector != "":
		return request, errors.New("both names and -l choose the nodes")
	case o.policy.SkipHost && o.policy.Reboot:
		return request, errors.New("--reboot needs the machines, which --skip-host leaves alone")
	case o.selector != "":
		// One that is only spaces would match every node.
		request.Selector, err = labels.Parse(o.selector)
		if err != nil || request.Selector.Empty() {
			return request, cli.Hint(fmt.Errorf("%q is not a label selector", o.selector), "write it as in kubectl: -l pool=old")
		}
	}
	request.Names, request.Policy = nodeNames(names), o.policy
	request.Policy.GracePeriod, err = o.check()
	if err != nil {
		return request, err
	}
	request.Policy.Allow, err = o.allow.codes()
	return request, err
}

// nodeNames also takes what `kubectl get nodes -o name` prints.
func nodeNames(args []string) []string {
	names := make([]string, len(args))
	for i, arg := range args {
		names[i] = strings.TrimPrefix(arg, "node/")
	}
	return names
}

// parseSSHHosts takes no names where a selector chooses the nodes.
func parseSSHHosts(values, names []string) (map[string]sshclient.Route, error) {
	dests := map[string]sshclient.Route{}
	for _, value := range values {
		node, dest, named := strings.Cut(value, "=")
		switch {
		case !named && len(names) != 1:
			return nil, cli.Hint(errors.New("--ssh-host does not say which node it is for"), "write it as --ssh-host NODE=%s", value)
		case !named:
			node, dest = names[0], value
		case len(names) > 0 && !slices.Contains(names, node):
			return nil, fmt.Errorf("--ssh-host is for %q, which is not among the nodes", node)
		}
		var err error
		dests[node], err = route.ParseMachine(dest)
		if err != nil {
			return nil, err
		}
	}
	return dests, nil
}
