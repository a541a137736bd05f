package kubeconfigaudit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubectl-belay/belay/pkg/audit"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/console"
	"github.com/kubectl-belay/belay/plugins/internal/route"
)

func (p *plugin) addEditFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&p.dryRun, "dry-run", false, "Show the change, and write nothing")
	flags.BoolVarP(&p.yes, "yes", "y", false, "Do not ask")
}

// optionalPath takes what can be edited.
func optionalPath(command *cobra.Command, paths []string) error {
	if len(paths) > 0 && isStream(paths[0]) {
		return cli.Hint(cli.Usage(fmt.Errorf("%s is a stream, and cannot be edited", paths[0])), "save it to a file first")
	}
	if len(paths) > 1 {
		return cli.ExactArgs("PATH")(command, paths)
	}
	return nil
}

// beginRepair refuses kubectl's overrides, with which a proof would not be about the file.
func (p *plugin) beginRepair(command *cobra.Command, paths []string, final route.FinalHop) (*survey, error) {
	for _, given := range p.kube.Given() {
		if !slices.Contains([]string{"kubeconfig", "context", "namespace", "request-timeout", "cache-dir"}, given.Name) {
			return nil, cli.Hint(cli.Usage(fmt.Errorf("%s judges the file as it is, so it takes no --%s", command.Name(), given.Name)), "drop --%s", given.Name)
		}
	}
	s, err := p.begin(command, paths, final)
	if err != nil {
		return nil, err
	}
	for i, source := range s.sources {
		s.sources[i] = withNeighbours(source, p.kube.Listed())
		// Read again, a pipe would seem empty, and the contexts that draw on it would seem to dangle.
		for _, file := range s.sources[i].Files {
			if file != os.DevNull && isStream(file) {
				s.router.Close()
				return nil, cli.Hint(cli.Usage(fmt.Errorf("%s is a pipe, which %s would have to read twice", file, command.Name())), "save it to a file first")
			}
		}
	}
	return s, nil
}

// carryOut shows a plan that has steps, asks, proves it, and only then writes.
func (p *plugin) carryOut(ctx context.Context, verb string, plan *audit.Plan) error {
	for _, step := range plan.Steps {
		p.Out.Printf("%s %s  %s\n", p.Out.Warn("→"), p.Out.Strong(console.ShortPath(step.Subject)), step.What)
	}
	p.printDiffs(plan.Drafts...)
	if proceed, err := p.confirm(ctx); !proceed {
		return err
	}
	if err := plan.Prove(ctx); err != nil {
		return refused(err, "run the same command again")
	}
	edits, err := p.commit(ctx, verb, plan.Drafts...)
	if err == nil && len(edits) > 0 {
		p.Err.Printf("To take it back: %s\n", shellescape.QuoteCommand([]string{"kubectl", "kubeconfig-audit", "undo", audit.AsArgument(edits[0].Path)}))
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
		return false, cli.Hint(cli.Usage(errors.New("nothing was changed: there is no terminal to ask on")), "add --yes")
	}
	if proceed, err = p.Confirm(ctx, "Write this change?"); err == nil && !proceed {
		p.Err.Printf("Nothing was changed.\n")
		return false, statusFindings
	}
	return proceed, err
}

func (p *plugin) commit(ctx context.Context, verb string, drafts ...*kubeconfig.Draft) ([]kubeconfig.Edit, error) {
	edits, err := kubeconfig.Commit(ctx, "kubeconfig-audit "+verb, drafts...)
	if failed, ok := errors.AsType[*kubeconfig.WriteError](err); ok {
		return nil, cli.WithStatus(cli.Hint(fmt.Errorf("%s was not changed: %w", console.ShortPath(failed.Path), failed.Err), "%s", remedy(failed)), statusFindings)
	}
	for _, edit := range edits {
		if edit.Backup == "" {
			p.Out.Printf("%s %s is back.\n", p.Out.Good("✓"), console.ShortPath(edit.Path))
		} else {
			p.Out.Printf("%s %s is done. As it was: %s\n", p.Out.Good("✓"), console.ShortPath(edit.Path), console.ShortPath(edit.Backup))
		}
	}
	return edits, err
}

func remedy(failed *kubeconfig.WriteError) string {
	locked, isLocked := errors.AsType[*kubeconfig.LockedError](failed)
	switch {
	case isLocked:
		return "if no kubectl is running: rm " + shellescape.Quote(locked.Lock)
	case errors.Is(failed, kubeconfig.ErrChanged):
		return "run the same command again"
	case errors.Is(failed, kubeconfig.ErrBackupsInside):
		return "set $XDG_STATE_HOME to a folder outside it, for this command and for undo"
	case errors.Is(failed, kubeconfig.ErrReadOnly):
		return "if it may be changed: " + shellescape.QuoteCommand([]string{"chmod", "--", "u+w", failed.Path})
	}
	return "check the file, its folder and the free space, then run the same command again"
}

func refused(err error, hint string) error {
	if _, interrupted := errors.AsType[cli.Interrupt](err); interrupted {
		return err
	}
	return cli.WithStatus(cli.Hint(fmt.Errorf("nothing was changed: %w", err), "%s", hint), statusFindings)
}
