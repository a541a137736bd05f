package gather

import (
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/kubectl-belay/belay/pkg/audit/internal/evidence"
	"github.com/kubectl-belay/belay/pkg/audit/internal/model"
	"github.com/kubectl-belay/belay/pkg/internal/namedfile"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

func readNamedFiles(target *kubeconfig.Target) (map[string]evidence.File, error) {
	paths := []string{target.Cluster.CertificateAuthority}
	if target.User != nil {
		paths = append(paths, target.User.ClientCertificate, target.User.ClientKey, target.User.TokenFile)
	}
	files := map[string]evidence.File{}
	for _, path := range paths {
		if path == "" {
			continue
		}
		content, err := namedfile.Read(path)
		if model.IsOutOfDescriptors(err) {
			return nil, model.ErrNoDescriptors
		}
		files[path] = evidence.File{Content: content, Err: err, InHome: inHome(path)}
	}
	return files, nil
}

// inHome gives the file that a shell would have found, or "" where there is none or kubectl finds one too.
func inHome(path string) string {
	_, err := os.Stat(path)
	if err == nil || !evidence.HomeInPath.MatchString(path) {
		return ""
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	path = filepath.Join(home, evidence.HomeInPath.ReplaceAllString(path, ""))
	_, err = namedfile.Read(path)
	if err != nil {
		return ""
	}
	return path
}

// Modes covers the kubeconfigs, and the keys and tokens that the contexts name.
func Modes(source *evidence.Source, contexts []*evidence.Context) []evidence.Mode {
	// On Windows, a mode says nothing of the access list.
	if source.Config == nil || runtime.GOOS == "windows" {
		return nil
	}
	holdsSecret := map[string]bool{}
	if len(source.Files) > 0 {
		withSecrets := source.Config.FilesWithSecrets()
		for _, path := range source.Config.Files() {
			holdsSecret[path] = slices.Contains(withSecrets, path)
		}
	}
	for _, e := range contexts {
		if e.Target != nil && e.Target.User != nil {
			holdsSecret[e.Target.User.ClientKey] = true
			holdsSecret[e.Target.User.TokenFile] = true
		}
	}
	var modes []evidence.Mode
	for _, path := range slices.Sorted(maps.Keys(holdsSecret)) {
		info, err := os.Stat(path)
		if err == nil && info.Mode().IsRegular() {
			modes = append(modes, evidence.Mode{Path: path, Mode: info.Mode(), HoldsSecret: holdsSecret[path]})
		}
	}
	return modes
}

// Emptied gives the edit that left a source without contexts, where the backups show one.
func Emptied(source *evidence.Source) *kubeconfig.PastEdit {
	if source.Config == nil || len(source.Config.Contexts()) > 0 {
		return nil
	}
	edit, found := kubeconfig.LastEdit(source.Files...)
	if !found {
		return nil
	}
	return &edit
}
