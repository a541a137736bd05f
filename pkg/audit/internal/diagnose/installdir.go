package diagnose

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/kubectl-belay/belay/pkg/audit/internal/evidence"
	"github.com/kubectl-belay/belay/pkg/audit/internal/model"
	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// IsStale is true of an installer's folder that the next install would trip over. A live cluster
// overrules the files.
func IsStale(source *evidence.Source, verdicts []*Verdict) bool {
	isSelected := source.Flags.CurrentContext == "" || len(verdicts) > 0
	isLive := slices.ContainsFunc(verdicts, func(v *Verdict) bool { return v.Accepted })
	if source.InstallDir == nil || !isSelected || isLive {
		return false
	}
	return orphanedAdmin(source.InstallDir) != nil || SpoiledState(source) != nil
}

// blameInstallDir puts the folder in the place of what follows from it, and marks the contexts as failed.
func blameInstallDir(source *evidence.Source, findings []Finding, contexts []model.Context) []Finding {
	root := orphanedAdmin(source.InstallDir)
	if root != nil {
		for _, symptom := range findings {
			if symptom.IsError() {
				root.showResult(symptom)
			}
		}
		for i := range contexts {
			root.Context = contexts[0].Name
			contexts[i].Status = model.StatusError
		}
		findings = []Finding{*root}
	}
	spoiled := SpoiledState(source)
	if spoiled != nil {
		findings = append(findings, *spoiled)
	}
	return findings
}

func isStateUnreadable(dir *evidence.InstallDir) bool {
	return dir.StateErr != nil && !errors.Is(dir.StateErr, fs.ErrNotExist)
}

// SpoiledState is about the state file of a source with an InstallDir, and nil where that is sound.
func SpoiledState(source *evidence.Source) *Finding {
	const hint = "if its cluster is gone or was never installed, " +
		"copy install-config.yaml to a new folder and install from there"
	dir := source.InstallDir
	at := kubeconfig.Position{File: dir.StatePath}
	if isStateUnreadable(dir) {
		message := fmt.Sprintf("The installer's state cannot be read: %v.", dir.StateErr)
		return newError(model.StaleInstallDir, at, message, hint)
	}
	const message = "The installer's state holds short-lived certificates that have expired, " +
		"and the next install would reuse them."
	finding := newError(model.StaleInstallDir, at, message, hint)
	for _, certificate := range dir.ShortLived {
		if !source.Now.Before(certificate.NotAfter) && len(finding.Evidence) < mostCAsShown {
			finding.show("expired", fmt.Sprintf("%q on %s", certificate.Subject.CommonName, date(certificate.NotAfter)))
		}
	}
	if len(finding.Evidence) == 0 {
		return nil
	}
	return finding
}

// orphanedAdmin is an auth/kubeconfig that is not the state's.
func orphanedAdmin(dir *evidence.InstallDir) *Finding {
	var message string
	switch {
	case !dir.HasAdmin || isStateUnreadable(dir):
		return nil
	case dir.StateErr != nil:
		message = "has outlived the installer's state, and the next install here would reuse it and fail."
	case len(dir.StateCAs) == 0:
		message = "is older than the installer's state, which has no CA yet; the install would reuse it and fail."
	// One CA in common is enough: a finished install adds the router's to the file.
	case !dir.AdminLoads || shareKey(dir.AdminCAs, dir.StateCAs):
		return nil
	default:
		message = "has another CA than the installer's state: it was left by an earlier cluster."
	}
	folder := &evidence.Source{Files: []string{dir.Path}, Args: []string{model.AsArgument(dir.Path)}}
	hint := "if that cluster is gone: " + auditCommand(folder, "prune", "--ca-mismatch", "--unreachable")
	finding := newError(model.StaleInstallDir, dir.AdminAt, "auth/kubeconfig "+message, hint)
	return finding.showCAs("yours", dir.AdminCAs, 1).showCAs("state", dir.StateCAs, 1)
}

func shareKey(these, those []*x509.Certificate) bool {
	return slices.ContainsFunc(these, func(a *x509.Certificate) bool {
		return slices.ContainsFunc(those, func(b *x509.Certificate) bool { return certs.PinOf(a) == certs.PinOf(b) })
	})
}
