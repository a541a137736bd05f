package kubeconfigaudit

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubectl-belay/belay/pkg/audit"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/console"
	"github.com/kubectl-belay/belay/plugins/internal/kubeflags"
)

func (p *plugin) addEditFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&p.dryRun, "dry-run", false, "Show the change, and write nothing")
	flags.BoolVarP(&p.yes, "yes", "y", false, "Do not ask; needed without a terminal")
}

// optionalPath takes what can be edited.
func optionalPath(command *cobra.Command, paths []string) error {
	if len(paths) > 0 && isStream(paths[0]) {
		return cli.Hint(cli.Usage(fmt.Errorf("%s is a stream, and cannot be edited", paths[0])),
			"save it to a file first")
	}
	if len(paths) > 1 {
		return cli.ExactArgs("PATH")(command, paths)
	}
	return nil
}

// carryOut shows a plan that has steps, asks, proves it, and only then writes.
func (p *plugin) carryOut(ctx context.Context, verb string, plan *audit.Plan) error {
	for _, step := range plan.Steps {
		p.Out.Printf("%s %s  %s\n", p.Out.Warn("→"), p.Out.Strong(console.ShortPath(step.Subject)), step.What)
	}
	p.printDiffs(plan.Drafts...)
	for _, warning := range plan.Warnings {
		p.Err.Warning("%s: %s.", warning.Subject, warning.What)
	}
	if proceed, err := p.confirm(ctx); !proceed {
		return err
	}
	if err := plan.Prove(ctx); err != nil {
		return refused(err, "run the same command again")
	}
	edits, err := p.commit(ctx, verb, plan.Drafts...)
	if err == nil && len(edits) > 0 {
		undo := []string{"kubectl", "kubeconfig-audit", "undo", audit.AsArgument(edits[0].Path)}
		p.Err.Printf("To take it back: %s\n", shellescape.QuoteCommand(undo))
	}
	return err
}

func (p *plugin) printDiffs(drafts ...*kubeconfig.Draft) {
	for _, draft := range drafts {
		for _, diff := range draft.Diffs() {
			p.Out.Printf("\n%s\n", p.Out.Strong("--- "+console.ShortPath(diff.File)))
			for _, line := range diff.Lines {
				switch line[0] {
				case '-':
					p.Out.Printf("%s\n", p.Out.Bad(line))
				case '+':
					p.Out.Printf("%s\n", p.Out.Good(line))
				default:
					p.Out.Printf("%s\n", line)
				}
			}
		}
	}
	p.Out.Printf("\n")
}

func (p *plugin) confirm(ctx context.Context) (proceed bool, err error) {
	switch {
	case p.dryRun:
		p.Out.Printf("Nothing was changed, since this is a dry run.\n")
		return false, nil
	case p.yes:
		return true, nil
	case !p.HasTerminal():
		return false, cli.Hint(cli.Usage(errors.New("there is no terminal to confirm on; nothing was changed")),
			"add --yes")
	}
	proceed, err = p.Confirm(ctx, "Write this change?")
	if err == nil && !proceed {
		p.Err.Printf("Nothing was changed.\n")
		return false, statusFindings
	}
	return proceed, err
}

func (p *plugin) commit(ctx context.Context, verb string, drafts ...*kubeconfig.Draft) ([]kubeconfig.Edit, error) {
	edits, err := kubeconfig.Commit(ctx, "kubeconfig-audit "+verb, drafts...)
	if failed, ok := errors.AsType[*kubeconfig.WriteError](err); ok {
		hint := cmp.Or(kubeflags.EditRemedy(failed.Path, failed),
			"check the file, its folder and the free space, then run the same command again")
		err = fmt.Errorf("%s was not changed: %w", console.ShortPath(failed.Path), failed.Err)
		return nil, cli.WithStatus(cli.Hint(err, "%s", hint), statusFindings)
	}
	for _, edit := range edits {
		if edit.Backup == "" {
			p.Out.Printf("%s %s is back.\n", p.Out.Good("✓"), console.ShortPath(edit.Path))
		} else {
			p.Out.Printf("%s %s is done. As it was: %s\n", p.Out.Good("✓"), console.ShortPath(edit.Path),
				console.ShortPath(edit.Backup))
		}
	}
	return edits, err
}

func refused(err error, hint string) error {
	if _, interrupted := errors.AsType[cli.Interrupt](err); interrupted {
		return err
	}
	return cli.WithStatus(cli.Hint(fmt.Errorf("%w; nothing was changed", err), "%s", hint), statusFindings)
}
