package kubeconfig

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/kubectl-belay/belay/pkg/internal/userdir"
	"github.com/kubectl-belay/belay/pkg/kubeconfig/internal/safefile"
)

const backupVersion = 1

// backupNote is backup.json, which lies beside the copy. docs/formats.md describes it.
type backupNote struct {
	Version int       `json:"version"`
	Path    string    `json:"path"`
	Time    time.Time `json:"time"`
	Reason  string    `json:"reason"`
	// The hashes tell whether the copy is whole, and whether the file has changed since the edit.
	SHA256Before string `json:"sha256Before"`
	SHA256After  string `json:"sha256After"`
}

// saveBackup returns the path of the copy.
func saveBackup(path, reason string, before, after []byte) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	now := time.Now().UTC()
	note, err := json.MarshalIndent(backupNote{
		Version: backupVersion, Path: path, Time: now, Reason: reason,
		SHA256Before: fmt.Sprintf("%x", sha256.Sum256(before)),
		SHA256After:  fmt.Sprintf("%x", sha256.Sum256(after)),
	}, "", "  ")
	if err != nil {
		return "", err
	}
	backups, err := userdir.State("backups")
	if err != nil {
		return "", err
	}
	folder, err := os.MkdirTemp(backups, now.Format("20060102T150405Z")+"-")
	if err != nil {
		return "", err
	}
	// The note goes last, so a folder that has one is complete.
	copyPath := filepath.Join(folder, "content")
	if err = safefile.Create(copyPath, before); err == nil {
		err = safefile.Create(filepath.Join(folder, "backup.json"), append(note, '\n'))
	}
	if err != nil {
		_ = os.RemoveAll(folder)
		return "", err
	}
	return copyPath, nil
}
