package audit

import (
	"crypto/x509"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/kubectl-belay/belay/pkg/audit/internal/installer"
	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// installDir is a folder of openshift-install, with what its files alone say against it.
type installDir struct {
	path string
	// orphaned is about auth/kubeconfig, and spoiled about the state. Either may be nil.
	orphaned, spoiled *Finding
}

func (d *installDir) auth() string { return filepath.Join(d.path, "auth") }

// inspectInstallDir takes the source of auth/kubeconfig, which is empty where there is none.
func inspectInstallDir(path string, admin Source) *installDir {
	d := &installDir{path: path}
	stateAt := kubeconfig.Position{File: filepath.Join(path, installer.StateName)}
	state, err := installer.ReadState(stateAt.File)
	newFolder := "if its cluster is gone or was never installed, copy install-config.yaml to a new folder and install from there"
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		d.spoiled = newFinding(StaleInstallDir, stateAt, "The installer's state cannot be read: %v.", err).hint("%s", newFolder)
		return d
	}
	if expired := slices.DeleteFunc(state.ShortLived, func(c *x509.Certificate) bool { return time.Now().Before(c.NotAfter) }); len(expired) > 0 {
		d.spoiled = newFinding(StaleInstallDir, stateAt, "The installer's state holds short-lived certificates that have expired, and the next install would reuse them.").hint("%s", newFolder)
		for _, certificate := range expired[:min(len(expired), mostCAsShown)] {
			d.spoiled.show("expired", "%q on %s", certificate.Subject.CommonName, date(certificate.NotAfter))
		}
	}
	if len(admin.Files) > 0 {
		d.orphaned = compareWithState(admin, state, err == nil)
	}
	return d
}

func compareWithState(admin Source, state installer.State, hasState bool) *Finding {
	at := kubeconfig.Position{File: admin.Files[0]}
	var yours []*x509.Certificate
	if admin.Config != nil {
		yours = installer.AuthoritiesOf(admin.Config)
		if names := admin.Config.Clusters(); len(names) > 0 {
			at = admin.Config.Locate(kubeconfig.KindCluster, names[0], "certificate-authority-data")
		}
	}
	var finding *Finding
	switch {
	case !hasState:
		finding = newFinding(StaleInstallDir, at, "auth/kubeconfig has outlived the installer's state, and the next install here would reuse it and fail.")
	case len(state.Authorities) == 0:
		finding = newFinding(StaleInstallDir, at, "auth/kubeconfig is older than the installer's state, which has no CA yet; the install would reuse it and fail.")
	// One CA in common is enough: a finished install adds the router's to the file.
	case admin.Config == nil, slices.ContainsFunc(yours, func(ca *x509.Certificate) bool {
		return slices.ContainsFunc(state.Authorities, func(other *x509.Certificate) bool { return certs.PinOf(ca) == certs.PinOf(other) })
	}):
		return nil
	default:
		finding = newFinding(StaleInstallDir, at, "auth/kubeconfig has another CA than the installer's state: it was left by an earlier cluster.")
	}
	return finding.showFirst("yours", yours).showFirst("state", state.Authorities)
}

func (f *Finding) showFirst(label string, authorities []*x509.Certificate) *Finding {
	if len(authorities) == 0 {
		return f
	}
	return f.showCA(label, authorities[0])
}

// isStale lets a live cluster overrule the files.
func (a *sourceAudit) isStale() bool {
	d := a.installDir
	selected := a.options.Overrides.CurrentContext == "" || len(a.checks) > 0
	return d != nil && selected && (d.orphaned != nil || d.spoiled != nil) && !slices.ContainsFunc(a.checks, func(c *check) bool { return c.accepted })
}

// blame puts the folder in the place of what follows from it.
func (d *installDir) blame(report Report) Report {
	if d.orphaned != nil {
		root := *d.orphaned
		root.Evidence = slices.Clone(root.Evidence)
		for _, symptom := range report.Findings {
			if symptom.isError() {
				root.show("result", "%s: %s", symptom.Code, symptom.Message)
			}
		}
		for i := range report.Contexts {
			root.Context, report.Contexts[i].Status = report.Contexts[0].Name, StatusError
		}
		root.hint("if that cluster is gone: %s", Source{Files: []string{d.path}, Args: []string{AsArgument(d.path)}}.command("prune", "--ca-mismatch", "--unreachable"))
		report.Findings = []Finding{root}
	}
	if d.spoiled != nil {
		report.Findings = append(report.Findings, *d.spoiled)
	}
	return report
}
