package backup

import (
	"archive/tar"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/etcd"
)

func TestBackupOfVersion1OpensWhole(t *testing.T) {
	got, err := Read("testdata/v1")
	want := Index{1, "0c6e8f0e", time.Date(2026, 1, 2, 3, 4, 0, 0, time.UTC), &Snapshot{"etcd.db", "cp1", 0}, []Archive{{"cp1.tar", "cp1", "/var/lib/etcd", nil, ""}}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func start(t *testing.T, dir string) *Writer {
	w, err := Start(dir, "0c6e8f0e")
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func TestDamagedSnapshotLeavesNoBackup(t *testing.T) {
	dir := t.TempDir()
	w := start(t, dir)
	err := w.AddSnapshot("cp1", func(to io.Writer) error {
		_, err := to.Write(make([]byte, 512+32))
		return err
	})
	w.Discard()
	if left, _ := os.ReadDir(dir); !errors.Is(err, etcd.ErrDamagedSnapshot) || len(left) > 0 {
		t.Errorf("%v, and %v is left", err, left)
	}
}

func TestEachBackupHasAFolderOfItsOwnThatNoNameLeadsOutOf(t *testing.T) {
	dir, folders := t.TempDir(), map[string]bool{}
	for range 3 {
		w := start(t, dir)
		added := w.AddArchive(Archive{Machine: "../ops@host:22"}, func(*tar.Writer) error { return nil })
		folder, err := w.Finish()
		w.Discard()
		_, unread := Read(folder)
		if err := errors.Join(added, err, unread, os.Remove(filepath.Join(folder, ".._ops@host_22.tar"))); err != nil || folders[folder] {
			t.Fatal(folder, err)
		}
		if _, err := Read(folder); err == nil {
			t.Error("a backup that lacks a file counts as whole")
		}
		folders[folder] = true
	}
}

func TestSweepRemovesOnlyThisClustersAbandonedFolders(t *testing.T) {
	dir := t.TempDir()
	live := start(t, dir)
	defer live.Discard()
	const killed, others, mine = "0c6e8f0e-20260102T030400Z.partial", "ffffffff-20260102T030400Z+.partial", "0c6e8f0e-notes.partial"
	for _, name := range []string{killed, others, mine} {
		if err := os.Mkdir(filepath.Join(dir, name), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	notes := strings.Join(Sweep(dir, "0c6e8f0e"), "\n")
	for name, want := range map[string]struct{ stays, named bool }{
		killed: {false, false}, others: {true, true}, mine: {true, false}, filepath.Base(live.folder): {true, true},
	} {
		_, err := os.Stat(filepath.Join(dir, name))
		if (err == nil) != want.stays || strings.Contains(notes, name) != want.named {
			t.Errorf("%s: %v, with the notes %q", name, err, notes)
		}
	}
}
