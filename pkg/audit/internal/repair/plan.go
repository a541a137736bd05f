// Package repair plans edits to kubeconfigs from the audit's verdicts. It writes nothing: it tries
// each edit on a draft, and audits the draft.
package repair

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubectl-belay/belay/pkg/audit/internal/diagnose"
	"github.com/kubectl-belay/belay/pkg/audit/internal/discover"
	"github.com/kubectl-belay/belay/pkg/audit/internal/model"
	"github.com/kubectl-belay/belay/pkg/audit/internal/survey"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// Plan is a repair that is not written yet. Show it, Prove it, then give its Drafts to kubeconfig.Commit.
type Plan struct {
	Drafts []*kubeconfig.Draft
	// Steps say what the drafts do. A plan without steps changes nothing.
	Steps []Step
	// Warnings are about steps that change who the user is, or may. Show them with the diff.
	Warnings []Step
	// Left holds the errors that stay, each with the reason in its evidence.
	// Each of its Contexts has one finding, in the same order.
	Left model.Report

	surveyor *survey.Surveyor
	proofs   []proof
}

// Step is one change, or a consequence of one.
type Step struct {
	// Subject is a context, a file or a folder.
	Subject string
	What    string
}

// proof is what a context must still pass when the plan is written.
type proof struct {
	source  discover.Source
	context string
	// trustOnly is a CA that was taken by its pin, though the credential is rejected.
	trustOnly bool
}

func (p proof) isMetBy(verdict *diagnose.Verdict) bool {
	return verdict.Evidence.Live.Trusted && (p.trustOnly || verdict.Cause() == nil)
}

// Prove tries the repaired contexts against their servers once more, since a person may have taken their time.
func (p *Plan) Prove(ctx context.Context) error {
	for _, wanted := range p.proofs {
		verdict, err := p.surveyor.One(ctx, wanted.source, wanted.context)
		if err != nil {
			return err
		}
		if !wanted.isMetBy(verdict) {
			return fmt.Errorf("the repaired context %q no longer passes: %s", wanted.context, verdict.Cause().Code)
		}
	}
	return nil
}

func (p *Plan) step(subject, what string) { p.Steps = append(p.Steps, Step{subject, what}) }

// leave records an error about a file that stays.
func (p *Plan) leave(finding diagnose.Finding, label, why string) {
	finding.Evidence = append(slices.Clone(finding.Evidence), model.Evidence{Label: label, Value: why})
	p.Left.Findings = append(p.Left.Findings, finding.Finding)
}

// leaveContext records an error about a context that stays.
func (p *Plan) leaveContext(verdict *diagnose.Verdict, finding diagnose.Finding, label, why string) {
	p.Left.Contexts = append(p.Left.Contexts, verdict.Result)
	p.leave(finding, label, why)
}

func (p *Plan) add(other Plan) {
	p.Drafts = append(p.Drafts, other.Drafts...)
	p.Steps = append(p.Steps, other.Steps...)
	p.Warnings = append(p.Warnings, other.Warnings...)
	p.Left.Contexts = append(p.Left.Contexts, other.Left.Contexts...)
	p.Left.Findings = append(p.Left.Findings, other.Left.Findings...)
	p.proofs = append(p.proofs, other.proofs...)
}

// open reads a source again, so that what is judged is what will be edited. A stream, or a file
// that cannot be read, gets an empty draft.
func open(source discover.Source) (discover.Source, *kubeconfig.Draft, error) {
	if len(source.Files) == 0 {
		return source, new(kubeconfig.Draft), nil
	}
	draft, err := kubeconfig.Open(source.Files...)
	invalid, isInvalid := errors.AsType[*kubeconfig.InvalidError](err)
	if isInvalid {
		source.Config = nil
		source.Invalid = invalid
		return source, new(kubeconfig.Draft), nil
	}
	if err != nil {
		return source, nil, err
	}
	return asDrafted(source, draft), draft, nil
}

// asDrafted gives the source as the draft has it.
func asDrafted(source discover.Source, draft *kubeconfig.Draft) discover.Source {
	config, err := draft.Config()
	source.Config = config
	source.Invalid, _ = errors.AsType[*kubeconfig.InvalidError](err)
	return source
}
