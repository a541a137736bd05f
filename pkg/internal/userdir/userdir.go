// Package userdir makes Belay's private folders on the workstation.
package userdir

import (
	"os"
	"path/filepath"
	"runtime"
)

// State makes and returns the named folder under $XDG_STATE_HOME/belay. It is outside ~/.kube,
// where other tools would take a backup or an overlay for a kubeconfig of the user's.
func State(name string) (string, error) {
	dir, err := StatePath(name)
	if err != nil {
		return "", err
	}
	return dir, os.MkdirAll(dir, 0o700)
}

// StatePath is State for a reader: it makes nothing.
func StatePath(name string) (string, error) {
	root := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(root) && runtime.GOOS == "windows" {
		root = os.Getenv("LocalAppData")
	}
	if !filepath.IsAbs(root) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		root = filepath.Join(home, ".local", "state")
	}
	return filepath.Join(root, "belay", name), nil
}
