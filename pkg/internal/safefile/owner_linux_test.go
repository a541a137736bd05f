package safefile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

func TestForeignGroupStopsAnEditOnlyIfItHasRightsOfItsOwn(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("only root can give a file a group that its owner is not in")
	}
	const user, foreignGroup = 1234, 5678
	folder := t.TempDir()
	t.Chdir(folder) // the folders above it are root's alone
	for mode, replaced := range map[fs.FileMode]bool{0o600: true, 0o644: true, 0o640: false} {
		path := filepath.Join(".", mode.String())
		err := errors.Join(
			os.Chown(folder, user, user),
			os.WriteFile(path, []byte("old"), 0o600),
			os.Chown(path, user, foreignGroup),
			os.Chmod(path, mode))
		info, statErr := os.Stat(path)
		if err = errors.Join(err, statErr); err != nil {
			t.Fatal(err)
		}
		done := make(chan error)
		go func() {
			runtime.LockOSThread() // for good, so that the thread and its identity end with the goroutine
			done <- errors.Join(unix.Setfsgid(user), unix.Setfsuid(user), Replace(path, info, []byte("new")))
		}()
		err = <-done
		content, _ := os.ReadFile(path)
		after, _ := os.Stat(path)
		if (err == nil) != replaced || (string(content) == "new") != replaced || after.Mode() != mode {
			t.Errorf("%s: it holds %q: %v", mode, content, err)
		}
	}
}
