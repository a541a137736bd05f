package repair

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/kubectl-belay/belay/pkg/audit/internal/diagnose"
	"github.com/kubectl-belay/belay/pkg/audit/internal/mend"
	"github.com/kubectl-belay/belay/pkg/audit/internal/model"
)

var (
	errNoTrust   = errors.New("a rebuild and an interception look alike, so this needs a source of trust")
	errNotProved = errors.New("a repair must be proved against the live server")
	errOnlyAPin  = errors.New("the credential is what fails, and a pin gives no new one")
	errNotForFix = errors.New("it takes a choice that only you can make, or a change on the server")
)

// mendingRounds is enough for a misspelt key whose value is damaged too, behind a server with no scheme.
const mendingRounds = 4

// repair mends the form, and then turns to the source of trust. Where it finds no way it gives the
// reason, and the trial shows how far it got.
func (f *fixer) repair(ctx context.Context, t trial) (trial, error) {
	t, err := f.mendForm(ctx, t)
	if err != nil || f.need(t.verdict) == nil {
		return t, err
	}
	err = f.checkTrustCanHelp(t.verdict)
	if err != nil {
		return t, err
	}
	offers, err := f.trust.offers(ctx, f.surveyor, t.verdict.Evidence.Target)
	if err != nil {
		return t, err
	}
	// The reason to give is that of the first offer whose CA was right, or else of the first.
	var first, firstTrusted error
	for _, o := range offers {
		next, err := f.take(ctx, t, o)
		if err == nil {
			return next, nil
		}
		first = cmp.Or(first, err)
		if next.verdict.Evidence.Live.Trusted {
			firstTrusted = cmp.Or(firstTrusted, err)
		}
	}
	return t, cmp.Or(firstTrusted, first)
}

func (f *fixer) mendForm(ctx context.Context, t trial) (trial, error) {
	for range mendingRounds {
		fault := t.verdict.Cause()
		if fault == nil || fault.Code == model.ShadowedEntry || t.verdict.Evidence.Target == nil {
			break
		}
		changes := mend.Changes(t.verdict.Evidence)
		if len(changes) == 0 {
			break
		}
		next, err := f.try(ctx, t, changes, sameCredential)
		if err != nil {
			return t, err
		}
		t = next
	}
	return t, nil
}

func (f *fixer) checkTrustCanHelp(verdict *diagnose.Verdict) error {
	need := f.need(verdict)
	canSupplyUser := need.Code == model.DanglingReference && verdict.Evidence.Target != nil && f.trust.Fresh != nil
	switch {
	// An error has company only where the server was not reached.
	case need.IsAboutReach(), need.IsError() && len(verdict.Findings) > 1:
		return errNotProved
	// Only a token gets past whatever drops a certificate, and only a fresh file can have one.
	case need.Code == model.ClientCertDropped && f.trust.Fresh == nil,
		!need.IsAboutTrust() && !need.IsAboutCredential() && !canSupplyUser:
		return errNotForFix
	case f.trust.isEmpty():
		return errNoTrust
	case f.trust.pin != "" && !need.IsAboutTrust():
		return errOnlyAPin
	}
	return nil
}

// take makes the smallest change that passes. The offer's credential goes only to a server that
// the offer's own CA has vouched for.
func (f *fixer) take(ctx context.Context, t trial, o offer) (trial, error) {
	before := t.verdict.Evidence
	needsCA := f.need(t.verdict).IsAboutTrust()
	ca := o.caChanges(before)
	credential := o.credentialChanges()

	withCA := t
	var err error
	if len(ca) > 0 && (needsCA || len(credential) == 0) {
		withCA, err = f.try(ctx, t, ca, sameCredential)
		if err != nil || f.need(withCA.verdict) == nil || f.isAllThatAPinCanDo(withCA.verdict) {
			return withCA, err
		}
	}
	if len(credential) == 0 {
		return withCA, f.checkPasses(withCA.verdict)
	}

	withBoth, err := f.try(ctx, t, slices.Concat(ca, credential), newCredential)
	if err == nil {
		err = f.checkPasses(withBoth.verdict)
	}
	if err != nil {
		return withBoth, err
	}
	// With the CA in place, a plugin may have run and shown whose its credential is.
	old := slices.Concat(diagnose.Identities(before), diagnose.Identities(withCA.verdict.Evidence))
	withBoth.warning, err = f.checkIdentity(before, o, old, withBoth.verdict.Evidence)
	if err != nil || len(ca) == 0 || needsCA || before.Target.Cluster.InsecureSkipTLSVerify {
		return withBoth, err
	}

	// The user's own CA may be a wider bundle that is still good.
	withCredential, err := f.try(ctx, t, credential, newCredential)
	if err == nil && f.need(withCredential.verdict) == nil {
		withCredential.warning = withBoth.warning
		return withCredential, nil
	}
	return withBoth, nil
}

func (f *fixer) isAllThatAPinCanDo(verdict *diagnose.Verdict) bool {
	fault := verdict.Cause()
	return f.trust.pin != "" && verdict.Evidence.Live.Trusted && fault != nil && fault.IsAboutCredential()
}

func (f *fixer) checkPasses(verdict *diagnose.Verdict) error {
	still := f.need(verdict)
	if still == nil {
		return nil
	}
	return &stillFails{*still}
}
