package tunnel

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/kubectl-belay/belay/pkg/internal/userdir"
)

const (
	summaryVersion = 1
	overlaySuffix  = ".kubeconfig"
	lockSuffix     = ".held"
	scopesFolder   = "scopes"
	keptFolder     = "kept"
	lastingPrefix  = "serve-"
	// lockTime lets a sweep, or the run before this one, finish removing the files.
	lockTime = 5 * time.Second
)

// summary tells a plugin inside the scope, or a later sweep, what the scope is.
type summary struct {
	Version int         `json:"version"`
	Context string      `json:"context"`
	Cluster string      `json:"cluster"`
	Address string      `json:"address"`
	Proxy   string      `json:"proxy"`
	Files   []string    `json:"files"`
	Route   SSHSettings `json:"route"`
	// File defines Cluster.
	File string `json:"file,omitempty"`
	// ToolProxy stands in for Proxy in the variables, if it is set.
	ToolProxy string         `json:"toolProxy,omitempty"`
	Others    []otherSummary `json:"others,omitempty"`
	// Overlay is as it was written.
	Overlay []byte `json:"overlay"`
}

// otherSummary is a further cluster that Proxy leads to.
type otherSummary struct {
	Cluster string `json:"cluster"`
	File    string `json:"file"`
	Address string `json:"address"`
	Via     string `json:"via"`
	// Port, if it is set, is the address to ask the proxy for.
	Port string `json:"port,omitempty"`
}

func (s *Scope) summarize() {
	target := s.options.Target
	s.summary.Version = summaryVersion
	s.summary.Route = s.options.Route
	s.summary.Context = target.Name
	s.summary.Cluster = target.Context.Cluster
	s.summary.File = fileOf(target)
	s.summary.Address = target.Address()
	for _, c := range s.clusters[1:] {
		if c.dial != nil && c.via != "" {
			other := otherSummary{c.target.Context.Cluster, fileOf(c.target), c.address, c.via, c.port}
			s.summary.Others = append(s.summary.Others, other)
		}
	}
}

// scopeFiles is the path that a scope's files start with. All scopes share one folder, because
// some credential plugins keep their cache beside the first file of KUBECONFIG.
type scopeFiles string

func (f scopeFiles) overlay() string { return string(f) + overlaySuffix }
func (f scopeFiles) summary() string { return string(f) + ".json" }

// lock is held for the scope's life. The kernel drops it however the process ends.
func (f scopeFiles) lock() string { return string(f) + lockSuffix }

func (f scopeFiles) isLasting() bool {
	return strings.HasPrefix(filepath.Base(string(f)), lastingPrefix)
}

// unlock leaves a lasting scope's lock file. Its next run may have that open, and would lock a file with no name.
func (f scopeFiles) unlock(lock *flock.Flock) error {
	_ = lock.Close()
	if f.isLasting() {
		return nil
	}
	err := os.Remove(f.lock())
	if errors.Is(err, os.ErrNotExist) { // a sweep came first
		return nil
	}
	return err
}

// ErrNoFolder says that the overlay can be written neither to the state folder nor to a temporary one.
var ErrNoFolder = errors.New("cannot write the kubeconfig overlay")

// ErrRunning says that another process has a lasting scope over the same files and contexts.
var ErrRunning = errors.New("these contexts are being served already")

// name is random, unless the scope is lasting.
func (s *Scope) name() string {
	if !s.options.Lasting {
		return randomName()
	}
	identity := slices.Clone(s.summary.Files)
	if len(s.options.Others) == 0 {
		identity = append(identity, s.summary.Context)
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", identity))
	return fmt.Sprintf("%s%x", lastingPrefix, sum[:4])
}

func randomName() string { return strings.ToLower(rand.Text()[:12]) }

// writeFiles turns to a temporary folder where there is no writable home, as in many CI containers.
func (s *Scope) writeFiles() error {
	stateErr := s.writeFilesIn(userdir.State)
	if stateErr == nil || errors.Is(stateErr, ErrRunning) {
		return stateErr
	}
	tempErr := s.writeFilesIn(userdir.Temp)
	if tempErr == nil {
		return nil
	}
	return fmt.Errorf("%w: %w, and %w", ErrNoFolder, stateErr, tempErr)
}

func (s *Scope) writeFilesIn(makeFolder func(name string) (string, error)) error {
	folder, err := makeFolder(scopesFolder)
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(s.summary)
	if err != nil {
		return err
	}
	files := scopeFiles(filepath.Join(folder, s.name()))
	lock := flock.New(files.lock())
	ctx, cancel := context.WithTimeout(s.listeners.life, lockTime)
	defer cancel()
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return ErrRunning
	} else if err != nil {
		return err
	}
	overlay, err := s.overlayWithChoices(files)
	if err == nil {
		err = os.WriteFile(files.summary(), encoded, 0o600)
	}
	if err == nil {
		err = os.WriteFile(files.overlay(), overlay, 0o600)
	}
	if err != nil {
		files.remove()
		_ = files.unlock(lock)
		return err
	}
	s.files = files
	s.lock = lock
	return nil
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
	lock := f.existingLock()
	defer lock.Close()
	free, err := lock.TryRLock()
	return !free && !errors.Is(err, os.ErrNotExist)
}

// existingLock does not create the file.
func (f scopeFiles) existingLock() *flock.Flock {
	return flock.New(f.lock(), flock.SetFlag(os.O_RDONLY))
}

// retire removes the overlay and the summary, but moves aside an overlay that the user saved into.
func (f scopeFiles) retire(written []byte) (kept string, err error) {
	now, err := os.ReadFile(f.overlay())
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return "", err
	}
	_ = f.saveChoices() // a full disk must not keep the credentials on it
	if holdsMoreThanChoices(written, now) {
		folder := filepath.Join(string(f), "..", "..", keptFolder)
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return "", err
		}
		kept = filepath.Join(folder, randomName()+overlaySuffix)
		if err := os.Rename(f.overlay(), kept); err != nil {
			return "", err
		}
	}
	f.remove()
	return kept, nil
}

// remove leaves only the lock file.
func (f scopeFiles) remove() {
	for _, path := range []string{f.overlay(), f.overlay() + ".lock", f.summary()} {
		_ = os.Remove(path)
	}
}
