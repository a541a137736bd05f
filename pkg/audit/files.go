package audit

import (
	"os"
	"runtime"
	"slices"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// fileFindings gives what belongs to no one context.
func (a *sourceAudit) fileFindings() []Finding {
	switch {
	case a.skipped != nil:
		return []Finding{*a.skipped}
	case a.Invalid != nil:
		return []Finding{*a.invalidFinding()}
	case a.Config == nil || a.options.Overrides.CurrentContext != "" && len(a.checks) == 0:
		return nil
	}
	findings := a.permissionFindings()
	if a.options.Overrides.CurrentContext != "" {
		return findings
	}
	if finding := a.currentContextFinding(); finding != nil {
		findings = append(findings, *finding)
	}
	blamed := map[kubeconfig.Shadow]bool{}
	for _, c := range a.checks {
		for _, shadow := range c.captors {
			blamed[shadow] = true
		}
	}
	for _, shadow := range a.shadows {
		if !blamed[shadow] {
			findings = append(findings, *shadowFinding(shadow).asWarning())
		}
	}
	return findings
}

func (a *sourceAudit) currentContextFinding() *Finding {
	var first kubeconfig.Position
	if files := a.Config.Files(); len(files) > 0 {
		first.File = files[0]
	}
	switch current, names := a.Config.CurrentContext(), a.Config.Contexts(); {
	case len(names) == 0:
		return newFinding(FileInvalid, first, "The kubeconfig has no contexts: it is empty, or was cut short.").
			hint("fetch it again from where it came from")
	case current == "":
		return newFinding(NoCurrentContext, first, "There is no current-context, so kubectl needs --context each time.").
			hint("%s", useContext(first.File, names)).asWarning()
	case !slices.Contains(names, current):
		at := a.Config.LocateCurrentContext()
		return newFinding(DanglingReference, at, "current-context is %q, and no file defines that context.", current).hint("%s", useContext(at.File, names))
	}
	return nil
}

func useContext(file string, names []string) string {
	name := "NAME"
	if len(names) == 1 {
		name = names[0]
	}
	return shellescape.QuoteCommand([]string{"kubectl", "config", "use-context", "--kubeconfig=" + file, "--", name})
}

func shadowFinding(shadow kubeconfig.Shadow) *Finding {
	finding := newFinding(ShadowedEntry, shadow.Hidden, "Two files define the %s %q, and kubectl takes the first whole.", shadow.Kind, shadow.Name).
		hint("rename it in one of them, or give each file to kubectl by itself with --kubeconfig")
	if shadow.Kind == "" {
		finding = newFinding(ShadowedEntry, shadow.Hidden, "The file has %s twice, as after `cat`, and kubectl reads only the last.", shadow.Name).
			hint("split it in two, then merge them: KUBECONFIG=A:B kubectl config view --flatten")
	}
	return finding.show("in force", "%s", shadow.Winner).show("hidden", "%s", shadow.Hidden)
}

// permissionFindings covers the kubeconfigs, and the keys and tokens that they name.
func (a *sourceAudit) permissionFindings() []Finding {
	if runtime.GOOS == "windows" {
		return nil // its modes say nothing of its access lists
	}
	var paths []string
	secret := a.Config.FilesWithSecrets()
	if len(a.Files) > 0 {
		paths = a.Config.Files()
	}
	for _, c := range a.checks {
		if c.target != nil && c.target.User != nil {
			paths, secret = append(paths, c.target.User.ClientKey, c.target.User.TokenFile), append(secret, c.target.User.ClientKey, c.target.User.TokenFile)
		}
	}
	slices.Sort(paths)
	var findings []Finding
	for _, path := range slices.Compact(paths) {
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		var risk string
		switch mode := info.Mode(); {
		case mode&0o044 != 0 && slices.Contains(secret, path):
			risk = "read the credential in this file"
		case mode&0o022 != 0:
			risk = "change this file"
		default:
			continue
		}
		findings = append(findings, *newFinding(FilePermissions, kubeconfig.Position{File: path}, "Other users can %s (mode %04o).", risk, info.Mode().Perm()).
			hint("%s", shellescape.QuoteCommand([]string{"chmod", "--", "600", path})).asWarning())
	}
	return findings
}
