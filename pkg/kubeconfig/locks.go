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

const lockSuffix = ".lock"

// locks are the lock files that this edit holds.
type locks []safefile.Lock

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
		name += lockSuffix
		if slices.ContainsFunc(*l, func(held safefile.Lock) bool { return held.Is(name) }) {
			continue
		}
		lock, err := safefile.TakeLock(ctx, name)
		if errors.Is(err, fs.ErrExist) {
			return &LockedError{name}
		} else if err != nil {
			return err
		}
		*l = append(*l, lock)
	}
	return nil
}

func (l *locks) release() {
	for _, lock := range *l {
		lock.Release()
	}
}

// readSettled does not take a file for empty while kubectl, which truncates it first, is writing it.
func readSettled(path string) ([]byte, error) {
	content, err := readFile(path)
	if err != nil || len(content) > 0 {
		return content, err
	}
	// A pipe can be read only once.
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return content, nil
	}
	safefile.AwaitUnlock(path + lockSuffix)
	return readFile(path)
}
