package kubeconfigaudit

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/kubectl-belay/belay/pkg/audit"
	"github.com/kubectl-belay/belay/plugins/internal/route"
)

func (p *plugin) pruneCommand() *cobra.Command {
	var policy audit.PrunePolicy
	command := &cobra.Command{
		Use:   "prune [PATH] [flags]",
		Short: "Remove dead contexts, and retire stale installer folders",
		Long: `Remove the contexts whose cluster or user is missing, and the entries that only
they used. Others go only by their flag: unreachable is not dead, and the wrong
VPN can look like a rebuild. A context whose bastion failed never goes.

Where PATH is a folder, the same flags move the auth folder of a stale
installation to the backups. "undo" brings all of it back.

Exit status: 0 done; 1 refused; 2 bad usage, or prune could not run.`,
		Example: `  kubectl kubeconfig-audit prune
  kubectl kubeconfig-audit prune --ca-mismatch --dry-run
  kubectl kubeconfig-audit prune ocp --ca-mismatch --unreachable`,
		Args: optionalPath,
		RunE: func(command *cobra.Command, paths []string) error { return p.runPrune(command, paths, policy) },
	}
	flags := command.Flags()
	flags.BoolVar(&policy.CAMismatch, "ca-mismatch", false, "Also remove contexts whose cluster was rebuilt")
	flags.BoolVar(&policy.Unreachable, "unreachable", false, "Also remove contexts whose server does not answer")
	p.addEditFlags(flags)
	p.addLiveFlags(flags, "the last hop")
	return command
}

func (p *plugin) runPrune(command *cobra.Command, paths []string, policy audit.PrunePolicy) error {
	s, err := p.beginRepair(command, paths, route.FinalIsBastion)
	if err != nil {
		return err
	}
	defer s.router.Close()
	plan, err := audit.PlanPrune(command.Context(), s.sources, policy, s.options)
	p.Err.Status("")
	if errors.Is(err, audit.ErrNotRemovable) {
		return refused(err, "remove them by hand, or choose others with --context")
	} else if err != nil {
		return s.explain(err)
	}
	p.printLeft(plan.Left)
	switch {
	case len(plan.Steps) > 0:
		return p.carryOut(command.Context(), command.Name(), plan)
	case len(s.sources) == 1 && s.sources[0].Invalid != nil:
		return refused(s.sources[0].Invalid, plan.Left.Findings[0].Hint)
	}
	p.Out.Printf("There is nothing to prune.\n")
	return nil
}
