package audit

import (
	"context"

	"k8s.io/client-go/tools/clientcmd"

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

	// RenewPolicy says which certificates are renewed, and who asks for them.
	RenewPolicy = repair.RenewPolicy
	// Renewal is a list of requests that have not been sent. Show its Steps, Diffs and Warnings, then call Request.
	Renewal = repair.Renewal
	// Requested is what came of a Renewal. Give its Drafts to kubeconfig.Commit, and then call Finish.
	Requested = repair.Requested
	// Waiting is a CertificateSigningRequest that an administrator must approve.
	Waiting = repair.Waiting

	// Import is a cluster to add to a kubeconfig.
	Import = repair.Import
	// Way is one that may lead to an imported cluster.
	Way = repair.Way
	// ImportPlan is a Plan that adds one context. It has no steps where the kubeconfig has that already.
	ImportPlan = repair.ImportPlan
	// ImportError is a refusal to import, with what to do about it.
	ImportError = repair.ImportError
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

// PlanRenew plans to give contexts a new key, and a certificate with the same name and groups. It
// only reads. It fails as Run does, or with kubeconfig.ErrNoContext where no context is the one to renew.
func PlanRenew(ctx context.Context, sources []Source, policy RenewPolicy, options Options) (*Renewal, error) {
	return repair.Renew(ctx, survey.New(options), sources, policy)
}

// PlanImport plans to add a cluster, at the first address that it has proved. It overwrites no
// entry, and takes no Overrides. A refusal is an *ImportError.
func PlanImport(ctx context.Context, request Import, options Options) (*ImportPlan, error) {
	options.Overrides = clientcmd.ConfigOverrides{}
	return repair.PlanImport(ctx, survey.New(options), request)
}
