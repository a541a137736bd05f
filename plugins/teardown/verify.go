package teardown

import (
	"context"
	"errors"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/kubectl-belay/belay/pkg/teardown"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/console"
)

func (p *plugin) verifyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "verify DEST [flags]",
		Short: "List what is left on a machine that would break a join",
		Long: `List what Kubernetes still has on a machine. It changes nothing, and is the
same check that ends every teardown.

Exit status: 0 nothing is left; 1 something is; 2 bad usage; 3 it cannot look.`,
		Example: "  kubectl teardown verify node1",
		Args:    cli.ExactArgs("DEST"),
		RunE: func(command *cobra.Command, args []string) error {
			return p.runVerify(command.Context(), args[0])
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

func (p *plugin) runVerify(ctx context.Context, dest string) error {
	access, way, err := p.reachMachine(dest)
	if err != nil {
		return err
	}
	defer access.router.Close()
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
