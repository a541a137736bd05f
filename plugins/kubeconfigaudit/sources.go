package kubeconfigaudit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/kubectl-belay/belay/pkg/audit"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/console"
)

// pipeTimeout leaves time for a password prompt in `<(ssh ...)`.
const pipeTimeout = time.Minute

// load reads each path by itself: merged, one file's entries would hide another's of the same name.
func (p *plugin) load(ctx context.Context, paths []string) ([]audit.Source, error) {
	if len(paths) == 0 {
		config, err := withDeadline(ctx, "the kubeconfig", p.kube.Load)
		source, err := audit.NewSource(config, err, p.kube.Files()...)
		if *p.kube.KubeConfig != "" {
			source.Args = []string{audit.AsArgument(*p.kube.KubeConfig)}
		}
		return []audit.Source{source}, err
	}
	if *p.kube.KubeConfig != "" {
		return nil, cli.Hint(cli.Usage(errors.New("both --kubeconfig and a PATH name what to check")),
			"give every file as a PATH")
	}
	var sources []audit.Source
	for _, path := range paths {
		found, err := p.loadPath(ctx, path)
		if err != nil {
			return nil, err
		}
		sources = append(sources, found...)
	}
	return sources, nil
}

func (p *plugin) loadPath(ctx context.Context, path string) ([]audit.Source, error) {
	if isFolder(path) {
		p.Err.Status("Searching " + path)
		sources, err := audit.Scan(ctx, path)
		p.Err.Status("")
		if err == nil && len(sources) == 0 {
			p.Err.Printf("There is no kubeconfig beneath %s.\n", path)
		}
		return sources, err
	}
	config, err := p.read(ctx, path)
	source, err := audit.NewSource(config, err)
	if !isStream(path) {
		source.Files, source.Args = []string{path}, []string{audit.AsArgument(path)}
	}
	return []audit.Source{source}, err
}

func (p *plugin) read(ctx context.Context, path string) (*kubeconfig.Config, error) {
	return readWith(ctx, p.Console, path, kubeconfig.Load, kubeconfig.Read)
}

// readDraft also takes a file that kubectl would reject.
func (p *plugin) readDraft(ctx context.Context, path string) (*kubeconfig.Draft, error) {
	return readWith(ctx, p.Console, path, kubeconfig.Open, kubeconfig.ReadDraft)
}

func readWith[Loaded any](
	ctx context.Context, con *console.Console, path string,
	fromFile func(...string) (*Loaded, error), fromStream func(string, io.Reader) (*Loaded, error),
) (*Loaded, error) {
	if path == "-" {
		if con.Interactive() {
			return nil, cli.Hint(cli.Usage(errors.New("- reads standard input, which is a terminal")),
				"pipe the kubeconfig in, or name its file")
		}
		return withDeadline(ctx, "standard input", func() (*Loaded, error) { return fromStream("stdin", con.In) })
	}
	config, err := withDeadline(ctx, path, func() (*Loaded, error) { return fromFile(path) })
	if errors.Is(err, kubeconfig.ErrNotFound) {
		return nil, cli.Hint(fmt.Errorf("%w %q, and no such folder", errNoSuchPath, path),
			"check the path; for a context, use --context NAME")
	}
	return config, err
}

var errNoSuchPath = errors.New("there is no file")

// offerFromHost is for the value of --from, which may have been meant as a machine.
func offerFromHost(err error) error {
	if errors.Is(err, errNoSuchPath) {
		return cli.Hint(err, "check the path; for a control plane's own kubeconfig, use --from-host DEST")
	}
	return err
}

// withDeadline gives up on a pipe that nobody writes to, since no read of one can be cancelled.
func withDeadline[Loaded any](ctx context.Context, name string, load func() (*Loaded, error)) (*Loaded, error) {
	var config *Loaded
	done := make(chan error, 1)
	go func() {
		var err error
		config, err = load()
		done <- err
	}()
	select {
	case err := <-done:
		return config, err
	case <-time.After(pipeTimeout):
		return nil, cli.Hint(fmt.Errorf("%s did not end within %s", name, pipeTimeout),
			"if it is a pipe, save its content to a file first")
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return path != "-" && err == nil && info.IsDir()
}

func isStream(path string) bool {
	info, err := os.Stat(path)
	return path == "-" || err == nil && !info.Mode().IsRegular() && !info.IsDir()
}

// withNeighbours adds the rest of the user's list to a file that is in it. Alone, its contexts could
// seem to dangle, and its entries to be unused.
func withNeighbours(source audit.Source, listed []string) audit.Source {
	if len(source.Files) != 1 || len(listed) < 2 {
		return source
	}
	own, err := os.Stat(source.Files[0])
	at := slices.IndexFunc(listed, func(path string) bool {
		other, err := os.Stat(path)
		return err == nil && os.SameFile(own, other)
	})
	if err == nil && at >= 0 {
		// The order stays, since it decides which entries are in force.
		source.Only, source.Files = listed[at], slices.Clone(listed)
	}
	return source
}
