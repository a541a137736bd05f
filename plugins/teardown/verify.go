package teardown

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/kubectl-belay/belay/pkg/teardown"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/console"
)

func (p *plugin) verifyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "verify DEST... [flags]",
		Short: "List what is left on machines that would break a join",
		Long: `List what Kubernetes still has on each machine. It changes nothing, and is the
same check that ends every teardown.

Exit status: 0 nothing is left; 1 something is; 2 bad usage; 3 it cannot look at
one of the machines.`,
		Example: `  kubectl teardown verify node1
  kubectl teardown verify node1 node2 ops@10.0.0.23`,
		RunE: p.runVerify,
	}
	command.Flags().StringSlice("allow", nil, "") // for those who copy their teardown's flags: verify changes nothing
	_ = command.Flags().MarkHidden("allow")
	p.addAccessFlags(command)
	return command
}

// verdict is what verify has found on one machine.
type verdict struct {
	Dest     string             `json:"dest"`
	Blockers []teardown.Blocker `json:"blockers"`
	teardown.Leftovers
}

func (v verdict) isBlocked() bool    { return len(v.Blockers) > 0 }
func (v verdict) hasLeftovers() bool { return len(v.Items) > 0 }

type verifyDocument struct {
	SchemaVersion int `json:"schemaVersion"`
	// The verdict stands here too, where there is only one.
	*verdict
	Machines []verdict `json:"machines"`
}

func (p *plugin) runVerify(command *cobra.Command, dests []string) error {
	if len(dests) == 0 {
		return cli.Usage(errors.New("DEST is missing"))
	}
	access, ways, err := p.reachMachines(dests...)
	if err != nil {
		return err
	}
	defer access.router.Close()
	selected, _ := p.kube.Select() // reachMachines has judged its error
	request := teardown.HostRequest{Current: selected, RouteOf: access.routesBeside(selected), Plugins: access.pluginPolicy()}
	verdicts, err := verifyAll(command.Context(), request, ways)
	if err != nil {
		return err
	}
	if p.output == cli.JSON {
		document := verifyDocument{SchemaVersion: console.SchemaVersion, Machines: verdicts}
		if len(verdicts) == 1 {
			document.verdict = &verdicts[0]
		}
		if err := p.Out.JSON(document); err != nil {
			return err
		}
	} else {
		for _, v := range verdicts {
			p.printVerdict(v, len(verdicts) > 1, hostCommandLine(command, access.route, v.Dest, ""), p.wayOf(command, access))
		}
	}
	if at := slices.IndexFunc(verdicts, verdict.isBlocked); at >= 0 {
		blockers := verdicts[at].Blockers
		return cli.Hint(&teardown.BlockedError{Blockers: blockers}, "%s", blockers[0].Hint)
	}
	if slices.ContainsFunc(verdicts, verdict.hasLeftovers) {
		return statusStopped
	}
	return nil
}

func verifyAll(ctx context.Context, request teardown.HostRequest, ways []teardown.Way) ([]verdict, error) {
	verdicts := make([]verdict, len(ways))
	var group errgroup.Group
	group.SetLimit(clusterParallel)
	for i, way := range ways {
		group.Go(func() error {
			request := request
			request.Way = way
			left, err := teardown.VerifyHost(ctx, request)
			verdicts[i] = verdict{way.Dest, []teardown.Blocker{}, left}
			if blocked, isBlocked := errors.AsType[*teardown.BlockedError](err); isBlocked {
				verdicts[i].Blockers = blocked.Blockers
				verdicts[i].Leftovers = teardown.Leftovers{Items: []teardown.Item{}, Notes: []string{}}
				return nil
			}
			return err
		})
	}
	return verdicts, group.Wait()
}

// printVerdict takes the command that would clean the machine.
func (p *plugin) printVerdict(v verdict, isOneOfSeveral bool, clean string, way way) {
	out, dest := p.Out, p.Out.Strong(v.Dest)
	switch {
	case v.isBlocked() && isOneOfSeveral:
		out.Printf("%s %s was not verified: %s\n", out.Warn("!"), dest, v.Blockers[0].Message)
	case v.isBlocked():
	case v.hasLeftovers():
		out.Printf("%s %s still has %s:\n", out.Bad("✗"), dest, countItems(v.Items))
		out.Table(indent, itemRows(v.Items))
	default:
		out.Printf("%s %s has nothing of Kubernetes left.\n", out.Good("✓"), dest)
	}
	printNotes(out, v.Notes)
	if len(v.UntilReboot) > 0 {
		clean += " --reboot"
	}
	isOnMachine := func(item teardown.Item) bool { return item.Kind != teardown.KindMember }
	if slices.ContainsFunc(v.Items, isOnMachine) {
		p.Err.Printf("%s if it is in no cluster: %s\n", p.Err.Strong("hint:"), clean)
	}
	for _, member := range slices.DeleteFunc(slices.Clone(v.Items), isOnMachine) {
		p.Err.Printf("%s to remove its etcd member: %s\n", p.Err.Strong("hint:"), way.removeMember(member.Name))
	}
}
