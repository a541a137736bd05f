package tunnel

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/kubectl-belay/belay/pkg/internal/userdir"
)

const (
	summaryVersion = 1
	overlaySuffix  = ".kubeconfig"
	lockSuffix     = ".held"
	// startingTime is far longer than a scope takes between making its lock file and locking it.
	startingTime = time.Minute
)

// summary tells a plugin inside the scope, or a later sweep, what the scope is.
type summary struct {
	Version int      `json:"version"`
	Context string   `json:"context"`
	Cluster string   `json:"cluster"`
	Address string   `json:"address"`
	Proxy   string   `json:"proxy"`
	Files   []string `json:"files"`
	Route   Route    `json:"route"`
	// Overlay is as it was written.
	Overlay []byte `json:"overlay"`
}

// scopeFiles is the path that a scope's files start with. All scopes share one folder, because
// some credential plugins keep their cache beside the first file of KUBECONFIG.
type scopeFiles string

func (f scopeFiles) overlay() string { return string(f) + overlaySuffix }
func (f scopeFiles) summary() string { return string(f) + ".json" }

// lock is held for the scope's life. The kernel drops it however the process ends.
func (f scopeFiles) lock() string { return string(f) + lockSuffix }

func (s *Scope) writeFiles() error {
	folder, err := userdir.State("scopes")
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(s.summary)
	if err != nil {
		return err
	}
	s.files = scopeFiles(filepath.Join(folder, strings.ToLower(rand.Text()[:12])))
	lock := flock.New(s.files.lock())
	if err := lock.Lock(); err != nil {
		return err
	}
	s.release = func() { _ = lock.Close() }
	if err = os.WriteFile(s.files.summary(), encoded, 0o600); err == nil {
		err = os.WriteFile(s.files.overlay(), s.summary.Overlay, 0o600)
	}
	if err != nil {
		_ = os.Remove(s.files.overlay())
		_, _ = s.Close()
	}
	return err
}

func (f scopeFiles) readSummary() (summary, error) {
	var s summary
	content, err := os.ReadFile(f.summary())
	if err == nil {
		err = json.Unmarshal(content, &s)
	}
	return s, err
}

// held says whether the scope's process is alive. In doubt it is.
func (f scopeFiles) held() bool {
	lock := flock.New(f.lock(), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return !free && !errors.Is(err, os.ErrNotExist)
}

// retire removes the overlay and the summary, but moves aside an overlay that the user saved into.
func (f scopeFiles) retire(written []byte) (kept string, err error) {
	now, err := os.ReadFile(f.overlay())
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return "", err
	}
	if holdsMoreThanChoices(written, now) {
		folder, err := userdir.State("kept")
		if err != nil {
			return "", err
		}
		kept = filepath.Join(folder, filepath.Base(f.overlay()))
		if err := os.Rename(f.overlay(), kept); err != nil {
			return "", err
		}
	}
	for _, path := range []string{f.overlay(), f.overlay() + ".lock", f.summary()} {
		_ = os.Remove(path) // the next sweep tries again
	}
	return kept, nil
}

// Sweep removes the files of scopes whose process was killed. It gives the paths of the copies
// that it kept, as Close does.
func Sweep() (kept []string) {
	folder, err := userdir.State("scopes")
	if err != nil {
		return nil
	}
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		name, isLock := strings.CutSuffix(entry.Name(), lockSuffix)
		files := scopeFiles(filepath.Join(folder, name))
		if !isLock {
			continue
		}
		// A summary is written under the lock. Without one, the scope may be about to take it.
		s, err := files.readSummary()
		if info, statErr := entry.Info(); err != nil && (statErr != nil || time.Since(info.ModTime()) < startingTime) || files.held() {
			continue
		}
		path, err := files.retire(s.Overlay)
		if err != nil {
			continue
		}
		_ = os.Remove(files.lock())
		if path != "" {
			kept = append(kept, path)
		}
	}
	return kept
}
