package kubeconfigaudit

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/kubectl-belay/belay/pkg/audit"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
)

// source is one PATH, or the files that kubectl would merge. It has a config or is invalid.
type source struct {
	config  *kubeconfig.Config
	invalid *kubeconfig.InvalidError
}

func (s source) audit(ctx context.Context, options audit.Options) (audit.Report, error) {
	if s.invalid != nil {
		return audit.InvalidFile(s.invalid), nil
	}
	return audit.Run(ctx, s.config, options)
}

// load reads each path by itself: merged, one file's entries would hide another's of the same name.
func (p *plugin) load(paths []string) ([]source, error) {
	if len(paths) == 0 {
		s, err := newSource(p.kube.Load())
		return []source{s}, err
	}
	if *p.kube.KubeConfig != "" {
		return nil, cli.Hint(cli.Usage(errors.New("both --kubeconfig and a PATH name what to check")), "give every file as a PATH")
	}
	sources := make([]source, len(paths))
	for i, path := range paths {
		var err error
		if sources[i], err = newSource(p.read(path)); err != nil {
			return nil, err
		}
	}
	return sources, nil
}

func (p *plugin) read(path string) (*kubeconfig.Config, error) {
	if path == "-" {
		if p.Interactive() {
			return nil, cli.Hint(cli.Usage(errors.New("- reads standard input, which is a terminal")), "pipe the kubeconfig in, or name its file")
		}
		return kubeconfig.Read("stdin", p.In)
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, cli.Hint(cli.Usage(fmt.Errorf("%s is a folder", path)), "name the kubeconfig files in it")
	}
	config, err := kubeconfig.Load(path)
	if errors.Is(err, kubeconfig.ErrNotFound) {
		return nil, cli.Hint(fmt.Errorf("there is no file %q", path), "check the path; for a context, use --context NAME")
	}
	return config, err
}

// newSource keeps a file that will not parse, since that is a finding.
func newSource(config *kubeconfig.Config, err error) (source, error) {
	if invalid, ok := errors.AsType[*kubeconfig.InvalidError](err); ok {
		return source{invalid: invalid}, nil
	}
	return source{config: config}, err
}
