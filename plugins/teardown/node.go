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
	goal     teardown.Goal
	rolling  bool
	then     string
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

With --rolling, each node is replaced before the next goes. The command of
--then runs here, inside the tunnel, with $BELAY_NODE and $BELAY_NODE_ADDRESS.

Exit status: 0 done and verified; 1 stopped part-way; 2 bad usage; 3 refused.`,
		Example: `  kubectl teardown node node1 --dry-run
  kubectl teardown node node1 --force --delete-emptydir-data
  kubectl teardown node -l pool=old --parallel 3 --yes
  kubectl teardown node -l pool=old --surge --rolling --then ./rebuild.sh
  kubectl teardown node cp3
  kubectl teardown node dead1 --skip-host`,
		RunE: func(command *cobra.Command, names []string) error {
			if o.rolling {
				o.goal = teardown.GoalReplace
			}
			if command.Flags().Changed("then") {
				if err := checkThen(command.Context(), o.then); err != nil {
					return cli.Usage(err)
				}
			}
			return p.runNode(command, &o, names)
		},
	}
	p.addDrainFlags(command, &o, teardown.Allowable())
	flags := command.Flags()
	flags.BoolVar(&o.policy.SkipHost, "skip-host", false, "Leave the machines alone")
	addRebootFlag(flags, &o.policy.Reboot)
	flags.BoolVar(&o.rolling, "rolling", false, "Wait for a new Ready Node before the next one goes")
	flags.StringVar(&o.then, "then", "", "With --rolling, a `COMMAND` that replaces each machine")
	p.addAccessFlags(command)
	return command
}

// addDrainFlags adds those of the commands that evict pods.
func (p *plugin) addDrainFlags(command *cobra.Command, o *nodeOptions, allows []teardown.Code) {
	flags := command.Flags()
	flags.StringVarP(&o.selector, "selector", "l", "", "Choose the nodes by a label `SELECTOR`")
	p.addRunFlags(command, "The time that each node gets")
	flags.BoolVar(&o.policy.Force, "force", false, "Evict pods that nothing would recreate")
	flags.BoolVar(&o.policy.DeleteEmptyDirData, "delete-emptydir-data", false, "Evict pods that have emptyDir data")
	flags.BoolVar(&o.policy.DisableEviction, "disable-eviction", false, "Delete pods, whatever their disruption budgets say")
	flags.Bool("ignore-daemonsets", true, "") // for those who copy their drain command: they never block here
	_ = flags.MarkHidden("ignore-daemonsets")
	flags.BoolVar(&o.policy.Surge, "surge", false, "Start a Deployment's replacement before its pod goes")
	flags.BoolVar(&o.policy.WaitForJobs, "wait-for-jobs", false, "Let running Jobs end, within --timeout")
	flags.BoolVar(&o.policy.IgnoreReplacements, "ignore-replacements", false,
		"Evict an app's last Ready pod while another starts")
	o.allow.addTo(flags, allows...)
	flags.BoolVar(&o.policy.IgnoreNotFound, "ignore-not-found", false, "Count a Node that does not exist as done")
	o.addTo(flags, 1, "Reach a machine at `[NODE=]DEST`; repeatable")
}

func (p *plugin) runNode(command *cobra.Command, o *nodeOptions, names []string) error {
	ctx := command.Context()
	request, err := o.request(command.CommandPath(), names)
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
	if o.policy.SkipHost || o.goal == teardown.GoalDrain {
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
	way := p.wayOf(command, access)
	if err != nil {
		return way.completeError(err)
	}
	then := &thenCommand{console: p.Console, text: o.then}
	if o.then != "" {
		request.Then = then.run
	}

	started := time.Now()
	p.showLooking(request.Access, "Looking at the cluster and the machines")
	facts, err := teardown.Inspect(ctx, request)
	if err != nil {
		return way.completeError(access.explainAPI(target, err))
	}
	defer facts.Close()
	if o.then != "" && !p.dryRun {
		if err := then.open(ctx, p, access, target); err != nil {
			return err
		}
		defer then.close()
	}
	return p.carryOut(ctx, teardown.NewPlan(facts), job{
		goal: o.goal, context: target.Name, skipHost: o.policy.SkipHost, parallel: o.parallel, then: o.then,
		preflight: time.Since(started), way: way, later: laterCommand(ctx, command, request.Access, access.route),
	})
}

func (o *nodeOptions) request(commandPath string, names []string) (request teardown.Request, err error) {
	switch {
	case len(names) == 0 && o.selector == "":
		return request, cli.Hint(errors.New("no node is named"), "%s NAME, or -l SELECTOR", commandPath)
	case len(names) > 0 && o.selector != "":
		return request, errors.New("both names and -l choose the nodes")
	case o.policy.SkipHost && o.policy.Reboot:
		return request, errors.New("--reboot needs the machines, which --skip-host leaves alone")
	case o.then != "" && !o.rolling:
		return request, cli.Hint(errors.New("--then is for nodes that go one at a time"), "add --rolling")
	case o.goal.TakesTurns() && o.parallel > 1:
		return request, cli.Hint(errors.New("each node is brought back before the next goes"), "leave out --parallel")
	case o.selector != "":
		// One that is only spaces would match every node.
		request.Selector, err = labels.Parse(o.selector)
		if err != nil || request.Selector.Empty() {
			return request, cli.Hint(fmt.Errorf("%q is not a label selector", o.selector), "write it as in kubectl: -l pool=old")
		}
	}
	request.Names = nodeNames(names)
	request.Policy = o.policy
	request.Goal = o.goal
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
