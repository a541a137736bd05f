package kubeconfig

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubectl-belay/belay/pkg/internal/safefile"
)

// Why a commit is refused.
var (
	ErrReadOnly      = safefile.ErrReadOnly
	ErrChanged       = errors.New("another program changed it after it was read")
	ErrBackupsInside = errors.New("the backups are inside the same folder, and would go when it does")
)

// WriteError is a commit's failure at one file or folder.
type WriteError struct {
	Path string
	Err  error
}

func (e *WriteError) Error() string { return fmt.Sprintf("%s: %v", e.Path, e.Err) }
func (e *WriteError) Unwrap() error { return e.Err }

// Commit writes the drafts as one edit, which Undo takes back as one. Each file is locked, backed
// up and replaced atomically. If one fails, with a *WriteError, those before it are put back.
func Commit(ctx context.Context, reason string, drafts ...*Draft) ([]Edit, error) {
	var revisions []revision
	var moves []move
	for _, d := range drafts {
		revisions, moves = append(revisions, d.revisions...), append(moves, d.moves...)
	}
	// A file in a folder that is retired goes as it is.
	revisions = slices.DeleteFunc(revisions, func(r revision) bool {
		takesItAlong := func(m move) bool { return isWithin(resolveFolder(m.folder), resolve(r.path)) }
		return !r.changed() || slices.ContainsFunc(moves, takesItAlong)
	})
	// client-go locks in this order too.
	slices.SortFunc(revisions, func(a, b revision) int { return strings.Compare(a.path, b.path) })
	var held locks
	defer held.release()
	for _, r := range revisions {
		err := r.makeFolder()
		if err == nil {
			err = held.take(ctx, r.path)
		}
		if err != nil {
			return nil, &WriteError{r.path, err}
		}
	}
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	return write(reason, revisions, moves)
}

// write needs the locks of the revisions.
func write(reason string, revisions []revision, moves []move) ([]Edit, error) {
	batch := newBatch(reason)
	var edits []Edit
	var reversals []func() error
	record := func(path string, step func() (backup string, reverse func() error, err error)) error {
		backup, reverse, err := step()
		if err == nil {
			edits, reversals = append(edits, Edit{path, backup}), append(reversals, reverse)
			return nil
		}
		for _, reverse := range slices.Backward(reversals) {
			if failure := reverse(); failure != nil {
				err = fmt.Errorf("%w; an earlier file keeps its change (%w)", err, failure)
			}
		}
		return err
	}
	for _, r := range revisions {
		if err := record(r.path, func() (string, func() error, error) { return r.write(batch) }); err != nil {
			return nil, &WriteError{r.path, err}
		}
	}
	for _, m := range moves {
		if err := record(m.folder, func() (string, func() error, error) { return m.perform(batch) }); err != nil {
			return nil, &WriteError{m.folder, err}
		}
	}
	for _, r := range revisions {
		for _, used := range r.undoes {
			used.markUndone()
		}
	}
	return edits, nil
}

func (r revision) makeFolder() error {
	if !r.absent {
		return nil
	}
	return os.MkdirAll(filepath.Dir(r.path), 0o700)
}

func (r revision) write(batch batch) (copyPath string, reverse func() error, err error) {
	target := resolve(r.path)
	info, err := os.Stat(target)
	if r.absent && errors.Is(err, fs.ErrNotExist) {
		return r.create(batch, target)
	} else if err != nil {
		return "", nil, err
	}
	if now, err := readFile(target); err != nil || r.absent || !bytes.Equal(now, r.before) {
		return "", nil, ErrChanged
	}
	saved, err := batch.saveFile(target, r)
	if err != nil {
		return "", nil, fmt.Errorf("cannot back it up: %w", err)
	}
	if r.removes {
		err = os.Remove(target)
	} else {
		err = safefile.Replace(target, info, r.after)
	}
	if err != nil {
		saved.discard()
		return "", nil, err
	}
	return saved.content(), func() error {
		err := safefile.Replace(target, info, r.before)
		if err == nil {
			saved.discard()
		}
		return err
	}, nil
}

// create notes that there was no file, so that Undo can take it away again.
func (r revision) create(batch batch, target string) (copyPath string, reverse func() error, err error) {
	if exists(target) {
		return "", nil, errors.New("it is a link to a file that does not exist")
	}
	saved, err := batch.saveFile(target, r)
	if err != nil {
		return "", nil, fmt.Errorf("cannot note it in the backups: %w", err)
	}
	err = safefile.Replace(target, nil, r.after)
	if err != nil {
		saved.discard()
		return "", nil, err
	}
	return "", func() error {
		saved.discard()
		return os.Remove(target)
	}, nil
}

func (m move) perform(batch batch) (copyPath string, reverse func() error, err error) {
	if m.undoes != nil {
		from, to := m.undoes.content(), m.folder
		if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
			return "", nil, err
		}
		return "", func() error { return safefile.Move(to, from) }, safefile.Move(from, to)
	}
	folder := resolveFolder(m.folder)
	saved, err := batch.saveFolder(folder, m.byUndo)
	if err != nil {
		return "", nil, err
	}
	return saved.content(), func() error { return safefile.Move(saved.content(), folder) }, nil
}
