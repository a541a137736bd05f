// Package safefile replaces a file so that, whatever happens, it is the old one or the new one.
package safefile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// maxWait outlasts a running `kubectl config`. A lock that stays longer was left by a crash.
const maxWait = 2 * time.Second

// retry gives try's last error, once that is not one that passes or maxWait is over.
func retry(ctx context.Context, passes func(error) bool, try func() error) (err error) {
	_ = wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, maxWait, true, func(context.Context) (bool, error) {
		err = try()
		return !passes(err), nil
	})
	return err
}

// rename waits for a reader or a virus scanner, whose open file is enough to stop it on Windows.
func rename(from, to string) error {
	return retry(context.Background(), isBusy, func() error { return os.Rename(from, to) })
}

// ErrReadOnly is a mode that says to leave the file alone.
var ErrReadOnly = errors.New("it is read-only")

// CheckReplaceable refuses a file that a rename would get round or split in two.
func CheckReplaceable(path string, info fs.FileInfo) error {
	switch {
	case !info.Mode().IsRegular():
		return errors.New("it is not a regular file")
	case info.Mode().Perm()&0o200 == 0:
		return ErrReadOnly
	case linkCount(path, info) > 1:
		return errors.New("it has other hard links, which would keep the old content")
	}
	return nil
}

// Replace gives the file at path, which info describes and which is no symlink, new content.
// Its mode, owner and extended attributes stay. With a nil info it makes a private file.
// The caller holds the lock.
func Replace(path string, info fs.FileInfo, content []byte) error {
	prefix := "." + filepath.Base(path) + ".belay-"
	sweep(filepath.Dir(path), prefix)
	temporary, err := os.CreateTemp(filepath.Dir(path), prefix+"*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(temporary.Name()) }()
	if info != nil {
		err = copyMetadata(temporary, path, info)
	}
	if err != nil {
		_ = temporary.Close()
		return fmt.Errorf("cannot keep its owner and mode: %w", err)
	}
	if err := fill(temporary, content); err != nil {
		return err
	}
	if err := rename(temporary.Name(), path); err != nil {
		return err
	}
	syncFolder(filepath.Dir(path))
	return nil
}

// sweep removes what a killed Replace left, since that holds the file's secrets.
func sweep(folder, prefix string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if random, found := strings.CutPrefix(entry.Name(), prefix); found && strings.Trim(random, "0123456789") == "" {
			_ = os.Remove(filepath.Join(folder, entry.Name()))
		}
	}
}

// Create writes a new private file, and has it on the disk before it returns.
func Create(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer syncFolder(filepath.Dir(path))
	return fill(file, content)
}

func fill(file *os.File, content []byte) error {
	_, err := file.Write(content)
	if err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// syncFolder is best effort: Windows and some file systems cannot do it.
func syncFolder(path string) {
	if folder, err := os.Open(path); err == nil {
		_ = folder.Sync()
		_ = folder.Close()
	}
}
