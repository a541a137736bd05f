package kubeconfigaudit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubectl-belay/belay/pkg/audit"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/kubeflags"
	"github.com/kubectl-belay/belay/plugins/internal/route"
)

// survey is what a command that asks the servers starts from.
type survey struct {
	router  *route.Router
	sources []audit.Source
	options audit.Options
}

// begin reads the files. The caller closes the router.
func (p *plugin) begin(command *cobra.Command, paths []string, final route.FinalHop) (*survey, error) {
	p.route.DefaultTimeout = p.timeout
	router, err := route.NewRouter(&p.route, final, p.Console)
	if err != nil {
		return nil, err
	}
	s := &survey{router: router, options: audit.Options{
		Overrides: p.kube.Overrides(),
		Timeout:   time.Duration(p.timeout),
		Offline:   p.offline,
		Route: func(ctx context.Context, target *kubeconfig.Target) (audit.Route, error) {
			return auditRoute(ctx, router, target)
		},
		Progress: func(done, total int) { p.Err.Status(fmt.Sprintf("Checked %d of %d contexts", done, total)) },
	}}
	if p.runPlugins {
		s.options.Plugins, err = pluginPolicy(p.kuberc)
		if err != nil {
			return nil, err
		}
	}
	s.sources, err = p.load(command.Context(), paths)
	if err != nil {
		return nil, s.explain(err)
	}
	// A hint's command must take the same way as this one.
	if via := command.Flags().Lookup("via"); via.Changed {
		for i := range s.sources {
			s.sources[i].Args = append(s.sources[i].Args, "--via="+via.Value.String())
		}
	}
	p.Err.Status("Checking")
	return s, nil
}

// beginRepair refuses kubectl's overrides, with which a proof would not be about the file.
func (p *plugin) beginRepair(command *cobra.Command, paths []string, final route.FinalHop) (*survey, error) {
	harmless := []string{"kubeconfig", "context", "namespace", "request-timeout", "cache-dir"}
	for _, given := range p.kube.Given() {
		if !slices.Contains(harmless, given.Name) {
			return nil, cli.Hint(cli.Usage(fmt.Errorf("%s judges the file as it is, so it takes no --%s",
				command.Name(), given.Name)), "drop --%s", given.Name)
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
				return nil, cli.Hint(cli.Usage(fmt.Errorf("%s is a pipe, which %s would have to read twice", file,
					command.Name())), "save it to a file first")
			}
		}
	}
	return s, nil
}

func (s *survey) explain(err error) error {
	if errors.Is(err, audit.ErrNoDescriptors) {
		return cli.Hint(err, "raise the limit: ulimit -n 1024")
	}
	if _, isMissing := errors.AsType[*kubeconfig.MissingError](err); isMissing {
		for _, source := range s.sources {
			if source.Config != nil {
				return kubeflags.ExplainSelect(source.Config, err)
			}
		}
	}
	return err
}
