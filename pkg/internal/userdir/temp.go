package userdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Temp makes and returns the named folder under $TMPDIR/belay-UID, for files that last for one command.
// The path is the same for each run, so that the next can remove what a killed one left.
func Temp(name string) (string, error) {
	err := os.Mkdir(tempRoot(), 0o700)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	dir, err := TempPath(name)
	if err != nil {
		return "", err
	}
	return dir, os.MkdirAll(dir, 0o700)
}

// TempPath is Temp for a reader: it makes nothing.
func TempPath(name string) (string, error) {
	root := tempRoot()
	info, err := os.Lstat(root)
	if err != nil {
		return "", err
	}
	// Anyone may have made it first.
	if !info.IsDir() || !isPrivate(info) {
		return "", fmt.Errorf("%s is not a private folder of yours", root)
	}
	return filepath.Abs(filepath.Join(root, name))
}

func tempRoot() string { return filepath.Join(os.TempDir(), fmt.Sprint("belay-", os.Geteuid())) }
