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
		files := scopeFiles(filepath.Join(folder, name))
		// A summary is written under the lock. Without one, the scope may be about to take it.
		s, err := files.readSummary()
		if err != nil && isRecent(entry) || files.held() {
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

func isRecent(entry os.DirEntry) bool {
	info, err := entry.Info()
	return err != nil || time.Since(info.ModTime()) < startingTime
}
