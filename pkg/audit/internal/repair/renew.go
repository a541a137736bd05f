package repair

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kubectl-belay/belay/pkg/audit/internal/csr"
	"github.com/kubectl-belay/belay/pkg/audit/internal/diagnose"
	"github.com/kubectl-belay/belay/pkg/audit/internal/discover"
	"github.com/kubectl-belay/belay/pkg/audit/internal/identity"
	"github.com/kubectl-belay/belay/pkg/audit/internal/model"
	"github.com/kubectl-belay/belay/pkg/audit/internal/survey"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

const notRenewed = "not renewed"

// RenewPolicy says which certificates are renewed, and who asks for them.
type RenewPolicy struct {
	// Admin, if it is set, gives the admin kubeconfig of a context's cluster. Its credential asks and
	// approves, and only its CA is ever stored. Without it, each user asks for themselves.
	Admin func(context.Context, *kubeconfig.Target) (*kubeconfig.Config, error)
	// OnlyInNeed takes every context whose certificate fails or is about to expire. Otherwise each
	// source's current context is renewed, whatever its state. Overrides may name another.
	OnlyInNeed bool
	// ValidFor is zero for as long as the cluster grants.
	ValidFor time.Duration
}

// Renewal is a list of requests that have not been sent. Show it, then call Request once.
type Renewal struct {
	// Steps say for whom each certificate will be asked. A renewal without steps has nothing to ask.
	Steps, Warnings []Step
	// Diffs are how the files will change. They have no certificate or key yet.
	Diffs []kubeconfig.Diff
	// Left holds the contexts that cannot be renewed, each with the reason in its evidence. The finding
	// of a context that has no fault has no Code.
	Left model.Report

	surveyor *survey.Surveyor
	policy   RenewPolicy
	batches  []batch
}

// batch is the renewals in one source.
type batch struct {
	source discover.Source
	draft  *kubeconfig.Draft
	jobs   []job
}

// job is the renewal of one context.
type job struct {
	csr.Renewal
	verdict *diagnose.Verdict
	asker
	// waiting names the request that an earlier run sent, if any.
	waiting string
}

func (j job) subject() identity.Identity { return identity.OfCertificate(j.Old) }

// Renew plans, and only reads. It fails as Surveyor.All does, or with kubeconfig.ErrNoContext.
func Renew(
	ctx context.Context, surveyor *survey.Surveyor, sources []discover.Source, policy RenewPolicy,
) (*Renewal, error) {
	if surveyor.Options.Offline {
		return nil, errNotProved
	}
	if policy.ValidFor != 0 && policy.ValidFor < csr.ShortestLife {
		return nil, fmt.Errorf("a cluster issues no certificate for less than %s", csr.ShortestLife)
	}
	r := &Renewal{surveyor: surveyor, policy: policy}
	var opened []discover.Source
	for _, source := range sources {
		source, draft, err := open(source)
		if err != nil {
			return nil, err
		}
		opened = append(opened, source)
		r.batches = append(r.batches, batch{source: source, draft: draft})
	}
	results, err := r.survey(ctx, opened)
	if err != nil {
		return nil, err
	}
	var shown Plan
	for i, result := range results {
		err := r.planBatch(ctx, &r.batches[i], result, &shown)
		if err != nil {
			return nil, err
		}
	}
	r.Steps = shown.Steps
	r.Warnings = shown.Warnings
	r.Left = shown.Left
	return r, nil
}

// survey asks no server but that of the one context, where only that is renewed.
func (r *Renewal) survey(ctx context.Context, sources []discover.Source) ([]survey.Result, error) {
	if r.policy.OnlyInNeed || r.surveyor.Options.Overrides.CurrentContext != "" {
		return r.surveyor.All(ctx, sources)
	}
	var results []survey.Result
	for _, source := range sources {
		described := discover.Describe(source, r.surveyor.Options)
		result := survey.Result{Source: described}
		if source.Config != nil {
			name, err := currentOf(source.Config, described.Selected)
			if err != nil {
				return nil, err
			}
			verdict, err := r.surveyor.One(ctx, source, name)
			if err != nil {
				return nil, err
			}
			result.Verdicts = append(result.Verdicts, verdict)
		}
		results = append(results, result)
	}
	return results, nil
}

// currentOf gives the current context if it is among the names, or else the only one.
func currentOf(config *kubeconfig.Config, names []string) (string, error) {
	switch {
	case slices.Contains(names, config.CurrentContext()):
		return config.CurrentContext(), nil
	case len(names) == 1:
		return names[0], nil
	}
	return "", kubeconfig.ErrNoContext
}

func (r *Renewal) planBatch(ctx context.Context, b *batch, result survey.Result, shown *Plan) error {
	if result.Source.Invalid != nil {
		shown.leave(*diagnose.InvalidFile(result.Source, result.Source.Invalid), notRenewed, "the file does not load")
		return nil
	}
	preview := trial{draft: b.draft}
	for _, verdict := range result.Verdicts {
		if r.policy.OnlyInNeed && !isInNeed(verdict) {
			continue
		}
		j, refusal := r.planJob(ctx, verdict)
		var next trial
		if refusal == nil {
			// This stands for the certificate and the key, which the diff masks.
			unknown := []byte("not issued yet")
			next, refusal = j.apply(preview.draft, unknown, unknown)
		}
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case model.IsOutOfDescriptors(refusal):
			return model.ErrNoDescriptors
		case refusal != nil:
			shown.leaveUnrenewed(verdict, refusal)
		default:
			preview = next
			b.jobs = append(b.jobs, j)
			r.describe(j, next.steps, shown)
		}
	}
	r.Diffs = append(r.Diffs, preview.draft.Diffs()...)
	return nil
}

// isInNeed is true of a certificate that fails or is about to expire, and of one whose CA is stale.
func isInNeed(verdict *diagnose.Verdict) bool {
	e := verdict.Evidence
	if e.Target == nil || diagnose.SavedCertificate(e) == nil {
		return false
	}
	// What cannot be judged is listed as left, so that no file is passed over in silence.
	return verdict.Cause() != nil || slices.ContainsFunc(verdict.Findings, func(f diagnose.Finding) bool {
		return f.Code == model.ClientCertExpiring || f.Code == model.ClientCertExpired
	})
}

func (r *Renewal) planJob(ctx context.Context, verdict *diagnose.Verdict) (job, error) {
	e := verdict.Evidence
	err := checkRenewable(verdict)
	if err != nil {
		return job{}, err
	}
	j := job{Renewal: csr.Renewal{Server: e.URL.String(), Old: diagnose.SavedCertificate(e)}, verdict: verdict}
	key, err := j.Waiting()
	if errors.Is(err, csr.ErrNewerRecord) {
		return job{}, refuse(err, "kubectl krew upgrade")
	}
	if err != nil {
		return job{}, refuse(err, checkStateFolder)
	}
	j.waiting = key.Request
	if r.policy.Admin != nil {
		j.asker, err = r.askAsAdmin(ctx, verdict)
	} else {
		j.asker, err = r.askAsUser(ctx, verdict)
	}
	return j, err
}
