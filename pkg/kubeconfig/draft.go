package kubeconfig

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"

	"github.com/kubectl-belay/belay/pkg/internal/charset"
	"github.com/kubectl-belay/belay/pkg/kubeconfig/internal/masked"
	"github.com/kubectl-belay/belay/pkg/kubeconfig/internal/yamledit"
)

// Draft is a list of files with changes that are not written yet. Commit writes them.
// A method that fails may leave part of its change, so try things on a Clone.
// The zero value has no files, and can still retire a folder. It is not safe for concurrent use.
type Draft struct {
	revisions []revision
	moves     []move
}

// revision is one file, as it was read and as it is to be.
type revision struct {
	path          string
	before, after []byte
	parsed        func() (*file, error)
	// absent is a file that is not there yet, or not any more.
	absent bool
	// removes and undoes are for Undo: the edit made the file, and the backups that this revision uses up.
	removes bool
	undoes  []backup
}

func (r revision) with(content []byte) revision {
	r.after, r.parsed = content, sync.OnceValues(func() (*file, error) { return parse(r.path, content) })
	return r
}

func (r revision) changed() bool { return r.absent || r.removes || !bytes.Equal(r.before, r.after) }

// move takes a folder to the backups or, with a backup, brings it back.
type move struct {
	folder string
	undoes *backup
	// byUndo is a newer folder that makes way for one that comes back.
	byUndo bool
}

// Open reads the files as Load does, but also takes those that kubectl would reject.
func Open(paths ...string) (*Draft, error) {
	d := new(Draft)
	var seen []fs.FileInfo
	for _, path := range paths {
		content, err := readSettled(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		// Under a second name, a file would seem to shadow itself.
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(seen, func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
			seen = append(seen, info)
			d.revisions = append(d.revisions, revision{path: path, before: content}.with(content))
		}
	}
	if len(d.revisions) == 0 {
		return nil, ErrNotFound
	}
	return d, nil
}

// OpenOrMake is Open but, where none of the files exists, it starts an empty one. The commit makes that
// at the first path.
func OpenOrMake(paths ...string) (*Draft, error) {
	d, err := Open(paths...)
	if !errors.Is(err, ErrNotFound) || len(paths) == 0 {
		return d, err
	}
	return &Draft{revisions: []revision{revision{path: paths[0], absent: true}.with(nil)}}, nil
}

// ReadDraft is Open for a stream, whose changes are for use in memory. Do not commit it.
func ReadDraft(name string, from io.Reader) (*Draft, error) {
	content, err := readAll(name, from)
	if err != nil {
		return nil, err
	}
	return &Draft{revisions: []revision{revision{path: name, before: content}.with(content)}}, nil
}

// Clone gives a draft that changes apart from this one.
func (d *Draft) Clone() *Draft { return &Draft{slices.Clone(d.revisions), slices.Clone(d.moves)} }

// Config gives what kubectl would read after the commit, or an *InvalidError.
func (d *Draft) Config() (*Config, error) {
	config := Empty()
	for _, r := range d.revisions {
		f, err := r.parsed()
		if err != nil {
			return nil, err
		}
		config.merge(f)
	}
	return config, nil
}

// Mend repairs the files that kubectl cannot load, where the intent is certain, and gives what was wrong with them.
func (d *Draft) Mend() []*InvalidError {
	var mended []*InvalidError
	for i, r := range d.revisions {
		_, err := r.parsed()
		if invalid, ok := errors.AsType[*InvalidError](err); ok && invalid.Mendable {
			content, _ := mend(r.path, r.after)
			d.revisions[i], mended = r.with(content), append(mended, invalid)
		}
	}
	return mended
}

// RetireFolder has the commit move a folder, such as an installer's auth, to the backups.
func (d *Draft) RetireFolder(path string) { d.moves = append(d.moves, move{folder: path}) }

// Diff is how one file changes.
type Diff struct {
	File string
	// Lines start with "@@", "-", "+" or a space. All but what is known to be harmless is masked.
	Lines []string
}

// Diffs has one for each file that changes.
func (d *Draft) Diffs() []Diff {
	var diffs []Diff
	for _, r := range d.revisions {
		if r.changed() {
			before, _, _ := charset.Decode(r.before)
			after, _, _ := charset.Decode(r.after)
			diffs = append(diffs, Diff{r.path, masked.Diff(before, after)})
		}
	}
	return diffs
}

// change edits one of the files, and proves that kubectl still loads it.
func (d *Draft) change(path string, apply func(*yamledit.Document) (*yamledit.Document, error)) error {
	i := slices.IndexFunc(d.revisions, func(r revision) bool { return r.path == path })
	f, err := d.revisions[i].parsed()
	if err != nil {
		return err
	}
	if f.document == nil {
		return fmt.Errorf("%s: %w", path, yamledit.ErrUnusual)
	}
	document, err := apply(f.document)
	if err != nil {
		return err
	}
	next := d.revisions[i].with(document.Bytes())
	if _, err := next.parsed(); err != nil {
		return yamledit.ErrUnusual
	}
	d.revisions[i] = next
	return nil
}
