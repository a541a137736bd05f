package kubeconfigaudit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"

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
	var diffs []kubeconfig.Diff
	for _, draft := range plan.Drafts {
		diffs = append(diffs, draft.Diffs()...)
	}
	p.printChange(plan.Steps, diffs, plan.Warnings)
	if proceed, err := p.confirm(ctx, writeQuestion); !proceed {
		return err
	}
	if err := plan.Prove(ctx); err != nil {
		return refused(err, "the server or a file changed meanwhile, and kubectl kubeconfig-audit names the cause")
	}
	return p.write(ctx, verb, plan.Drafts)
}

func (p *plugin) write(ctx context.Context, verb string, drafts []*kubeconfig.Draft) error {
	edits, err := p.commit(ctx, verb, drafts...)
	if err == nil && len(edits) > 0 {
		undo := []string{"kubectl", "kubeconfig-audit", "undo", audit.AsArgument(edits[0].Path)}
		p.Err.Printf("To take it back: %s\n", shellescape.QuoteCommand(undo))
	}
	return err
}

func (p *plugin) printChange(steps []audit.Step, diffs []kubeconfig.Diff, warnings []audit.Step) {
	for _, step := range steps {
		p.Out.Printf("%s %s  %s\n", p.Out.Warn("→"), p.Out.Strong(console.ShortPath(step.Subject)), step.What)
	}
	p.printDiffs(diffs)
	for _, warning := range warnings {
		p.Err.Warning("%s: %s.", warning.Subject, warning.What)
	}
}

func (p *plugin) printDiffs(diffs []kubeconfig.Diff) {
	for _, diff := range diffs {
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
	p.Out.Printf("\n")
}

// warnOfOpenFiles is for a change that puts a new key into files, whose modes stay as they are.
func (p *plugin) warnOfOpenFiles(diffs []kubeconfig.Diff) {
	for _, diff := range diffs {
		info, err := os.Stat(diff.File)
		// On Windows, a mode says nothing of the access list.
		if err == nil && info.Mode()&0o044 != 0 && runtime.GOOS != "windows" {
			chmod := shellescape.QuoteCommand([]string{"chmod", "--", "600", diff.File})
			p.Err.Warning("other users can read the file that gets the credential; to stop that: %s", chmod)
		}
	}
}

const writeQuestion = "Write this change?"

func (p *plugin) confirm(ctx context.Context, question string) (proceed bool, err error) {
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
	proceed, err = p.Confirm(ctx, question)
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
		outcome := "is done. Its backup: " + console.ShortPath(edit.Backup)
		switch {
		case edit.Backup != "":
		case verb == "undo":
			outcome = "is back."
		default:
			outcome = "is made."
		}
		p.Out.Printf("%s %s %s\n", p.Out.Good("✓"), console.ShortPath(edit.Path), outcome)
	}
	return edits, err
}

func refused(err error, hint string) error {
	if _, interrupted := errors.AsType[cli.Interrupt](err); interrupted {
		return err
	}
	return cli.WithStatus(cli.Hint(fmt.Errorf("%w; nothing was changed", err), "%s", hint), statusFindings)
}
