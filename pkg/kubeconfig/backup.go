package kubeconfig

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/kubectl-belay/belay/pkg/internal/safefile"
	"github.com/kubectl-belay/belay/pkg/internal/userdir"
)

const (
	backupVersion = 1
	noteName      = "backup.json"
)

// backupNote is backup.json, which lies beside the copy. docs/formats.md describes it.
type backupNote struct {
	Version int       `json:"version"`
	Path    string    `json:"path"`
	Time    time.Time `json:"time"`
	Reason  string    `json:"reason"`
	// The hashes tell whether the copy is whole, and whether the file has changed since the edit.
	SHA256Before string `json:"sha256Before,omitempty"`
	SHA256After  string `json:"sha256After,omitempty"`
	// Batch is the same for all that one command changed.
	Batch  string `json:"batch,omitempty"`
	Folder bool   `json:"folder,omitempty"`
	// Made is a file that was not there before. Its copy is empty.
	Made bool `json:"made,omitempty"`
	// ByUndo is what an undo replaced. It is kept, but a further undo goes further back.
	ByUndo bool `json:"byUndo,omitempty"`
}

// backup is one folder of the store.
type backup struct {
	backupNote
	folder string
}

func (b backup) content() string    { return filepath.Join(b.folder, "content") }
func (b backup) undoneMark() string { return filepath.Join(b.folder, "undone") }
func (b backup) discard()           { _ = os.RemoveAll(b.folder) }

// markUndone may fail: Undo also passes over a backup that equals the file.
func (b backup) markUndone() { _ = safefile.Create(b.undoneMark(), nil) }

func hashOf(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

// batch holds what the notes of one edit have in common.
type batch backupNote

func newBatch(reason string) batch {
	return batch{Version: backupVersion, Time: time.Now().UTC(), Reason: reason, Batch: rand.Text()}
}

func (b batch) begin(path string, byUndo bool) (backup, error) {
	saved := backup{backupNote: backupNote(b)}
	saved.Path, saved.ByUndo = path, byUndo
	store, err := userdir.State("backups")
	if err == nil {
		saved.folder, err = os.MkdirTemp(store, b.Time.Format("20060102T150405Z")+"-")
	}
	return saved, err
}

func (b backup) writeNote() error {
	note, err := json.MarshalIndent(b.backupNote, "", "  ")
	if err != nil {
		return err
	}
	return safefile.Create(filepath.Join(b.folder, noteName), append(note, '\n'))
}

func (b batch) saveFile(path string, r revision) (backup, error) {
	saved, err := b.begin(path, len(r.undoes) > 0)
	if err != nil {
		return backup{}, err
	}
	saved.Made = r.absent
	saved.SHA256Before, saved.SHA256After = hashOf(r.before), hashOf(r.after)
	// The note goes last, so a backup that has one is complete.
	err = safefile.Create(saved.content(), r.before)
	if err == nil {
		err = saved.writeNote()
	}
	if err != nil {
		saved.discard()
	}
	return saved, err
}

// saveFolder moves the folder into the store.
func (b batch) saveFolder(path string, byUndo bool) (backup, error) {
	saved, err := b.begin(path, byUndo)
	if err != nil {
		return backup{}, fmt.Errorf("cannot back it up: %w", err)
	}
	saved.Folder = true
	// Here the note goes first, so a folder that has left its place can always be found.
	if isWithin(filepath.Dir(path), resolve(saved.folder)) {
		err = ErrBackupsInside
	} else {
		err = saved.writeNote()
	}
	if err == nil {
		err = safefile.Move(path, saved.content())
	}
	if _, missing := os.Lstat(saved.content()); err != nil && missing != nil {
		saved.discard()
	}
	return saved, err
}
