package safefile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Move moves a folder to a name that is free. At every moment one of the two names has all of it.
func Move(from, to string) error {
	if _, err := os.Lstat(to); err == nil {
		return &fs.PathError{Op: "move to", Path: to, Err: fs.ErrExist}
	}
	defer syncFolder(filepath.Dir(from))
	defer syncFolder(filepath.Dir(to))
	if rename(from, to) == nil {
		return nil
	}
	return moveByCopy(from, to)
}

// moveByCopy crosses file systems. Both folders change names only when they are whole.
func moveByCopy(from, to string) error {
	arriving, leaving := to+".belay-arriving", from+".belay-leaving"
	_ = os.RemoveAll(arriving)
	defer func() { _ = os.RemoveAll(arriving) }()
	if err := copyTree(from, arriving); err != nil {
		return err
	}
	if err := rename(arriving, to); err != nil {
		return err
	}
	syncFolder(filepath.Dir(to))
	if err := rename(from, leaving); err != nil {
		return errors.Join(err, os.RemoveAll(to))
	}
	_ = os.RemoveAll(leaving) // the move is done, whatever becomes of this
	return nil
}

// copyTree keeps modes and links, and owners where it may. os.CopyFS keeps neither, and does not sync.
func copyTree(from, to string) error {
	info, err := os.Lstat(from)
	switch {
	case err != nil:
		return err
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	case info.IsDir():
		err = copyChildren(from, to)
	case info.Mode().IsRegular():
		var content []byte
		content, err = os.ReadFile(from)
		if err == nil {
			err = Create(to, content)
		}
	default:
		return fmt.Errorf("%s is not a regular file", from)
	}
	if err != nil {
		return err
	}
	if copied, err := os.Open(to); err == nil {
		_ = copyMetadata(copied, from, info)
		_ = copied.Close()
	}
	return os.Chmod(to, info.Mode())
}

func copyChildren(from, to string) error {
	children, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	if err := os.Mkdir(to, 0o700); err != nil {
		return err
	}
	for _, child := range children {
		if err := copyTree(filepath.Join(from, child.Name()), filepath.Join(to, child.Name())); err != nil {
			return err
		}
	}
	return nil
}
