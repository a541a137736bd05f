// Package backup writes a backup on the workstation, and reads one. docs/restore.md describes the format.
package backup

import (
	"archive/tar"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/etcd"
)

const (
	version      = 1
	indexName    = "backup.json"
	snapshotName = "etcd.db"
	// A folder has this suffix until all of it is on the disk, so none that lacks it is incomplete.
	partial    = ".partial"
	lockName   = "lock"
	timeLayout = "20060102T150405Z"
)

// Index says what a backup holds.
type Index struct {
	Version int `json:"version"`
	// ID is the one that confirmed the teardown.
	ID       string    `json:"id"`
	Time     time.Time `json:"time"`
	Snapshot *Snapshot `json:"snapshot,omitempty"`
	Archives []Archive `json:"archives"`
}

// Snapshot is etcd's, and Machine is where it was taken.
type Snapshot struct {
	File    string `json:"file"`
	Machine string `json:"machine"`
	Size    int64  `json:"size"`
}

// Archive holds one machine's files, with their paths from the root.
type Archive struct {
	File    string `json:"file"`
	Machine string `json:"machine"`
	// EtcdData is where the machine kept etcd's data, if it did.
	EtcdData string `json:"etcdData,omitempty"`
	// Lacks are what the machine had lost already, and without which its control plane will not start.
	Lacks []string `json:"lacks,omitempty"`
	// SHA256 is the file's. The first release wrote none.
	SHA256 string `json:"sha256,omitempty"`
}

// Read opens a finished backup, and fails if a file of it is missing.
func Read(folder string) (Index, error) {
	var index Index
	if folder == "" {
		return index, fs.ErrNotExist
	}
	content, err := os.ReadFile(filepath.Join(folder, indexName))
	if err != nil {
		return index, err
	}
	if json.Unmarshal(content, &index) != nil || index.Version != version {
		return index, fmt.Errorf("%s is not a backup of version %d", folder, version)
	}
	for _, archive := range index.Archives {
		_, missing := os.Stat(filepath.Join(folder, archive.File))
		err = errors.Join(err, missing)
	}
	if index.Snapshot != nil {
		_, missing := os.Stat(filepath.Join(folder, index.Snapshot.File))
		err = errors.Join(err, missing)
	}
	return index, err
}

// Writer fills one backup. Only the user can read it.
type Writer struct {
	folder, name string
	// lock tells a backup that is being written from one whose run was killed.
	lock  *flock.Flock
	index Index
}

// Start makes a new folder in dir, so that an earlier backup there is never touched.
func Start(dir, id string) (*Writer, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	now := time.Now().UTC().Truncate(time.Second)
	w := &Writer{index: Index{Version: version, ID: id, Time: now, Archives: []Archive{}}}
	for w.name = id + "-" + now.Format(timeLayout); ; w.name += "+" {
		w.folder = filepath.Join(dir, w.name+partial)
		if _, err := os.Lstat(filepath.Join(dir, w.name)); err == nil {
			continue
		}
		err := os.Mkdir(w.folder, 0o700)
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		w.lock = flock.New(filepath.Join(w.folder, lockName))
		_, _ = w.lock.TryLock() // where locks do not work, Sweep only names the folder
		return w, nil
	}
}

func (w *Writer) create(name string, fill func(*os.File) error) error {
	file, err := os.OpenFile(filepath.Join(w.folder, name), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err = fill(file); err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// AddSnapshot stores what stream writes, then reads it back and checks it.
func (w *Writer) AddSnapshot(machine string, stream func(io.Writer) error) error {
	return w.create(snapshotName, func(file *os.File) error {
		if err := stream(file); err != nil {
			return err
		}
		size, err := file.Seek(0, io.SeekCurrent)
		if err != nil {
			return err
		}
		w.index.Snapshot = &Snapshot{snapshotName, machine, size}
		return etcd.CheckSnapshot(io.NewSectionReader(file, 0, size), size)
	})
}

// AddArchive stores a machine's files. A tar file keeps their owners, modes and links on any workstation.
// It chooses the description's File.
func (w *Writer) AddArchive(description Archive, fill func(*tar.Writer) error) error {
	description.File = strings.Map(func(r rune) rune {
		if strings.ContainsRune(`/\:*?"<>|`, r) || r < ' ' {
			return '_'
		}
		return r
	}, description.Machine) + ".tar"
	hash := sha256.New()
	err := w.create(description.File, func(file *os.File) error {
		archive := tar.NewWriter(io.MultiWriter(file, hash))
		if err := fill(archive); err != nil {
			return err
		}
		return archive.Close()
	})
	description.SHA256 = hex.EncodeToString(hash.Sum(nil))
	w.index.Archives = append(w.index.Archives, description)
	return err
}

// Finish gives the backup its name, and returns its folder.
func (w *Writer) Finish() (string, error) {
	err := w.create(indexName, func(file *os.File) error {
		encoder := json.NewEncoder(file)
		encoder.SetIndent("", "  ")
		return encoder.Encode(w.index)
	})
	if err != nil {
		return "", err
	}
	if err := w.lock.Close(); err != nil {
		return "", err
	}
	if err := os.RemoveAll(w.lock.Path()); err != nil {
		return "", err
	}
	finished := filepath.Join(filepath.Dir(w.folder), w.name)
	if err := os.Rename(w.folder, finished); err != nil {
		return "", err
	}
	for _, name := range []string{finished, filepath.Dir(finished)} {
		if folder, err := os.Open(name); err == nil {
			_ = folder.Sync() // Windows cannot
			_ = folder.Close()
		}
	}
	return finished, nil
}

// Discard removes a backup that was not finished.
func (w *Writer) Discard() {
	_ = w.lock.Close()
	_ = os.RemoveAll(w.folder)
}
