package teardown

import (
	"context"
	"errors"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/pkg/teardown"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/console"
	"github.com/kubectl-belay/belay/plugins/internal/route"
)

func (p *plugin) hostCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "host DEST [flags]",
		Short: "Clean a machine whose cluster or Node is gone",
		Long: `Clean a worker's machine whose cluster or Node is gone. It is refused while the
cluster, asked from the machine, still lists the node.

DEST is [USER@]HOST[:PORT] or an ssh_config alias. No kubeconfig is needed, but
the current context's bastion is used if there is one.`,
		Example: `  kubectl teardown host node1 --dry-run
  kubectl teardown host --via bastion ops@10.0.0.21`,
		Args: cli.ExactArgs("DEST"),
		RunE: func(command *cobra.Command, args []string) error {
			if err := p.checkCanConfirm(); err != nil {
				return err
			}
			return p.withMachine(command.Context(), args[0], p.runHost)
		},
	}
	p.addRunFlags(command)
	p.addAccessFlags(command)
	return command
}

func (p *plugin) runHost(ctx context.Context, way teardown.Way) error {
	started := time.Now()
	facts, err := teardown.InspectHost(ctx, way)
	if err != nil {
		return err
	}
	defer facts.Close()
	return p.carryOut(ctx, teardown.NewPlan(facts), job{hostOnly: true, preflight: time.Since(started)})
}

func (p *plugin) verifyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "verify DEST [flags]",
		Short: "List what is left on a machine that would break a join",
		Long: `List what Kubernetes still has on a machine, and exit 1 if there is anything.
It changes nothing, and is the same check that ends every teardown.`,
		Example: "  kubectl teardown verify node1",
		Args:    cli.ExactArgs("DEST"),
		RunE: func(command *cobra.Command, args []string) error {
			return p.withMachine(command.Context(), args[0], p.runVerify)
		},
	}
	p.addAccessFlags(command)
	return command
}

type verifyDocument struct {
	SchemaVersion int                `json:"schemaVersion"`
	Dest          string             `json:"dest"`
	Blockers      []teardown.Blocker `json:"blockers"`
	teardown.Leftovers
}

func (p *plugin) runVerify(ctx context.Context, way teardown.Way) error {
	left, err := teardown.Verify(ctx, way)
	blocked, isBlocked := errors.AsType[*teardown.BlockedError](err)
	if err != nil && !isBlocked {
		return err
	}
	if p.output == cli.JSON {
		document := verifyDocument{console.SchemaVersion, way.Dest, []teardown.Blocker{}, left}
		if isBlocked {
			document.Blockers, document.Leftovers = blocked.Blockers, teardown.Leftovers{Items: []teardown.Item{}, Notes: []string{}}
		}
		if err := p.Out.JSON(document); err != nil {
			return err
		}
	} else if !isBlocked {
		p.printLeftovers(way.Dest, left)
	}
	switch {
	case isBlocked:
		return cli.Hint(err, "%s", blocked.Blockers[0].Hint)
	case len(left.Items) > 0:
		return statusStopped
	}
	return nil
}

func (p *plugin) printLeftovers(dest string, left teardown.Leftovers) {
	if len(left.Items) == 0 {
		p.Out.Printf("%s %s has nothing of Kubernetes left.\n", p.Out.Good("✓"), p.Out.Strong(dest))
	} else {
		p.Out.Printf("%s %s still has %s:\n", p.Out.Bad("✗"), p.Out.Strong(dest), countItems(left.Items))
		p.Out.Table(indent, itemRows(left.Items))
	}
	printNotes(p.Out, left.Notes)
	if len(left.Items) > 0 {
		p.Err.Printf("%s if it is in no cluster: kubectl teardown host %s\n", p.Err.Strong("hint:"), shellescape.Quote(dest))
	}
}

// withMachine takes the bastion from the kubeconfig if it can: with the cluster, that may be gone too.
func (p *plugin) withMachine(ctx context.Context, text string, use func(context.Context, teardown.Way) error) error {
	dest, err := parseDest(text)
	if err != nil {
		return err
	}
	access, err := p.newAccess(route.FinalIsMachine)
	if err != nil {
		return err
	}
	defer access.router.Close()
	target, err := p.kube.Select()
	_, invalid := errors.AsType[*kubeconfig.InvalidError](err)
	switch {
	case err == nil:
		// The API is not asked here, so its proxy is no obstacle.
		target.Cluster.ProxyURL = ""
		access.route, err = access.router.Resolve(target)
	case len(p.kube.Given()) == 0 && !invalid:
		access.route, err = access.router.ResolveWithoutCluster()
	}
	if err != nil {
		return cli.Usage(err)
	}
	p.Err.Status("Looking at " + dest.String())
	return use(ctx, access.wayTo(dest))
}
