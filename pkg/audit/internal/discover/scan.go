package discover

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/kubectl-belay/belay/pkg/audit/internal/evidence"
	"github.com/kubectl-belay/belay/pkg/audit/internal/installer"
	"github.com/kubectl-belay/belay/pkg/audit/internal/model"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// Scan finds the kubeconfigs beneath a folder by their content, and the installer's folders by their
// layout. It opens nothing but regular files, and follows no link to a folder.
func Scan(ctx context.Context, folder string) ([]Source, error) {
	_, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	s := &scan{seen: map[string]bool{}}
	s.folder(ctx, folder)
	for _, source := range s.sources {
		if source.skipped != nil && model.IsOutOfDescriptors(source.skipped.Err) {
			return nil, model.ErrNoDescriptors
		}
	}
	return s.sources, context.Cause(ctx)
}

type scan struct {
	sources []Source
	// seen holds resolved paths, so that a file with a link to it is audited and edited once.
	seen map[string]bool
}

func (s *scan) folder(ctx context.Context, path string) {
	s.installDir(path)
	entries, err := os.ReadDir(path)
	if err != nil {
		s.skip(path, err)
	}
	for _, entry := range entries {
		child := filepath.Join(path, entry.Name())
		// Belay's own backups are old on purpose.
		isBackups := entry.Name() == "backups" && filepath.Base(path) == "belay"
		switch {
		case ctx.Err() != nil:
			return
		case !entry.IsDir():
			s.file(child)
		case entry.Name() != ".git" && !isBackups:
			s.folder(ctx, child)
		}
	}
}

func (s *scan) installDir(path string) {
	admin := filepath.Join(path, "auth", "kubeconfig")
	info, err := os.Stat(admin)
	hasAdmin := err == nil && info.Mode().IsRegular()
	_, err = os.Lstat(filepath.Join(path, installer.StateName))
	hasState := err == nil
	if !hasAdmin && !hasState {
		return
	}
	var source Source
	if hasAdmin {
		s.seen[resolve(admin)] = true
		source = load(admin)
	}
	source.installDir = describeInstallDir(path, source)
	s.sources = append(s.sources, source)
}

func (s *scan) file(path string) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist): // a link to nothing
	case err != nil:
		s.skip(path, err)
	case info.IsDir():
		s.skip(path, errors.New("it is a link to a folder, and those are not followed"))
	case !info.Mode().IsRegular():
		s.skip(path, errors.New("it is a pipe, a socket or a device"))
	default:
		s.regularFile(path)
	}
}

func (s *scan) regularFile(path string) {
	resolved := resolve(path)
	if s.seen[resolved] {
		return
	}
	s.seen[resolved] = true
	found, err := isKubeconfig(path)
	if err != nil {
		s.skip(path, err)
	}
	if found {
		s.sources = append(s.sources, load(path))
	}
}

func (s *scan) skip(path string, err error) { s.sources = append(s.sources, skipped(path, err)) }

func skipped(path string, err error) Source {
	return Source{skipped: &evidence.Skipped{Path: path, Err: err}}
}

func resolve(path string) string {
	target, err := filepath.EvalSymlinks(path)
	if err == nil {
		path, _ = filepath.Abs(target)
	}
	return path
}

func load(path string) Source {
	config, err := kubeconfig.Load(path)
	source, err := NewSource(config, err, path)
	if err != nil {
		return skipped(path, err)
	}
	source.Args = []string{model.AsArgument(path)}
	return source
}
