//go:build unix

package kubeconfig

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// plant puts a fixture in the store, for a path of this test's.
func plant(t *testing.T, fixture string, replacements ...string) (content string) {
	folder := filepath.Join(os.Getenv("XDG_STATE_HOME"), "belay", "backups", fixture)
	must(t, os.MkdirAll(folder, 0o700))
	note := strings.NewReplacer(replacements...).Replace(string(contentOf(t, "testdata/"+fixture)))
	must(t, os.WriteFile(folder+"/backup.json", []byte(note), 0o600))
	return folder + "/content"
}

func undo(t *testing.T, path string) {
	t.Helper()
	reversal, err := Undo(path)
	must(t, err)
	_, err = Commit(t.Context(), "undo", reversal.Draft)
	must(t, err)
}

func TestVersion1BackupsStillUndo(t *testing.T) {
	path := resolve(newFile(t, "after"))
	must(t, os.WriteFile(plant(t, "backup-v1.json", "/home/ops/.kube/config", path), []byte("before"), 0o600))
	if undo(t, path); string(contentOf(t, path)) != "before" {
		t.Errorf("got %s", contentOf(t, path))
	}
	folder := resolve(t.TempDir())
	must(t, os.MkdirAll(plant(t, "backup-v1-folder.json", "/home/ops/ocp", folder)+"/inside", 0o700))
	if undo(t, folder); !exists(folder + "/auth/inside") {
		t.Error("the folder did not come back")
	}
}

func TestUndoRefusesANewerOrDamagedBackup(t *testing.T) {
	path := resolve(newFile(t, "after"))
	must(t, os.WriteFile(plant(t, "backup-v1.json", "/home/ops/.kube/config", path), []byte("befo"), 0o600))
	if _, err := Undo(path); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("got %v", err)
	}
	plant(t, "backup-v1.json", "/home/ops/.kube/config", path, `"version": 1`, `"version": 2`)
	if _, err := Undo(path); !errors.Is(err, ErrNewerBackup) {
		t.Errorf("got %v", err)
	}
}

func TestUndoBringsBackADeletedFile(t *testing.T) {
	path := newFile(t, plain)
	_, err := SetBastion(t.Context(), path, "prod", "gate", "")
	must(t, errors.Join(err, os.Remove(path)))
	if undo(t, path); string(contentOf(t, path)) != plain {
		t.Errorf("got %s", contentOf(t, path))
	}
}

func TestCommitIsAllOrNothingAndSoIsItsUndo(t *testing.T) {
	path, folder := newFile(t, plain), filepath.Join(t.TempDir(), "auth")
	draft, err := Open(path)
	must(t, err)
	must(t, draft.EditEntry(KindCluster, "prod", FieldEdit{Field: "server", Value: "https://b"}))
	draft.RetireFolder(folder)
	if _, err := Commit(t.Context(), "test", draft); !errors.Is(err, os.ErrNotExist) || string(contentOf(t, path)) != plain {
		t.Fatalf("got %v, and:\n%s", err, contentOf(t, path))
	}
	if _, err := Undo(path); !errors.Is(err, ErrNoBackup) {
		t.Fatalf("got %v", err)
	}
	must(t, os.Mkdir(folder, 0o700))
	_, err = Commit(t.Context(), "test", draft)
	if must(t, err); exists(folder) || string(contentOf(t, path)) == plain {
		t.Fatal("the commit did not do both")
	}
	if undo(t, path); !exists(folder) || string(contentOf(t, path)) != plain {
		t.Fatal("the undo did not do both")
	}
}
