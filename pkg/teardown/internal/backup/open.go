package backup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/etcd"
)

// Backup is one that has been read through, and found whole.
type Backup struct {
	Index
	Folder string
	// Machines are in the order of the index's Archives.
	Machines []*Contents
}

// Open reads every byte of a backup. Its error says what is wrong with it.
func Open(folder string) (*Backup, error) {
	if strings.HasSuffix(filepath.Clean(folder), partial) {
		return nil, errors.New("it is unfinished")
	}
	if _, err := os.Stat(filepath.Join(folder, indexName)); errors.Is(err, fs.ErrNotExist) {
		return nil, errNoIndex(folder)
	}
	index, err := Read(folder)
	if err != nil {
		return nil, err
	}
	b := &Backup{Index: index, Folder: folder}
	if err := b.checkSnapshot(); err != nil {
		return nil, err
	}
	for _, archive := range index.Archives {
		contents, err := b.readContents(archive)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", archive.File, err)
		}
		b.Machines = append(b.Machines, contents)
	}
	return b, nil
}

// errNoIndex knows the usual slip: the folder that was given to backup, in place of the one that it made there.
func errNoIndex(folder string) error {
	inside, _ := fs.Glob(os.DirFS(folder), "*/"+indexName)
	if len(inside) == 0 {
		return errors.New("it has no " + indexName)
	}
	example := filepath.Join(folder, filepath.Dir(inside[len(inside)-1]))
	return errors.New("it is a folder of backups, so name one of them, such as " + example)
}

// open takes a name from the index, which may lead nowhere but to a file in the backup's own folder.
func (b *Backup) open(name string) (*os.File, error) {
	root, err := os.OpenRoot(b.Folder)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	info, err := root.Stat(name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New(name + " is not a file")
	}
	return root.Open(name)
}

// OpenSnapshot is for a backup that has one.
func (b *Backup) OpenSnapshot() (*os.File, error) { return b.open(b.Snapshot.File) }

func (b *Backup) checkSnapshot() error {
	if b.Snapshot == nil {
		return nil
	}
	file, err := b.OpenSnapshot()
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if info.Size() != b.Snapshot.Size {
		return fmt.Errorf("%s has %d bytes, and should have %d", b.Snapshot.File, info.Size(), b.Snapshot.Size)
	}
	return etcd.CheckSnapshot(file, info.Size())
}
