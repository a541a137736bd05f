//go:build unix

package kubeconfig

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestEditKeepsModeOwnerAndSymlink(t *testing.T) {
	target := newFile(t, plain)
	link := filepath.Join(t.TempDir(), "link")
	must(t, os.Symlink(target, link))
	must(t, os.Chmod(target, 0o640)) //nolint:gosec // a mode that the default would not give
	if os.Getuid() == 0 {
		must(t, os.Chown(target, 1234, 5678))
	}
	describe := func() [3]uint32 {
		info, err := os.Stat(target)
		must(t, err)
		stat := info.Sys().(*syscall.Stat_t)
		return [3]uint32{uint32(info.Mode()), stat.Uid, stat.Gid}
	}
	before := describe()
	_, err := SetBastion(t.Context(), link, "prod", "gate", "")
	must(t, err)
	info, err := os.Lstat(link)
	must(t, err)
	beside, _ := filepath.Glob(filepath.Dir(target) + "/*")
	if describe() != before || info.Mode()&fs.ModeSymlink == 0 || savedIn(t, target).Via != "gate" || len(beside) != 1 {
		t.Errorf("was %v, is %v; the link is %s; the folder holds %v", before, describe(), info.Mode(), beside)
	}
}

func TestEditRefusesWhatARenameWouldGetRound(t *testing.T) {
	for want, arrange := range map[string]func(path string) error{
		"read-only":  func(path string) error { return os.Chmod(path, 0o400) },
		"hard links": func(path string) error { return os.Link(path, path+"2") },
		"back it up": func(path string) error {
			t.Setenv("XDG_STATE_HOME", path+".state")
			return os.WriteFile(path+".state", nil, 0o600)
		},
	} {
		path := newFile(t, plain)
		must(t, arrange(path))
		if _, err := SetBastion(t.Context(), path, "prod", "gate", ""); err == nil || !strings.Contains(err.Error(), want) || string(contentOf(t, path)) != plain {
			t.Errorf("%s: got %v", want, err)
		}
	}
}

func TestBackupIsPrivateAndInFormatVersion1(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	saved, err := newBatch("bastion set").saveFile("/home/ops/.kube/config", revision{before: []byte("before"), after: []byte("after")})
	must(t, err)
	backup := saved.content()
	var got, want backupNote
	must(t, json.Unmarshal(contentOf(t, filepath.Dir(backup)+"/backup.json"), &got))
	must(t, json.Unmarshal(contentOf(t, "testdata/backup-v1.json"), &want))
	info, err := os.Stat(backup)
	must(t, err)
	if got.Time, got.Batch = want.Time, ""; got != want || string(contentOf(t, backup)) != "before" || info.Mode() != 0o600 {
		t.Errorf("got %+v with mode %s", got, info.Mode())
	}
}
