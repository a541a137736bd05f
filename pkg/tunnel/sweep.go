package tunnel

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/kubectl-belay/belay/pkg/internal/userdir"
)

// startingTime is far longer than a scope takes between making its lock file and locking it.
const startingTime = time.Minute

// Sweep removes the files of scopes whose process was killed. It gives the paths of the copies
// that it kept, as Close does.
func Sweep() (kept []string) {
	for _, find := range []func(name string) (string, error){userdir.State, userdir.TempPath} {
		folder, err := find(scopesFolder)
		if err == nil {
			kept = append(kept, sweepFolder(folder)...)
		}
	}
	return kept
}

func sweepFolder(folder string) (kept []string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		name, isLock := strings.CutSuffix(entry.Name(), lockSuffix)
		if !isLock {
			continue
		}
		if path := scopeFiles(filepath.Join(folder, name)).sweep(entry); path != "" {
			kept = append(kept, path)
		}
	}
	return kept
}

// sweep shares the lock while it works, so that a lasting scope's next run cannot write its files meanwhile.
func (f scopeFiles) sweep(lockFile os.DirEntry) (kept string) {
	lock := f.existingLock()
	defer lock.Close()
	if free, _ := lock.TryRLock(); !free {
		return ""
	}
	// A summary is written under the lock. Without one, the scope may be about to take it.
	s, err := f.readSummary()
	if err != nil && isRecent(lockFile) {
		return ""
	}
	kept, err = f.retire(s.Overlay)
	if err == nil {
		_ = f.unlock(lock)
	}
	return kept
}

func isRecent(entry os.DirEntry) bool {
	info, err := entry.Info()
	return err != nil || time.Since(info.ModTime()) < startingTime
}
