package kubeconfig

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/kubectl-belay/belay/pkg/kubeconfig/internal/safefile"
	"github.com/kubectl-belay/belay/pkg/kubeconfig/internal/yamledit"
)

// Edit is what an edit did to one file or folder.
type Edit struct {
	Path string
	// Backup is the copy of it as it was. It is empty where nothing needed to change, or nothing was there.
	Backup string
}

// LockedError means that another program holds the file's lock, or crashed while it did.
type LockedError struct {
	Lock string
}

func (e *LockedError) Error() string { return "another program holds " + e.Lock }

type change func(*file, *yamledit.Document) (*yamledit.Document, error)

// edit reads the file under its lock, so that it changes what is there now.
func edit(ctx context.Context, path, reason string, apply change) (Edit, error) {
	var held locks
	defer held.release()
	if err := held.take(ctx, path); err != nil {
		return Edit{}, err
	}
	draft, err := Open(path)
	if err != nil {
		return Edit{}, err
	}
	err = draft.change(path, func(document *yamledit.Document) (*yamledit.Document, error) {
		f, _ := draft.revisions[0].parsed() // change has parsed it
		return apply(f, document)
	})
	if err != nil || !draft.revisions[0].changed() {
		return Edit{}, err
	}
	edits, err := write(reason, draft.revisions, nil)
	if err != nil {
		return Edit{}, errors.Unwrap(err) // the caller knows the path
	}
	return edits[0], nil
}

// locks are the lock files that this edit holds.
type locks struct {
	names   []string
	unlocks []func()
}

// take first refuses a file that cannot be replaced, so that it leaves nothing beside one.
func (l *locks) take(ctx context.Context, path string) error {
	target := resolve(path)
	if info, err := os.Stat(target); err == nil {
		if err := safefile.CheckReplaceable(info); err != nil {
			return err
		}
	}
	// kubectl locks the name that it was given, which may be the link or its target.
	for _, name := range []string{target, resolveFolder(path)} {
		if slices.Contains(l.names, name) {
			continue
		}
		unlock, err := safefile.Lock(ctx, name)
		if errors.Is(err, fs.ErrExist) {
			return &LockedError{name + ".lock"}
		} else if err != nil {
			return err
		}
		l.names, l.unlocks = append(l.names, name), append(l.unlocks, unlock)
	}
	return nil
}

func (l *locks) release() {
	for _, unlock := range l.unlocks {
		unlock()
	}
}

// resolve gives the one name of a file, however it is reached, and even if it is gone.
func resolve(path string) string {
	path = resolveFolder(path)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

// resolveFolder is resolve for all but the last step.
func resolveFolder(path string) string {
	folder, name := filepath.Split(path)
	if name == "" || name == "." || name == ".." {
		folder, name = path, ""
	}
	if target, err := filepath.EvalSymlinks(folder + "."); err == nil && name != "" {
		folder = target
	}
	if working, err := os.Getwd(); err == nil && !filepath.IsAbs(folder) {
		if target, err := filepath.EvalSymlinks(working); err == nil {
			working = target
		}
		folder = filepath.Join(working, folder)
	}
	return filepath.Join(folder, name)
}
