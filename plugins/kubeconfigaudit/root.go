// Package kubeconfigaudit is the `kubectl kubeconfig-audit` plugin.
package kubeconfigaudit

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubectl-belay/belay/pkg/audit"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/completion"
	"github.com/kubectl-belay/belay/plugins/internal/console"
	"github.com/kubectl-belay/belay/plugins/internal/kubeflags"
	"github.com/kubectl-belay/belay/plugins/internal/route"
)

const (
	// statusFindings is also that of a repair that was refused.
	statusFindings cli.Status = 1
	statusNotRun   cli.Status = 2
)

type plugin struct {
	*console.Console
	kube       *kubeflags.Flags
	route      route.Flags
	timeout    cli.Timeout
	warnWithin length
	runPlugins bool

	output  cli.Output
	failOn  threshold
	offline bool

	dryRun, yes bool
}

// Main runs the plugin with the process's own streams, and gives its exit status.
func Main(args []string) int {
	// client-go's loader copies a file several times over. At the default pace the heap is twice what is live.
	debug.SetGCPercent(25)
	p := &plugin{
		Console: console.New(),
		kube:    kubeflags.New(),
		timeout: cli.Timeout(audit.DefaultTimeout),
		failOn:  failOnError,
	}
	root := p.rootCommand()
	root.AddCommand(p.fixCommand(), p.renewCommand(), p.importCommand(), p.pruneCommand(), p.undoCommand(),
		completion.Command(root.Name(), p.Console))
	cli.SetUpRoot(root)
	if completion.Asked(args) {
		return completion.Answer(root, args, p.completions())
	}
	return cli.Run(root, p.Console, args, func(*cobra.Command) cli.Statuses {
		return cli.Statuses{Usage: statusNotRun, Failure: statusNotRun}
	})
}

func (p *plugin) rootCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "kubeconfig-audit [PATH...] [flags]",
		Long: `Check every context of a kubeconfig against its live server, directly or
through its bastion, and name the root cause of whatever would stop kubectl.
Warn of each certificate and token that is about to expire.

A PATH is a file, a folder to search, or - for standard input. Without one, the
files that kubectl would read are checked. Nothing is written, and no credential
goes to a server that fails verification.

Exit status: 0 nothing reaches --fail-on; 1 something does; 2 bad usage, or the
audit could not run.`,
		Example: `  kubectl kubeconfig-audit
  kubectl kubeconfig-audit --context prod -o json
  kubectl kubeconfig-audit --via ops@bastion.example.com old.kubeconfig
  kubectl kubeconfig-audit --offline --warn-within 30d --fail-on expiring team/
  kubectl kubeconfig-audit fix --context prod --from-host cp1`,
		Args: noMistypedCommand,
		RunE: p.runAudit,
	}
	flags := command.Flags()
	flags.BoolVar(&p.offline, "offline", false, "Open no connection, and check only what the files show")
	flags.Var(cli.Choice(&p.failOn, failOnError, failOnExpiring, failOnWarning, failNever), "fail-on",
		"The least severe `LEVEL` that exits 1: error, expiring, warning or never")
	p.addNoticeFlag(flags)
	p.output.AddTo(flags)
	p.addLiveFlags(flags, "the last hop")
	return command
}

// noMistypedCommand takes any PATH but one that is absent, and close to a command's name.
func noMistypedCommand(root *cobra.Command, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	meant := cli.ClosestCommand(root, paths[0])
	if _, err := os.Lstat(paths[0]); err == nil || meant == "" {
		return nil
	}
	return cli.Hint(cli.Usage(fmt.Errorf("%q is neither a command nor a file", paths[0])), "did you mean: %s %s",
		root.CommandPath(), meant)
}

func (p *plugin) addNoticeFlag(flags *pflag.FlagSet) {
	flags.Var(&p.warnWithin, "warn-within", "Count a certificate or a token as expiring within this time, such as 30d")
}

// addLiveFlags adds those of every command that asks the servers.
func (p *plugin) addLiveFlags(flags *pflag.FlagSet, finalHop string) {
	flags.Var(&p.timeout, "timeout", "The time that each server, and each credential plugin, gets to answer")
	flags.BoolVar(&p.runPlugins, "exec-credentials", false, "Run the credential plugins that your kuberc allows")
	p.kube.AddKubercTo(flags)
	p.route.AddTo(flags, finalHop)
	p.kube.AddTo(flags)
	kubeflags.Show(flags, "context", "Only the context `NAME`")
}

func (p *plugin) runAudit(command *cobra.Command, paths []string) error {
	if p.offline && p.runPlugins {
		return cli.Hint(cli.Usage(errors.New("--offline runs no credential plugin, since it may open connections")),
			"drop --offline or --exec-credentials")
	}
	s, err := p.begin(command, paths, route.FinalIsBastion)
	if err != nil {
		return err
	}
	defer s.router.Close()
	reports, err := audit.Run(command.Context(), s.sources, s.options)
	p.Err.Status("")
	if err != nil {
		return s.explain(err)
	}
	if err := p.print(reports); err != nil {
		return err
	}
	if slices.ContainsFunc(reports, p.failOn.isReachedBy) {
		return statusFindings
	}
	return nil
}
