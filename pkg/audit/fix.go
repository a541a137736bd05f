package audit

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

const notMendedLabel = "not mended"

// PlanFix plans to mend the contexts that fail: their form where the intent is certain, and their CA
// and credential from the source of trust. It keeps only what it has proved against the live
// server, and so cannot work Offline. It fails as Run does.
func PlanFix(ctx context.Context, sources []Source, trust Trust, options Options) (*Plan, error) {
	if options.Offline {
		return nil, errNotProved
	}
	settled := options.withDefaults()
	fixers, opened := make([]*fixer, len(sources)), make([]Source, len(sources))
	for i, source := range sources {
		source, draft, err := open(source)
		if err != nil {
			return nil, err
		}
		f := &fixer{trust: trust, options: settled, source: source, draft: draft}
		if draft != nil {
			f.damaged = draft.Mend()
			f.source = source.withDraft(draft)
		}
		fixers[i], opened[i] = f, f.source
	}
	audits, err := survey(ctx, opened, settled)
	if err != nil {
		return nil, err
	}
	plan := new(Plan)
	for i, f := range fixers {
		if err := f.fixAll(ctx, audits[i]); err != nil {
			return nil, err
		}
		plan.Drafts, plan.Steps, plan.proofs = append(plan.Drafts, f.Drafts...), append(plan.Steps, f.Steps...), append(plan.proofs, f.proofs...)
		plan.Warnings = append(plan.Warnings, f.Warnings...)
		plan.Left.Contexts, plan.Left.Findings = append(plan.Left.Contexts, f.Left.Contexts...), append(plan.Left.Findings, f.Left.Findings...)
	}
	return plan, nil
}

// fixer plans for one source.
type fixer struct {
	Plan
	trust   Trust
	options *Options
	source  Source
	draft   *kubeconfig.Draft
	// damaged are the files that load only since their text was mended.
	damaged []*kubeconfig.InvalidError
	// latest holds each context's last check, and touched the entries that have changed.
	latest  map[string]*check
	touched []kubeconfig.Entry
}

func (f *fixer) fixAll(ctx context.Context, a *sourceAudit) error {
	if a.Invalid != nil {
		f.leave(nil, *a.invalidFinding(), notMendedLabel, "what was meant is not certain")
		return nil
	}
	f.latest = map[string]*check{}
	for _, c := range a.checks {
		f.latest[c.result.Name] = c
	}
	for _, invalid := range f.damaged {
		f.step(invalid.File, "mend the file: %s", invalid.Reason)
	}
	for _, c := range a.checks {
		if err := f.fix(ctx, c); err != nil {
			return err
		}
	}
	if a.Config != nil && f.options.Overrides.CurrentContext == "" && f.source.Only == "" {
		if finding := a.currentContextFinding(); finding != nil && finding.isError() {
			f.leave(nil, *finding, notMendedLabel, "what was meant is not certain")
		}
	}
	f.conclude(a)
	return nil
}

// conclude drops the whole repair if a mended file has no context that proves it.
func (f *fixer) conclude(a *sourceAudit) {
	for _, invalid := range f.damaged {
		i := slices.IndexFunc(a.checks, func(first *check) bool {
			c := f.latest[first.result.Name]
			return c.drawsOn(invalid.File) && (proof{trustOnly: f.isProved(c)}).isMetBy(c)
		})
		if i < 0 {
			f.Steps, f.Warnings, f.proofs = nil, nil, nil
			unproved := sourceAudit{Source: f.source}
			unproved.Invalid = invalid
			f.leave(nil, *unproved.invalidFinding(), notMendedLabel, "it can be mended, but then no context of it passes against its server")
			return
		}
		if c := a.checks[i]; !f.isProved(c) {
			f.proofs = append(f.proofs, proof{context: c.result.Name})
		}
	}
	if len(f.Steps) == 0 {
		return
	}
	f.Drafts = []*kubeconfig.Draft{f.draft}
	for i := range f.proofs {
		f.proofs[i].source, f.proofs[i].options = f.source, f.options
	}
}

func (f *fixer) isProved(c *check) bool {
	return slices.ContainsFunc(f.proofs, func(p proof) bool { return p.context == c.result.Name })
}

func (c *check) drawsOn(file string) bool {
	return c.target != nil && slices.ContainsFunc(allKinds, func(kind kubeconfig.Kind) bool {
		return c.source.Config.FileOf(kind, c.target.Entry(kind)) == file
	})
}

// need is the finding to mend. A context that works is changed only where it was named.
func (f *fixer) need(c *check) *Finding {
	if c.cause() != nil || f.trust.isEmpty() || f.options.Overrides.CurrentContext == "" {
		return c.cause()
	}
	for i, finding := range c.findings {
		if finding.Code == InsecureTLS || finding.Code.isAboutCredential() && f.trust.Fresh != nil {
			return &c.findings[i]
		}
	}
	return nil
}

func (f *fixer) fix(ctx context.Context, c *check) (err error) {
	name := c.result.Name
	// An earlier repair may have mended an entry that this context shares.
	if f.need(c) != nil && c.target != nil && slices.ContainsFunc(f.touched, func(e kubeconfig.Entry) bool { return c.target.Entry(e.Kind) == e.Name }) {
		if c, err = checkOne(ctx, f.source, f.options, name); err != nil {
			return err
		}
		f.latest[name] = c
	}
	if f.need(c) == nil {
		return nil
	}
	t, refusal := f.repair(ctx, trial{draft: f.draft, check: c})
	if err := cmp.Or(context.Cause(ctx), starvation(refusal)); err != nil {
		return err
	}
	left := f.need(t.check)
	if refusal != nil {
		f.leaveContext(t.check, *cmp.Or(left, f.need(c)), refusal)
		return nil
	}
	f.draft, f.source, f.latest[name], f.touched = t.draft, t.check.source.Source, t.check, append(f.touched, t.touched...)
	f.proofs = append(f.proofs, proof{context: name, trustOnly: t.check.cause() != nil})
	for _, what := range t.steps {
		f.step(name, "%s", what)
	}
	if t.warning != "" {
		f.Warnings = append(f.Warnings, Step{name, t.warning})
	}
	if left != nil && left.isError() {
		f.leave(t.check, *left, notMendedLabel, "the CA is now right, but the credential is still rejected, and a pin gives no new one")
	}
	return nil
}

func starvation(err error) error {
	if errors.Is(err, ErrNoDescriptors) || isStarvation(err) {
		return ErrNoDescriptors
	}
	return nil
}

func (f *fixer) leaveContext(c *check, finding Finding, refusal error) {
	if errors.Is(refusal, errIdentityChange) {
		finding.hint("%s; to become the other user, add --allow-identity-change", c.fetchOwn())
	} else if errors.Is(refusal, errNoTrust) && !c.isInstallersAdmin() {
		finding.hint("%s", c.fetchCA())
	} else if errors.Is(refusal, errNoTrust) {
		finding.hint("add --from FILE (a fresh kubeconfig), --from-host DEST (a control plane, over SSH) or --ca-hash sha256:HEX")
	} else if hinted, ok := errors.AsType[*BastionError](refusal); ok && hinted.Hint != "" {
		finding.hint("%s", hinted.Hint)
	}
	f.leave(c, finding, notMendedLabel, refusal.Error())
}
