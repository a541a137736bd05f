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

// prepare gives a survey with no sources. The caller closes the router.
func (p *plugin) prepare(final route.FinalHop) (*survey, error) {
	p.route.DefaultTimeout = p.timeout
	router, err := route.NewRouter(&p.route, final, p.Console)
	if err != nil {
		return nil, err
	}
	s := &survey{router: router, options: audit.Options{
		Overrides:  p.kube.Overrides(),
		Timeout:    time.Duration(p.timeout),
		WarnWithin: time.Duration(p.warnWithin),
		Offline:    p.offline,
		Route: func(ctx context.Context, target *kubeconfig.Target) (audit.Route, error) {
			return auditRoute(ctx, router, target)
		},
		Progress: func(done, total int) { p.Err.Status(fmt.Sprintf("Checked %d of %d contexts", done, total)) },
	}}
	if p.runPlugins {
		policy, err := p.kube.PluginPolicy()
		if err != nil {
			return s, cli.Hint(err, "mend that file, or drop --exec-credentials")
		}
		s.options.Plugins = &policy
	}
	return s, nil
}

// begin reads the files. The caller closes the router.
func (p *plugin) begin(command *cobra.Command, paths []string, final route.FinalHop) (*survey, error) {
	s, err := p.prepare(final)
	if err != nil {
		return nil, err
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

func (p *plugin) beginRepair(command *cobra.Command, paths []string, final route.FinalHop) (*survey, error) {
	err := p.refuseOverrides(command, "namespace")
	if err != nil {
		return nil, err
	}
	s, err := p.begin(command, paths, final)
	if err != nil {
		return nil, err
	}
	for i, source := range s.sources {
		s.sources[i] = withNeighbours(source, p.kube.Listed())
		err := refusePipes(command, s.sources[i].Files)
		if err != nil {
			s.router.Close()
			return nil, err
		}
	}
	return s, nil
}

// refuseOverrides refuses those of kubectl's flags with which a proof would not be about the file.
func (p *plugin) refuseOverrides(command *cobra.Command, allowed ...string) error {
	harmless := append([]string{"kubeconfig", "context", "request-timeout", "cache-dir"}, allowed...)
	for _, given := range p.kube.Given() {
		if !slices.Contains(harmless, given.Name) {
			err := fmt.Errorf("%s judges the file as it is, so it takes no --%s", command.Name(), given.Name)
			return cli.Hint(cli.Usage(err), "drop --%s", given.Name)
		}
	}
	return nil
}

// refusePipes is needed because a pipe that is read again seems empty, and the contexts that draw on it seem to dangle.
func refusePipes(command *cobra.Command, files []string) error {
	for _, file := range files {
		if file != os.DevNull && isStream(file) {
			err := fmt.Errorf("%s is a pipe, which %s would have to read twice", file, command.Name())
			return cli.Hint(cli.Usage(err), "save it to a file first")
		}
	}
	return nil
}

func (s *survey) explain(err error) error {
	_, isMissing := errors.AsType[*kubeconfig.MissingError](err)
	loaded := slices.IndexFunc(s.sources, func(source audit.Source) bool { return source.Config != nil })
	switch {
	case errors.Is(err, audit.ErrNoDescriptors):
		return cli.Hint(err, "raise the limit: ulimit -n 1024")
	case errors.Is(err, kubeconfig.ErrNotFound):
		return cli.Hint(err, "%s; to make one: %s", cli.HintOf(err), importHint)
	case loaded < 0 || !isMissing && !errors.Is(err, kubeconfig.ErrNoContext):
		return err
	case len(s.sources[loaded].Config.Contexts()) == 0:
		return cli.Hint(err, "it has no contexts at all; to add one: %s", importHint)
	}
	return kubeflags.ExplainSelect(s.sources[loaded].Config, err)
}
