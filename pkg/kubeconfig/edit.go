package kubeconfig

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/kubectl-belay/belay/pkg/kubeconfig/internal/safefile"
	"github.com/kubectl-belay/belay/pkg/kubeconfig/internal/yamledit"
)

// Edit is what an edit did.
type Edit struct {
	// Backup is the copy of the file as it was. It is empty where nothing needed to change.
	Backup string
}

// LockedError means that another program holds the file's lock, or crashed while it did.
type LockedError struct {
	Lock string
}

func (e *LockedError) Error() string { return "another program holds " + e.Lock }

type change func(*file, *yamledit.Document) (*yamledit.Document, error)

// edit reads the file again under its lock, so that it changes what is there now.
func edit(ctx context.Context, path, reason string, apply change) (Edit, error) {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return Edit{}, err
	}
	info, err := os.Stat(target)
	if err != nil {
		return Edit{}, err
	}
	if err := safefile.CheckReplaceable(info); err != nil {
		return Edit{}, err
	}
	// kubectl locks the name that it was given, which may be the link or its target.
	names := []string{target}
	if link, err := os.Lstat(path); err == nil && link.Mode()&fs.ModeSymlink != 0 {
		names = append(names, path)
	}
	for _, name := range names {
		unlock, err := safefile.Lock(ctx, name)
		if errors.Is(err, fs.ErrExist) {
			return Edit{}, &LockedError{name + ".lock"}
		} else if err != nil {
			return Edit{}, err
		}
		defer unlock()
	}

	before, err := readFile(target)
	if err != nil {
		return Edit{}, err
	}
	after, err := changed(path, before, apply)
	if err != nil || bytes.Equal(before, after) {
		return Edit{}, err
	}
	backup, err := saveBackup(target, reason, before, after)
	if err != nil {
		return Edit{}, fmt.Errorf("cannot back it up: %w", err)
	}
	if err := safefile.Replace(target, info, after); err != nil {
		_ = os.RemoveAll(filepath.Dir(backup))
		return Edit{}, err
	}
	return Edit{Backup: backup}, nil
}

// changed applies the change to content that kubectl accepts, and proves that it still does.
func changed(path string, content []byte, apply change) ([]byte, error) {
	config := Empty()
	if err := config.add(path, content); err != nil {
		return nil, err
	}
	document, err := config.files[0].document()
	if err != nil {
		return nil, yamledit.ErrUnusual
	}
	if document, err = apply(config.files[0], document); err != nil {
		return nil, err
	}
	if err := Empty().add(path, document.Bytes()); err != nil {
		return nil, yamledit.ErrUnusual
	}
	return document.Bytes(), nil
}
