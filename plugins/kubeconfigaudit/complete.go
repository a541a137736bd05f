package kubeconfigaudit

import (
	"context"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/plugins/internal/completion"
)

// completions asks no server: the kubeconfig has not been audited yet.
func (p *plugin) completions() completion.Sources {
	path := completion.First(completion.Paths)
	return completion.Sources{
		Kube: p.kube, Route: &p.route,
		Args: map[string]completion.Source{
			"kubeconfig-audit": completion.Paths, "fix": path, "renew": path, "prune": path, "undo": path,
		},
		Flags: map[string]completion.Source{"from-host": completion.Machines(&p.route), "context": p.completeContext},
	}
}

// completeContext reads the files that are named, and else those that kubectl would.
func (p *plugin) completeContext(_ context.Context, r completion.Request) completion.Reply {
	files := r.Args
	if len(files) == 0 {
		files = p.kube.Files()
	}
	var names []string
	for _, file := range files {
		if isStream(file) {
			continue
		}
		if config, err := kubeconfig.Load(file); err == nil {
			names = append(names, config.Contexts()...)
		}
	}
	return completion.Among(r.Typed, names)
}
