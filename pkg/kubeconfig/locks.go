package kubeconfig

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/kubectl-belay/belay/pkg/internal/safefile"
)

// LockedError means that another program holds the file's lock, or crashed while it did.
type LockedError struct {
	Lock string
}

func (e *LockedError) Error() string { return "another program holds " + e.Lock }

// locks are the lock files that this edit holds.
type locks []string

// take first refuses a file that cannot be replaced, so that it leaves nothing beside one.
func (l *locks) take(ctx context.Context, path string) error {
	target := resolve(path)
	if info, err := os.Stat(target); err == nil {
		if err := safefile.CheckReplaceable(target, info); err != nil {
			return err
		}
	}
	// kubectl locks the name that it was given, which may be the link or its target.
	for _, name := range []string{target, resolveFolder(path)} {
		lock := name + ".lock"
		if l.holds(lock) {
			continue
		}
		if err := safefile.Lock(ctx, lock); errors.Is(err, fs.ErrExist) {
			return &LockedError{lock}
		} else if err != nil {
			return err
		}
		*l = append(*l, lock)
	}
	return nil
}

// holds goes by the file, since on macOS and Windows two spellings can name one.
func (l *locks) holds(lock string) bool {
	wanted, err := os.Stat(lock)
	return err == nil && slices.ContainsFunc(*l, func(name string) bool {
		held, err := os.Stat(name)
		return err == nil && os.SameFile(held, wanted)
	})
}

func (l *locks) release() {
	for _, lock := range *l {
		_ = os.Remove(lock)
	}
}
