package teardown

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/pkg/sshclient"
	"github.com/kubectl-belay/belay/pkg/teardown"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/route"
)

const (
	clusterParallel = 8
	showClusterID   = "kubectl teardown cluster --dry-run shows the plan and the ID"
)

type clusterOptions struct {
	machineOptions
	skipUnreachable, keepKubeconfig, reboot bool
	installDir                              string
}

func (p *plugin) clusterCommand() *cobra.Command {
	var o clusterOptions
	command := &cobra.Command{
		Use:   "cluster --confirm ID [flags]",
		Short: "Clean every machine of a cluster, and retire its contexts",
		Long: `Release a cluster's load balancers, clean its workers and then its control
planes, and retire its contexts from your kubeconfig. Volumes and their data
stay. After an interruption the same command finishes, even without the API.

ID is the first 8 digits of kube-system's UID, and --dry-run prints it. Name
each controller that is not a Node with --ssh-host.

Exit status: 0 done and verified; 1 stopped part-way; 2 bad usage; 3 refused.`,
		Example: `  kubectl teardown cluster --dry-run
  kubectl teardown cluster --confirm 1a2b3c4d --backup ~/backups
  kubectl teardown cluster --confirm 1a2b3c4d --ssh-host controller-0`,
		Args: cli.ExactArgs(),
		RunE: func(command *cobra.Command, _ []string) error { return p.runCluster(command, &o) },
	}
	flags := command.Flags()
	p.addRunFlags(command, "The time that each node or other step gets")
	flags.Lookup("yes").Hidden = true // it is taken, but is not enough
	p.addConfirmFlags(command, "The cluster's `ID`, which replaces --yes", "First save etcd and the control planes' files in `DIR`")
	flags.BoolVar(&o.skipUnreachable, "skip-unreachable", false, "Leave out the machines that cannot be reached")
	flags.BoolVar(&o.keepKubeconfig, "keep-kubeconfig", false, "Leave your kubeconfig and --install-dir alone")
	flags.StringVar(&o.installDir, "install-dir", "", "Retire the auth folder of this installer's `DIR` too")
	addRebootFlag(flags, &o.reboot)
	o.allow.addTo(flags, machineAllows()...)
	o.addTo(flags, clusterParallel, "Reach a machine at `[NODE=]DEST`; a DEST alone is a controller that is not a Node; repeatable")
	p.addAccessFlags(command)
	return command
}

func (p *plugin) runCluster(command *cobra.Command, o *clusterOptions) error {
	ctx := command.Context()
	request, dests, err := p.clusterRequest(o)
	if err != nil {
		return p.wayOf(command, &access{final: route.FinalIsMachine}).completeError(cli.Usage(err))
	}
	access, err := p.newAccess(route.FinalIsMachine)
	if err != nil {
		return err
	}
	defer access.router.Close()
	// A teardown that got to its end has retired the context that it began with.
	target, noTarget := p.kube.Select()
	if noTarget == nil {
		request.Access, err = access.toCluster(ctx, target, dests)
	} else {
		access.route, err = access.router.ResolveWithoutCluster()
		request.Access = access.toMachines(dests)
	}
	way := p.wayOf(command, access)
	if err != nil {
		return way.completeError(err)
	}
	if !o.keepKubeconfig {
		request.Local = teardown.Local{Kubeconfigs: p.kube.Files(), InstallDir: o.installDir, RouteOf: access.routesBeside(target)}
		request.Local.Plugins = access.pluginPolicy()
	}

	started := time.Now()
	p.showLooking(request.Access, "Looking at the cluster and the machines")
	facts, err := teardown.InspectCluster(ctx, request)
	local, isLocal := errors.AsType[*teardown.LocalError](err)
	switch {
	case errors.Is(err, teardown.ErrWrongID):
		const format = "%s is not the ID of the cluster at %s (context %q); nothing was changed"
		err = fmt.Errorf(format, p.id, target.Address(), target.Name)
		return cli.Hint(cli.Usage(err), "%s", way.complete(showClusterID))
	case isLocal:
		return cli.Hint(fmt.Errorf("%w; nothing was changed", local), "mend that, or add --keep-kubeconfig")
	case errors.Is(err, teardown.ErrNoRecord):
		return cli.Usage(noTarget)
	case err != nil:
		return way.completeError(offerHost(access.explainAPI(target, err)))
	}
	defer facts.Close()
	return p.carryOut(ctx, teardown.NewPlan(facts), job{
		scope: scopeCluster, parallel: o.parallel, preflight: time.Since(started), way: way,
		later: laterCommand(ctx, command, request.Access, access.route),
	})
}

func (p *plugin) clusterRequest(o *clusterOptions) (request teardown.ClusterRequest, dests map[string]sshclient.Route, err error) {
	if p.id == "" && !p.dryRun {
		return request, nil, cli.Hint(errors.New("a cluster's teardown needs --confirm ID"), showClusterID)
	}
	if info, err := os.Stat(o.installDir); o.installDir != "" && (err != nil || !info.IsDir()) {
		return request, nil, fmt.Errorf("--install-dir %s is not a folder", o.installDir)
	}
	request = teardown.ClusterRequest{
		ID: string(p.id), SkipUnreachable: o.skipUnreachable, BackupDir: string(p.backup), Reboot: o.reboot,
	}
	request.GracePeriod, err = o.check()
	if err != nil {
		return request, nil, err
	}
	request.Allow, err = o.allow.codes()
	if err != nil {
		return request, nil, err
	}
	dests, err = parseClusterHosts(o.sshHosts)
	request.Hosts = slices.Sorted(maps.Keys(dests))
	return request, dests, err
}

// parseClusterHosts calls a machine that is no Node by its DEST.
func parseClusterHosts(values []string) (map[string]sshclient.Route, error) {
	dests := map[string]sshclient.Route{}
	for _, value := range values {
		name, dest, named := strings.Cut(value, "=")
		if !named {
			dest = value
		} else if name == "" {
			return nil, fmt.Errorf("--ssh-host %s names no node", value)
		}
		var err error
		dests[name], err = route.ParseMachine(dest)
		if err != nil {
			return nil, err
		}
	}
	return dests, nil
}

// routesBeside gives each other context its own saved bastion, whatever --via says: private addresses repeat.
func (a *access) routesBeside(selected *kubeconfig.Target) func(*kubeconfig.Target) (string, teardown.DialFunc, error) {
	return func(target *kubeconfig.Target) (string, teardown.DialFunc, error) {
		way := a.route
		saved, err := kubeconfig.SavedBastion(target.Cluster)
		switch {
		case selected != nil && target.Context.Cluster == selected.Context.Cluster && target.Cluster.LocationOfOrigin == selected.Cluster.LocationOfOrigin:
			err = nil
		case err != nil, saved.Via != "" && saved.Via == way.Via.String():
		case saved.Via == "":
			way, err = a.router.Resolve(target)
		default:
			way = route.Bastion{Origin: fmt.Sprintf("saved for cluster %q", target.Context.Cluster)}
			way.Via, err = route.Parse(saved.Via, way.Origin)
		}
		if err != nil || len(way.Via) == 0 {
			return "", nil, err
		}
		return way.Via.String(), a.router.Hosts(way), nil
	}
}

// offerHost adds the way on for a cluster whose API will never answer again.
func offerHost(err error) error {
	hint := cli.HintOf(err)
	if hint == "" {
		return err
	}
	return cli.Hint(err, "%s; if the cluster is gone for good, clean each machine with kubectl teardown host DEST", hint)
}
