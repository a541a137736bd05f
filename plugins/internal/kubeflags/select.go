package kubeflags

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/console"
	"github.com/kubectl-belay/belay/plugins/internal/enclosing"
)

// listed gives the files that kubectl would read.
func (f *Flags) listed() []string {
	if *f.KubeConfig != "" {
		return []string{*f.KubeConfig}
	}
	return listedInEnvironment()
}

func listedInEnvironment() []string {
	if list := os.Getenv(clientcmd.RecommendedConfigPathEnvVar); list != "" {
		return filepath.SplitList(list)
	}
	return []string{clientcmd.RecommendedHomeFile}
}

// Files gives the user's own kubeconfig files. Inside `kubectl bastion`, they stand in for its overlay.
func (f *Flags) Files() []string { return behindOverlay(f.listed()) }

// Listed is Files as it would be without --kubeconfig.
func (f *Flags) Listed() []string { return behindOverlay(listedInEnvironment()) }

func behindOverlay(paths []string) []string {
	outer := enclosing.Scope()
	var files []string
	for _, listed := range paths {
		behind := []string{listed}
		if outer != nil && listed == outer.Overlay {
			behind = outer.Files
		}
		for _, file := range behind {
			if file != "" && !slices.Contains(files, file) {
				files = append(files, file)
			}
		}
	}
	return files
}

// Load reads the user's files. Its errors have hints.
func (f *Flags) Load() (*kubeconfig.Config, error) {
	config, err := kubeconfig.Load(f.Files()...)
	if errors.Is(err, kubeconfig.ErrNotFound) {
		if *f.APIServer != "" && *f.KubeConfig == "" {
			return kubeconfig.Empty(), nil
		}
		err = fmt.Errorf("%w at %s", err, console.ShortPaths(f.Files()))
		return nil, cli.Hint(err, "name one with --kubeconfig FILE, or in $KUBECONFIG")
	}
	if invalid, ok := errors.AsType[*kubeconfig.InvalidError](err); ok {
		const orAnother = "or name another file with --kubeconfig FILE"
		file := console.ShortPath(invalid.File)
		if invalid.Mendable {
			return nil, cli.Hint(err, "kubectl kubeconfig-audit fix can mend %s; %s", file, orAnother)
		}
		return nil, cli.Hint(err, "mend %s, %s", file, orAnother)
	}
	return config, err
}

// Select gives the context that kubectl would use here. Its errors have hints.
func (f *Flags) Select() (*kubeconfig.Target, error) {
	config, err := f.Load()
	if err != nil {
		return nil, err
	}
	target, err := config.Select(f.withOuterChoices(f.Overrides()))
	if err != nil {
		return nil, ExplainSelect(config, err)
	}
	return target, nil
}

// SelectForClient is Select for a context that is handed to another program, which would read its
// files without a limit.
func (f *Flags) SelectForClient() (*kubeconfig.Target, error) {
	target, err := f.Select()
	if err != nil {
		return nil, err
	}
	err = target.CheckFiles()
	if err != nil {
		return nil, cli.Hint(err, "name a regular file there, or embed its content")
	}
	return target, nil
}

// ExplainSelect adds a hint to an error of Config.Select.
func ExplainSelect(config *kubeconfig.Config, err error) error {
	const mostShown = 5
	missing, isMissing := errors.AsType[*kubeconfig.MissingError](err)
	switch names := config.Contexts(); {
	case isMissing && missing.Kind != kubeconfig.KindContext:
		return cli.Hint(err, "kubectl config get-%ss", missing.Kind)
	case len(names) == 0:
		return cli.Hint(err, "it has no contexts at all: name another file with --kubeconfig FILE")
	case len(names) <= mostShown:
		return cli.Hint(err, "give --context one of: %s", strings.Join(names, ", "))
	}
	return cli.Hint(err, "give --context a name from: kubectl config get-contexts")
}

// withOuterChoices adds what was chosen for the enclosing `kubectl bastion`, which only its overlay holds.
func (f *Flags) withOuterChoices(overrides clientcmd.ConfigOverrides) clientcmd.ConfigOverrides {
	outer := enclosing.Scope()
	if outer == nil || !slices.Contains(f.listed(), outer.Overlay) {
		return overrides
	}
	overlay, err := clientcmd.LoadFromFile(outer.Overlay)
	if err != nil {
		return overrides
	}
	overrides.CurrentContext = cmp.Or(overrides.CurrentContext, overlay.CurrentContext)
	if chosen := overlay.Contexts[overrides.CurrentContext]; chosen != nil {
		overrides.Context.Cluster = cmp.Or(overrides.Context.Cluster, chosen.Cluster)
		overrides.Context.AuthInfo = cmp.Or(overrides.Context.AuthInfo, chosen.AuthInfo)
		overrides.Context.Namespace = cmp.Or(overrides.Context.Namespace, chosen.Namespace)
	}
	return overrides
}
