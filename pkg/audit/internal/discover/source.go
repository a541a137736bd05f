// Package discover finds what there is to audit: kubeconfigs, and the installer's folders.
package discover

import (
	"errors"
	"path/filepath"
	"time"

	"github.com/kubectl-belay/belay/pkg/audit/internal/evidence"
	"github.com/kubectl-belay/belay/pkg/audit/internal/installer"
	"github.com/kubectl-belay/belay/pkg/audit/internal/model"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// Source is what is audited as one: a file, or a list that kubectl would merge. Scan makes those of a folder.
type Source struct {
	// A source has a Config, or is Invalid.
	Config  *kubeconfig.Config
	Invalid *kubeconfig.InvalidError
	// Files are the files behind it, for a repair. A stream has none.
	Files []string
	// Only, if it is set, is the one file whose contexts count. The others are there for their entries.
	Only string
	// Args select the source and its route on a command line, for the commands in hints.
	Args []string

	// installDir is set for an installer's folder, which need have no kubeconfig.
	installDir *evidence.InstallDir
	skipped    *evidence.Skipped
}

// NewSource takes the result of loading the files. One that will not parse is a finding, not an error.
func NewSource(config *kubeconfig.Config, err error, files ...string) (Source, error) {
	if model.IsOutOfDescriptors(err) {
		return Source{}, model.ErrNoDescriptors
	}
	invalid, isInvalid := errors.AsType[*kubeconfig.InvalidError](err)
	if isInvalid {
		return Source{Invalid: invalid, Files: files}, nil
	}
	return Source{Config: config, Files: files}, err
}

// Describe gives what is known of a source once it is loaded, and selects its contexts.
func Describe(source Source, options model.Options) *evidence.Source {
	flags := options.Overrides
	described := &evidence.Source{
		Config:     source.Config,
		Invalid:    source.Invalid,
		Skipped:    source.skipped,
		InstallDir: source.installDir,
		Files:      source.Files,
		Args:       source.Args,
		Flags:      flags,
		Now:        time.Now(),
		WarnWithin: options.WarnWithin,
	}
	if source.Config == nil {
		return described
	}
	described.Shadows = source.Config.Shadows()
	for _, name := range source.Config.Contexts() {
		isNamed := flags.CurrentContext == "" || flags.CurrentContext == name
		isInFile := source.Only == "" || source.Only == source.Config.FileOf(kubeconfig.KindContext, name)
		if isNamed && isInFile {
			described.Selected = append(described.Selected, name)
		}
	}
	return described
}

func describeInstallDir(path string, admin Source) *evidence.InstallDir {
	dir := &evidence.InstallDir{Path: path, StatePath: filepath.Join(path, installer.StateName)}
	state, err := installer.ReadState(dir.StatePath)
	dir.StateErr = err
	dir.StateCAs = state.Authorities
	dir.ShortLived = state.ShortLived
	if len(admin.Files) == 0 {
		return dir
	}
	dir.HasAdmin = true
	dir.AdminAt.File = admin.Files[0]
	if admin.Config == nil {
		return dir
	}
	dir.AdminLoads = true
	dir.AdminCAs = installer.AuthoritiesOf(admin.Config)
	clusters := admin.Config.Clusters()
	if len(clusters) > 0 {
		dir.AdminAt = admin.Config.Locate(kubeconfig.KindCluster, clusters[0], "certificate-authority-data")
	}
	return dir
}
