package kubeconfigaudit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/console"
)

func (p *plugin) undoCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "undo [PATH] [flags]",
		Short: "Take back Belay's last edit, byte for byte",
		Long: `Take back the last edit that a Belay plugin made to PATH, to anything beneath
it, or to the files that kubectl would read, with all that the same command
changed. Run it again to go further back.

It warns before it discards a later change, and backs that up too.

Exit status: 0 done; 1 refused, or there is nothing to undo; 2 bad usage.`,
		Example: `  kubectl kubeconfig-audit undo
  kubectl kubeconfig-audit undo ocp --yes`,
		Args: optionalPath,
		RunE: func(command *cobra.Command, paths []string) error { return p.runUndo(command.Context(), paths) },
	}
	p.addEditFlags(command.Flags())
	p.kube.AddFileTo(command.Flags())
	return command
}

func (p *plugin) runUndo(ctx context.Context, paths []string) error {
	if len(paths) == 0 {
		paths = p.kube.Files()
	} else if *p.kube.KubeConfig != "" {
		return cli.Hint(cli.Usage(errors.New("both --kubeconfig and a PATH name what to restore")), "give one")
	}
	reversal, err := kubeconfig.Undo(paths...)
	switch {
	case errors.Is(err, kubeconfig.ErrNoBackup):
		return refused(fmt.Errorf("%w for %s", err, console.ShortPaths(paths)),
			"name the file or the folder that was edited: kubectl kubeconfig-audit undo PATH")
	case errors.Is(err, kubeconfig.ErrNewerBackup):
		return refused(err, "kubectl krew upgrade")
	case err != nil:
		return refused(err, "the copies are plain files: look in the backups, and restore one by hand")
	}
	p.Out.Printf("%s undo `%s` of %s\n", p.Out.Warn("→"), reversal.Reason, reversal.Time.Local().Format(time.DateTime))
	for _, folder := range reversal.Folders {
		p.Out.Printf("%s %s  bring the folder back\n", p.Out.Warn("→"), p.Out.Strong(console.ShortPath(folder)))
	}
	for _, file := range reversal.Removes {
		p.Out.Printf("%s %s  remove the file, which that command made\n", p.Out.Warn("→"),
			p.Out.Strong(console.ShortPath(file)))
	}
	p.printDiffs(reversal.Draft.Diffs())
	for _, path := range reversal.Discards {
		p.Err.Warning("%s has changed since that edit. This discards the later change, and keeps it in the backups.",
			console.ShortPath(path))
	}
	if proceed, err := p.confirm(ctx, writeQuestion); !proceed {
		return err
	}
	_, err = p.commit(ctx, "undo", reversal.Draft)
	return err
}
