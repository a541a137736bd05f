package audit

import (
	"context"

	"github.com/kubectl-belay/belay/pkg/audit/internal/diagnose"
	"github.com/kubectl-belay/belay/pkg/audit/internal/discover"
	"github.com/kubectl-belay/belay/pkg/audit/internal/model"
	"github.com/kubectl-belay/belay/pkg/audit/internal/survey"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// DefaultTimeout is the time that one context's server gets.
const DefaultTimeout = model.DefaultTimeout

// ErrNoDescriptors ends an audit that would otherwise blame a server for this process's limit.
var ErrNoDescriptors = model.ErrNoDescriptors

type (
	// Source is what is audited as one: a file, or a list that kubectl would merge. Make one with
	// NewSource or Scan. Its Args select it on a command line, for the commands in hints.
	Source = discover.Source
	// Options adjust an audit: kubectl's Overrides, the Timeout, WarnWithin, Offline, the policy for
	// credential Plugins, each context's Route, and Progress. The zero value checks every context
	// directly, and runs no plugin.
	Options = model.Options
	// Route is the way to a server. The zero value is the direct one.
	Route = model.Route
	// BastionError is how Options.Route, Route.Dial and Trust.Fresh blame the bastion, and not the
	// server behind it.
	BastionError = model.BastionError
)

// NewSource takes the result of loading the files. One that will not parse is a finding, not an error.
func NewSource(config *kubeconfig.Config, err error, files ...string) (Source, error) {
	return discover.NewSource(config, err, files...)
}

// Scan finds the kubeconfigs beneath a folder by their content, and the installer's folders by their
// layout. It opens nothing but regular files, and follows no link to a folder.
func Scan(ctx context.Context, folder string) ([]Source, error) { return discover.Scan(ctx, folder) }

// AsArgument writes a path so that a command line cannot take it for a flag or a subcommand.
func AsArgument(path string) string { return model.AsArgument(path) }

// Run checks the contexts of all the sources at once, and gives a report for each source. It fails
// if ctx ends, with ErrNoDescriptors, or with a *kubeconfig.MissingError if the overrides name an
// entry that no source has.
func Run(ctx context.Context, sources []Source, options Options) ([]Report, error) {
	results, err := survey.New(options).All(ctx, sources)
	if err != nil {
		return nil, err
	}
	reports := make([]Report, len(results))
	for i, result := range results {
		reports[i] = diagnose.Report(result.Source, result.Verdicts)
	}
	return reports, nil
}
