package diagnose

import (
	"fmt"
	"slices"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubectl-belay/belay/pkg/audit/internal/evidence"
	"github.com/kubectl-belay/belay/pkg/audit/internal/model"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// Report puts the findings about a source's files before those about its contexts.
func Report(source *evidence.Source, verdicts []*Verdict) model.Report {
	report := model.Report{Contexts: []model.Context{}, Findings: []model.Finding{}}
	findings := fileFindings(source, verdicts)
	for _, verdict := range verdicts {
		report.Contexts = append(report.Contexts, verdict.Result)
		findings = append(findings, verdict.Findings...)
	}
	if IsStale(source, verdicts) {
		findings = blameInstallDir(source, findings, report.Contexts)
	}
	for _, finding := range findings {
		report.Findings = append(report.Findings, finding.Finding)
	}
	return report
}

// fileFindings gives what belongs to no one context.
func fileFindings(source *evidence.Source, verdicts []*Verdict) []Finding {
	isNarrowed := source.Flags.CurrentContext != ""
	switch {
	case source.Skipped != nil:
		return []Finding{*skippedFile(source.Skipped)}
	case source.Invalid != nil:
		return []Finding{*InvalidFile(source, source.Invalid)}
	case source.Config == nil, isNarrowed && len(verdicts) == 0:
		return nil
	case isNarrowed:
		return openFiles(source.Modes)
	}
	findings := openFiles(source.Modes)
	current := CurrentContext(source)
	if current != nil {
		findings = append(findings, *current)
	}
	return append(findings, unusedShadows(source, verdicts)...)
}

func skippedFile(skipped *evidence.Skipped) *Finding {
	message := fmt.Sprintf("It was not looked at: %v.", withoutPath(skipped.Err))
	at := kubeconfig.Position{File: skipped.Path}
	return newWarning(model.FileSkipped, at, message, "if it leads to a kubeconfig, name it as a PATH")
}

// InvalidFile is a file of the source that kubectl cannot load.
func InvalidFile(source *evidence.Source, invalid *kubeconfig.InvalidError) *Finding {
	const hint = "mend the file, or fetch it again from where it came from"
	message := fmt.Sprintf("kubectl cannot load this file: %s.", invalid.Reason)
	finding := newError(model.FileInvalid, invalid.Position, message, hint)
	if invalid.Mendable {
		finding.ByHand = hint
		finding.Hint = auditCommand(source, "fix")
	}
	return finding
}

// CurrentContext gives nil where kubectl has a context to start from.
func CurrentContext(source *evidence.Source) *Finding {
	config := source.Config
	var first kubeconfig.Position
	if len(config.Files()) > 0 {
		first.File = config.Files()[0]
	}
	current := config.CurrentContext()
	names := config.Contexts()
	switch {
	case len(names) == 0:
		return noContexts(source, first)
	case current == "":
		const message = "There is no current-context, so kubectl needs --context each time."
		return newWarning(model.NoCurrentContext, first, message, useContextCommand(first.File, names))
	case !slices.Contains(names, current):
		at := config.LocateCurrentContext()
		message := fmt.Sprintf("current-context is %q, and no file defines that context.", current)
		return newError(model.DanglingReference, at, message, useContextCommand(at.File, names))
	}
	return nil
}

func noContexts(source *evidence.Source, at kubeconfig.Position) *Finding {
	edit := source.Emptied
	switch {
	case edit != nil:
		const format = "The kubeconfig has no contexts: `%s` removed the last on %s."
		undo := shellescape.QuoteCommand([]string{"kubectl", "kubeconfig-audit", "undo", model.AsArgument(edit.Path)})
		message := fmt.Sprintf(format, edit.Reason, date(edit.Time))
		return newError(model.FileInvalid, at, message, ImportHint(source)).show("to have it back", undo)
	case len(source.Config.Clusters()) == 0:
		return newError(model.FileInvalid, at, "The kubeconfig is empty: it has no clusters and no contexts.",
			ImportHint(source))
	}
	const message = "The kubeconfig has a cluster but no contexts: they were removed, or the file was cut short."
	return newError(model.FileInvalid, at, message, "fetch it again from where it came from, or: "+ImportHint(source))
}

// unusedShadows leaves out those that are reported with a context.
func unusedShadows(source *evidence.Source, verdicts []*Verdict) []Finding {
	used := map[kubeconfig.Shadow]bool{}
	for _, verdict := range verdicts {
		for _, shadow := range hiddenEntries(verdict.Evidence) {
			used[shadow] = true
		}
	}
	var findings []Finding
	for _, shadow := range source.Shadows {
		if !used[shadow] {
			findings = append(findings, *shadowed(shadow).asWarning())
		}
	}
	return findings
}

func openFiles(modes []evidence.Mode) []Finding {
	var findings []Finding
	for _, file := range modes {
		var risk string
		switch {
		case file.Mode&0o044 != 0 && file.HoldsSecret:
			risk = "read the credential in this file"
		case file.Mode&0o022 != 0:
			risk = "change this file"
		default:
			continue
		}
		message := fmt.Sprintf("Other users can %s (mode %04o).", risk, file.Mode.Perm())
		hint := shellescape.QuoteCommand([]string{"chmod", "--", "600", file.Path})
		at := kubeconfig.Position{File: file.Path}
		findings = append(findings, *newWarning(model.FilePermissions, at, message, hint))
	}
	return findings
}
