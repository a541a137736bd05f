package repair

import (
	"cmp"
	"context"
	"slices"

	"github.com/kubectl-belay/belay/pkg/audit/internal/diagnose"
	"github.com/kubectl-belay/belay/pkg/audit/internal/discover"
	"github.com/kubectl-belay/belay/pkg/audit/internal/evidence"
	"github.com/kubectl-belay/belay/pkg/audit/internal/mend"
	"github.com/kubectl-belay/belay/pkg/audit/internal/model"
	"github.com/kubectl-belay/belay/pkg/audit/internal/survey"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

const (
	notMended  = "not mended"
	notCertain = "what was meant is not certain"
)

// Fix plans to mend the contexts that fail. It keeps only what it has proved against the live server.
func Fix(ctx context.Context, surveyor *survey.Surveyor, sources []discover.Source, trust Trust) (*Plan, error) {
	if surveyor.Options.Offline {
		return nil, errNotProved
	}
	var fixers []*fixer
	var opened []discover.Source
	for _, source := range sources {
		f, err := newFixer(surveyor, source, trust)
		if err != nil {
			return nil, err
		}
		fixers = append(fixers, f)
		opened = append(opened, f.source)
	}
	results, err := surveyor.All(ctx, opened)
	if err != nil {
		return nil, err
	}
	plan := &Plan{surveyor: surveyor}
	for i, f := range fixers {
		err := f.fixSource(ctx, results[i])
		if err != nil {
			return nil, err
		}
		plan.add(f.plan)
	}
	return plan, nil
}

// fixer plans for one source.
type fixer struct {
	surveyor *survey.Surveyor
	trust    Trust
	// isNarrowed says that the user named one context.
	isNarrowed bool
	// damaged are the files that load only since their text was mended.
	damaged []*kubeconfig.InvalidError

	// source and draft have every repair that was kept so far, and touched lists their entries.
	source  discover.Source
	draft   *kubeconfig.Draft
	touched []kubeconfig.Entry
	// latest holds each context's last verdict.
	latest map[string]*diagnose.Verdict
	// goal is the warning for which the context at hand is mended, if it has no error.
	goal model.Code
	plan Plan
}

func newFixer(surveyor *survey.Surveyor, source discover.Source, trust Trust) (*fixer, error) {
	source, draft, err := open(source)
	if err != nil {
		return nil, err
	}
	damaged := draft.Mend()
	if len(damaged) > 0 {
		source = asDrafted(source, draft)
	}
	return &fixer{
		surveyor:   surveyor,
		trust:      trust,
		isNarrowed: surveyor.Options.Overrides.CurrentContext != "",
		damaged:    damaged,
		source:     source,
		draft:      draft,
		latest:     map[string]*diagnose.Verdict{},
	}, nil
}

func (f *fixer) fixSource(ctx context.Context, result survey.Result) error {
	source := result.Source
	if source.Invalid != nil {
		f.leaveFile(source, source.Invalid, notCertain)
		return nil
	}
	for _, verdict := range result.Verdicts {
		f.latest[verdict.Result.Name] = verdict
	}
	for _, invalid := range f.damaged {
		f.plan.step(invalid.File, "mend the file: "+invalid.Reason)
	}
	for _, verdict := range result.Verdicts {
		err := f.fixContext(ctx, verdict)
		if err != nil {
			return err
		}
	}
	if source.Config != nil && !f.isNarrowed && f.source.Only == "" {
		f.leaveCurrentContext(source)
	}
	f.conclude(source)
	return nil
}

func (f *fixer) leaveCurrentContext(source *evidence.Source) {
	finding := diagnose.CurrentContext(source)
	switch {
	case finding == nil || !finding.IsError():
	case len(source.Config.Contexts()) == 0:
		f.plan.leave(*finding, notMended, "fix mends the contexts that are there, and adds none")
	default:
		f.plan.leave(*finding, notMended, notCertain)
	}
}

// conclude drops the whole repair if a mended file has no context that proves it.
func (f *fixer) conclude(source *evidence.Source) {
	for _, invalid := range f.damaged {
		i := slices.IndexFunc(source.Selected, func(name string) bool {
			verdict := f.latest[name]
			return drawsOn(verdict.Evidence, invalid.File) && proof{trustOnly: f.hasProof(name)}.isMetBy(verdict)
		})
		if i < 0 {
			const why = "it can be mended, but then no context of it passes against its server"
			f.plan = Plan{Left: f.plan.Left}
			f.leaveFile(source, invalid, why)
			return
		}
		if !f.hasProof(source.Selected[i]) {
			f.plan.proofs = append(f.plan.proofs, proof{context: source.Selected[i]})
		}
	}
	if len(f.plan.Steps) == 0 {
		return
	}
	f.plan.Drafts = []*kubeconfig.Draft{f.draft}
	for i := range f.plan.proofs {
		f.plan.proofs[i].source = f.source
	}
}

func (f *fixer) leaveFile(source *evidence.Source, invalid *kubeconfig.InvalidError, why string) {
	finding := diagnose.InvalidFile(source, invalid)
	finding.Hint = cmp.Or(finding.ByHand, finding.Hint)
	f.plan.leave(*finding, notMended, why)
}

func (f *fixer) hasProof(name string) bool {
	return slices.ContainsFunc(f.plan.proofs, func(p proof) bool { return p.context == name })
}

func drawsOn(e *evidence.Context, file string) bool {
	return e.Target != nil && slices.ContainsFunc(mend.Kinds, func(kind kubeconfig.Kind) bool {
		return e.Source.Config.FileOf(kind, e.Target.Entry(kind)) == file
	})
}

// need is the finding to mend, or nil. A context that works is changed only where it was named.
func (f *fixer) need(verdict *diagnose.Verdict) *diagnose.Finding {
	if verdict.Cause() != nil || f.trust.isEmpty() || !f.isNarrowed {
		return verdict.Cause()
	}
	for i, finding := range verdict.Findings {
		// A credential that will expire is still better than one that has.
		isLesser := finding.Code.IsAboutExpiry() && finding.Code != f.goal
		if f.canMend(finding) && !isLesser {
			return &verdict.Findings[i]
		}
	}
	return nil
}

func (f *fixer) canMend(warning diagnose.Finding) bool {
	return warning.IsAboutTrust() || warning.IsAboutCredential() && f.trust.Fresh != nil
}

func (f *fixer) fixContext(ctx context.Context, verdict *diagnose.Verdict) error {
	name := verdict.Result.Name
	f.goal = ""
	first := slices.IndexFunc(verdict.Findings, f.canMend)
	if first >= 0 && verdict.Cause() == nil {
		f.goal = verdict.Findings[first].Code
	}
	// An earlier repair may have mended an entry that this context shares.
	if f.need(verdict) != nil && f.usesTouched(verdict.Evidence.Target) {
		again, err := f.surveyor.One(ctx, f.source, name)
		if err != nil {
			return err
		}
		verdict = again
		f.latest[name] = again
	}
	if f.need(verdict) == nil {
		return nil
	}
	t, refusal := f.repair(ctx, trial{draft: f.draft, verdict: verdict})
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case model.IsOutOfDescriptors(refusal):
		return model.ErrNoDescriptors
	case refusal != nil:
		finding := *cmp.Or(f.need(t.verdict), f.need(verdict))
		finding.Hint = f.hintFor(refusal, finding, t.verdict)
		f.plan.leaveContext(t.verdict, finding, notMended, refusal.Error())
	default:
		f.keep(name, t)
	}
	return nil
}

func (f *fixer) usesTouched(target *kubeconfig.Target) bool {
	return target != nil && slices.ContainsFunc(f.touched, func(entry kubeconfig.Entry) bool {
		return target.Entry(entry.Kind) == entry.Name
	})
}

func (f *fixer) keep(name string, t trial) {
	f.draft = t.draft
	f.source = asDrafted(f.source, t.draft)
	f.touched = append(f.touched, t.touched...)
	f.latest[name] = t.verdict
	for _, what := range t.steps {
		f.plan.step(name, what)
	}
	if t.warning != "" {
		f.plan.Warnings = append(f.plan.Warnings, Step{name, t.warning})
	}
	left := t.verdict.Cause()
	f.plan.proofs = append(f.plan.proofs, proof{context: name, trustOnly: left != nil})
	if left != nil {
		const why = "the CA is now right, but the credential is still rejected, and a pin gives no new one"
		f.plan.leaveContext(t.verdict, *left, notMended, why)
	}
}
