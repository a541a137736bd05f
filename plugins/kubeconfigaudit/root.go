// Package kubeconfigaudit is the `kubectl kubeconfig-audit` plugin.
package kubeconfigaudit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubectl-belay/belay/pkg/audit"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/console"
	"github.com/kubectl-belay/belay/plugins/internal/kubeflags"
	"github.com/kubectl-belay/belay/plugins/internal/route"
)

const (
	statusFindings cli.Status = 1
	statusNotRun   cli.Status = 2
)

type plugin struct {
	*console.Console
	kube    *kubeflags.Flags
	route   route.Flags
	output  cli.Output
	timeout cli.Timeout
	failOn  threshold
}

// Main runs the plugin with the process's own streams, and gives its exit status.
func Main(args []string) int {
	p := &plugin{Console: console.New(), kube: kubeflags.New(), timeout: cli.Timeout(audit.DefaultTimeout), failOn: failOnError}
	root := p.rootCommand()
	cli.SetUpRoot(root)
	return cli.Run(root, p.Console, args, func(*cobra.Command) cli.Statuses {
		return cli.Statuses{Usage: statusNotRun, Failure: statusNotRun}
	})
}

func (p *plugin) rootCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "kubeconfig-audit [PATH...] [flags]",
		Long: `Check every context of a kubeconfig against its live server, directly or
through its bastion, and name the root cause of whatever would stop kubectl.

A PATH is a file, or - for standard input. Without one, the files that kubectl
would read are checked. Nothing is written, no credential plugin is run, and no
credential goes to a server that fails verification.

Exit status: 0 if nothing reaches --fail-on, 1 if something does, and 2 if the
audit could not run.`,
		Example: `  kubectl kubeconfig-audit
  kubectl kubeconfig-audit --context prod -o json
  kubectl kubeconfig-audit --via ops@bastion.example.com old.kubeconfig`,
		Args: cobra.ArbitraryArgs,
		RunE: func(command *cobra.Command, paths []string) error { return p.run(command.Context(), paths) },
	}
	flags := command.Flags()
	flags.Var(&p.timeout, "timeout", "The time that each server gets to answer")
	flags.Var(&p.failOn, "fail-on", "The least severe `LEVEL` that exits 1: error, warning or never")
	p.output.AddTo(flags)
	p.route.AddTo(flags, "the last hop")
	p.kube.AddTo(flags)
	p.kube.Show("context", "Check only the context `NAME`")
	return command
}

func (p *plugin) run(ctx context.Context, paths []string) error {
	p.route.Timeout = cmp.Or(p.route.Timeout, p.timeout)
	router, err := route.NewRouter(&p.route, route.FinalIsBastion, p.Console)
	if err != nil {
		return err
	}
	defer router.Close()
	sources, err := p.load(paths)
	if err != nil {
		return err
	}
	reports, err := p.auditAll(ctx, sources, router)
	if err != nil {
		return err
	}
	if err := p.print(reports); err != nil {
		return err
	}
	if slices.ContainsFunc(reports, p.failOn.isReachedBy) {
		return statusFindings
	}
	return nil
}

// auditAll gives a report for each source that has the context that was asked for.
func (p *plugin) auditAll(ctx context.Context, sources []source, router *route.Router) ([]audit.Report, error) {
	options := audit.Options{
		Overrides: p.kube.Overrides(),
		Timeout:   time.Duration(p.timeout),
		Route: func(ctx context.Context, target *kubeconfig.Target) (audit.Route, error) {
			return auditRoute(ctx, router, target)
		},
		Progress: func(done, total int) { p.Err.Status(fmt.Sprintf("Checked %d of %d contexts", done, total)) },
	}
	defer p.Err.Status("")
	p.Err.Status("Checking")
	reports, failures := make([]audit.Report, len(sources)), make([]error, len(sources))
	var group sync.WaitGroup
	for i, s := range sources {
		group.Go(func() { reports[i], failures[i] = s.audit(ctx, options) })
	}
	group.Wait()

	var found []audit.Report
	for i, err := range failures {
		missing, isMissing := errors.AsType[*kubeconfig.MissingError](err)
		switch {
		case err == nil:
			found = append(found, reports[i])
		case !isMissing:
			return nil, err
		case missing.Kind != kubeconfig.KindContext || !slices.Contains(failures, nil):
			return nil, kubeflags.ExplainSelect(sources[i].config, err)
		}
	}
	return found, nil
}

// threshold is the value of --fail-on.
type threshold string

const (
	failOnError   threshold = "error"
	failOnWarning threshold = "warning"
	failNever     threshold = "never"
)

func (t *threshold) String() string { return string(*t) }
func (t *threshold) Type() string   { return "level" }

func (t *threshold) Set(value string) error {
	if *t = threshold(value); !slices.Contains([]threshold{failOnError, failOnWarning, failNever}, *t) {
		return errors.New("use error, warning or never")
	}
	return nil
}

func (t *threshold) isReachedBy(report audit.Report) bool {
	return slices.ContainsFunc(report.Findings, func(f audit.Finding) bool {
		return *t == failOnWarning || *t == failOnError && f.Severity == audit.SeverityError
	})
}
