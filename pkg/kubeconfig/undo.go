package kubeconfig

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/kubectl-belay/belay/pkg/internal/userdir"
)

// Why there is no undo.
var (
	ErrNoBackup    = errors.New("there is no edit to undo")
	ErrNewerBackup = errors.New("its last backup was made by a newer release of Belay")
)

// Reversal takes back one edit, once its Draft is committed.
type Reversal struct {
	Draft  *Draft
	Reason string
	Time   time.Time
	// Folders come back from the backups.
	Folders []string
	// Removes lists the files that the edit made.
	Removes []string
	// Discards lists what has changed since the edit. The commit backs that up before it replaces it.
	Discards []string
}

// Undo prepares to take back the last edit of any of the paths, or of anything beneath them, with
// all else that the same edit changed. Once that is committed, it finds the edit before.
func Undo(paths ...string) (*Reversal, error) {
	backups, err := standingBackups()
	if err != nil {
		return nil, err
	}
	var passed []backup
	for _, b := range backups {
		if !slices.ContainsFunc(paths, b.concerns) {
			continue
		}
		reversal := &Reversal{Draft: new(Draft), Reason: b.Reason, Time: b.Time}
		for _, part := range backups {
			if part.folder != b.folder && (b.Batch == "" || part.Batch != b.Batch) {
				continue
			}
			if err := reversal.add(part, passed); err != nil {
				return nil, fmt.Errorf("%s: %w", part.Path, err)
			}
		}
		if len(reversal.Draft.revisions)+len(reversal.Draft.moves) > 0 {
			return reversal, nil
		}
		// The edit was killed before it landed, or was taken back by hand.
		passed = append(passed, b)
	}
	return nil, ErrNoBackup
}

// PastEdit is an edit that a Belay command made.
type PastEdit struct {
	Path string
	// Reason names the command.
	Reason string
	Time   time.Time
}

// LastEdit finds the newest edit that left one of the files exactly as it is now. It writes nothing.
func LastEdit(paths ...string) (edit PastEdit, found bool) {
	backups, _ := standingBackups() // backups that cannot be read show no edit
	for _, b := range backups {
		i := slices.IndexFunc(paths, func(path string) bool { return resolve(path) == b.Path })
		if i < 0 {
			continue
		}
		now, err := readFile(b.Path)
		if err == nil && hashOf(now) == b.SHA256After {
			return PastEdit{Path: paths[i], Reason: b.Reason, Time: b.Time}, true
		}
	}
	return PastEdit{}, false
}

func (b backup) concerns(path string) bool {
	path = resolve(path)
	return isWithin(path, b.Path) || b.Folder && isWithin(b.Path, path)
}

func (r *Reversal) add(b backup, passed []backup) error {
	if b.Version > backupVersion {
		return ErrNewerBackup
	}
	if b.Folder {
		if _, err := os.Lstat(b.Path); err == nil {
			r.Discards = append(r.Discards, b.Path)
			r.Draft.moves = append(r.Draft.moves, move{folder: b.Path, byUndo: true})
		}
		r.Folders = append(r.Folders, b.Path)
		r.Draft.moves = append(r.Draft.moves, move{folder: b.Path, undoes: &b})
		return nil
	}
	saved, err := os.ReadFile(b.content())
	if err != nil || hashOf(saved) != b.SHA256Before {
		return fmt.Errorf("its backup in %s is damaged", b.folder)
	}
	now, err := readFile(b.Path)
	absent := errors.Is(err, fs.ErrNotExist)
	switch {
	case err != nil && !absent:
		return err
	case b.Made && absent, !b.Made && !absent && bytes.Equal(now, saved):
		return nil
	case !absent && hashOf(now) != b.SHA256After:
		r.Discards = append(r.Discards, b.Path)
	}
	if b.Made {
		r.Removes = append(r.Removes, b.Path)
	}
	used := append(slices.DeleteFunc(slices.Clone(passed), func(p backup) bool { return p.Path != b.Path }), b)
	r.Draft.revisions = append(r.Draft.revisions,
		revision{path: b.Path, before: now, absent: absent, removes: b.Made, undoes: used}.with(saved))
	return nil
}

// standingBackups lists those of edits that have not been undone, newest first.
func standingBackups() ([]backup, error) {
	store, err := userdir.StatePath("backups")
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(store)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var backups []backup
	for _, entry := range entries {
		b := backup{folder: filepath.Join(store, entry.Name())}
		note, err := os.ReadFile(filepath.Join(b.folder, noteName))
		if err != nil || json.Unmarshal(note, &b.backupNote) != nil || b.ByUndo || exists(b.undoneMark()) ||
			b.Folder && !exists(b.content()) {
			continue
		}
		backups = append(backups, b)
	}
	slices.SortStableFunc(backups, func(a, b backup) int { return b.Time.Compare(a.Time) })
	return backups, nil
}
