//go:build unix

package safefile

import (
	"errors"
	"os"
	"testing"
)

func TestMoveAcrossFileSystemsKeepsContentModesAndLinks(t *testing.T) {
	from, to := t.TempDir()+"/auth", t.TempDir()+"/content"
	err := errors.Join(
		os.MkdirAll(from+"/inner", 0o700),
		os.WriteFile(from+"/inner/key", []byte("k"), 0o400),
		os.Symlink("inner/key", from+"/link"))
	if err = errors.Join(err, moveByCopy(from, to)); err != nil {
		t.Fatal(err)
	}
	content, _ := os.ReadFile(to + "/link")
	target, _ := os.Readlink(to + "/link")
	info, err := os.Stat(to + "/inner/key")
	_, left := os.Lstat(from)
	if err != nil || string(content) != "k" || target != "inner/key" || info.Mode() != 0o400 || left == nil {
		t.Errorf("got %q through %q: %v", content, target, err)
	}
}
