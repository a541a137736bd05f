package audit

import (
	"context"
	"errors"
	"fmt"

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
	Left Report

	proofs []proof
}

// Step is one change, or a consequence of one.
type Step struct {
	// Subject is a context, a file or a folder.
	Subject string
	What    string
}

// proof is what a context must still pass when the plan is written.
type proof struct {
	source  Source
	options *Options
	context string
	// trustOnly is a CA that was taken by its pin, though the credential is rejected.
	trustOnly bool
}

func (p proof) isMetBy(c *check) bool { return c.trusted && (p.trustOnly || c.cause() == nil) }

// Prove tries the repaired contexts against their servers once more, since a person may have taken their time.
func (p *Plan) Prove(ctx context.Context) error {
	for _, wanted := range p.proofs {
		c, err := checkOne(ctx, wanted.source, wanted.options, wanted.context)
		if err != nil {
			return err
		}
		if !wanted.isMetBy(c) {
			return fmt.Errorf("the repaired context %q no longer passes: %s", wanted.context, c.cause().Code)
		}
	}
	return nil
}

func checkOne(ctx context.Context, source Source, options *Options, name string) (*check, error) {
	c := newSourceAudit(source, options).newCheck(name)
	if err := c.run(ctx); err != nil {
		return nil, err
	}
	return c, context.Cause(ctx)
}

func (p *Plan) step(subject, format string, args ...any) {
	p.Steps = append(p.Steps, Step{subject, fmt.Sprintf(format, args...)})
}

// leave records an error that stays. It takes a nil check for one about a file.
func (p *Plan) leave(c *check, finding Finding, label, why string) {
	if c != nil {
		p.Left.Contexts = append(p.Left.Contexts, c.result)
	}
	finding.Evidence = append(finding.Evidence[:len(finding.Evidence):len(finding.Evidence)], Evidence{label, why})
	p.Left.Findings = append(p.Left.Findings, finding)
}

// open reads a source again, so that what is judged is what will be edited. The draft is nil where nothing can be.
func open(source Source) (Source, *kubeconfig.Draft, error) {
	if len(source.Files) == 0 {
		return source, nil, nil
	}
	draft, err := kubeconfig.Open(source.Files...)
	if invalid, ok := errors.AsType[*kubeconfig.InvalidError](err); ok {
		source.Config, source.Invalid = nil, invalid
		return source, nil, nil
	} else if err != nil {
		return source, nil, err
	}
	return source.withDraft(draft), draft, nil
}
