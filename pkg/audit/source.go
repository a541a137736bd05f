package audit

import (
	"errors"
	"slices"

	"al.essio.dev/pkg/shellescape"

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
	installDir *installDir
	skipped    *Finding
}

// NewSource takes the result of loading the files. One that will not parse is a finding, not an error.
func NewSource(config *kubeconfig.Config, err error, files ...string) (Source, error) {
	if isStarvation(err) {
		return Source{}, ErrNoDescriptors
	}
	if invalid, ok := errors.AsType[*kubeconfig.InvalidError](err); ok {
		return Source{Invalid: invalid, Files: files}, nil
	}
	return Source{Config: config, Files: files}, err
}

// withDraft gives the source as the draft has it.
func (s Source) withDraft(draft *kubeconfig.Draft) Source {
	var err error
	s.Config, err = draft.Config()
	s.Invalid, _ = errors.AsType[*kubeconfig.InvalidError](err)
	return s
}

// command writes a command line of the plugin for this source.
func (s Source) command(verb string, flags ...string) string {
	line := shellescape.QuoteCommand(slices.Concat([]string{"kubectl", "kubeconfig-audit", verb}, s.Args, flags))
	if len(s.Files) == 0 {
		return "save it to a file, then name that file in: " + line
	}
	return line
}

// sourceAudit is the checks of one source.
type sourceAudit struct {
	Source
	options *Options
	checks  []*check
	shadows []kubeconfig.Shadow
	// hidden holds the shadows by the file and name that they hide.
	hidden map[kubeconfig.Entry]kubeconfig.Shadow
}

func newSourceAudit(source Source, options *Options) *sourceAudit {
	a := &sourceAudit{Source: source, options: options, hidden: map[kubeconfig.Entry]kubeconfig.Shadow{}}
	if source.Config == nil {
		return a
	}
	a.shadows = source.Config.Shadows()
	for _, shadow := range a.shadows {
		a.hidden[entryIn(shadow.Hidden.File, shadow.Kind, shadow.Name)] = shadow
	}
	only := options.Overrides.CurrentContext
	for _, name := range source.Config.Contexts() {
		if (only == "" || name == only) && (source.Only == "" || source.Config.FileOf(kubeconfig.KindContext, name) == source.Only) {
			a.checks = append(a.checks, a.newCheck(name))
		}
	}
	return a
}

func entryIn(file string, kind kubeconfig.Kind, name string) kubeconfig.Entry {
	return kubeconfig.Entry{Kind: kind, Name: name, Position: kubeconfig.Position{File: file}}
}

func (a *sourceAudit) report() Report {
	report := Report{Contexts: []Context{}, Findings: append([]Finding{}, a.fileFindings()...)}
	for _, c := range a.checks {
		report.Contexts = append(report.Contexts, c.result)
		report.Findings = append(report.Findings, c.findings...)
	}
	if a.isStale() {
		return a.installDir.blame(report)
	}
	return report
}

func (a *sourceAudit) invalidFinding() *Finding {
	finding := newFinding(FileInvalid, a.Invalid.Position, "kubectl cannot load this file: %s.", a.Invalid.Reason)
	if a.Invalid.Mendable {
		return finding.hint("%s", a.command("fix"))
	}
	return finding.hint("mend the file, or fetch it again from where it came from")
}
