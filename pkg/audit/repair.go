package audit

import (
	"context"

	"github.com/kubectl-belay/belay/pkg/audit/internal/repair"
	"github.com/kubectl-belay/belay/pkg/audit/internal/survey"
)

type (
	// Plan is a repair that is not written yet. Show its Steps and Warnings, Prove it, then give its
	// Drafts to kubeconfig.Commit. Left holds the errors that stay.
	Plan = repair.Plan
	// Step is one change, or a consequence of one.
	Step = repair.Step
	// Trust is where a repair may take a CA and a credential from: a Fresh kubeconfig, or TrustPin.
	// The zero value allows no more than the mending of forms. Without AllowIdentityChange, a
	// credential that has another name or more groups is refused.
	Trust = repair.Trust
	// PrunePolicy says what goes besides dangling contexts.
	PrunePolicy = repair.PrunePolicy
)

// ErrNotRemovable means that a file is written in a way that would make a removal change more than it should.
var ErrNotRemovable = repair.ErrNotRemovable

// TrustPin takes the live CA where it has this pin, in kubeadm's form.
func TrustPin(text string) (Trust, error) { return repair.TrustPin(text) }

// PlanFix plans to mend the contexts that fail: their form where the intent is certain, and their CA
// and credential from the source of trust. It keeps only what it has proved against the live
// server, and so cannot work Offline. It fails as Run does.
func PlanFix(ctx context.Context, sources []Source, trust Trust, options Options) (*Plan, error) {
	return repair.Fix(ctx, survey.New(options), sources, trust)
}

// PlanPrune plans to remove the contexts that the policy covers, and to retire the auth folder of
// each stale installer's folder whose contexts it covers. It fails as Run does.
func PlanPrune(ctx context.Context, sources []Source, policy PrunePolicy, options Options) (*Plan, error) {
	return repair.Prune(ctx, survey.New(options), sources, policy)
}
