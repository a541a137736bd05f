package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

var (
	errNoTrust   = errors.New("a rebuild and an interception look alike, so this needs a source of trust")
	errNotProved = errors.New("a repair must be proved against the live server")
)

// mendingRounds is enough for a misspelt key whose value is damaged too, behind a server with no scheme.
const mendingRounds = 4

// trial is a repair of one context, with the check of its result.
type trial struct {
	draft   *kubeconfig.Draft
	check   *check
	steps   []string
	touched []kubeconfig.Entry
	warning string
}

// repair gives the reason where it finds no way. The trial then shows how far it got.
func (f *fixer) repair(ctx context.Context, t trial) (trial, error) {
	for range mendingRounds {
		if cause := t.check.cause(); t.check.target == nil || cause == nil || cause.Code == ShadowedEntry || len(t.check.mendings()) == 0 {
			break
		}
		next, err := f.try(ctx, t, t.check.mendings(), false)
		if err != nil {
			return t, err
		}
		t = next
	}
	need := f.need(t.check)
	switch {
	case need == nil:
		return t, nil
	case need.Code == Unreachable || need.Code == BastionFailed || len(t.check.findings) > 1 && need.isError():
		return t, errNotProved
	case !need.Code.isAboutTrust() && !need.Code.isAboutCredential() && (need.Code != DanglingReference || t.check.target == nil || f.trust.Fresh == nil):
		return t, errors.New("it takes a choice that only you can make, or a change on the server")
	case f.trust.isEmpty():
		return t, errNoTrust
	case f.trust.pin != "" && !need.Code.isAboutTrust():
		return t, errors.New("the credential is what fails, and a pin gives no new one")
	}
	offers, refusal := f.trust.offers(ctx, t.check)
	var closest *trial
	for _, o := range offers {
		next, err := f.take(ctx, t, o, need.Code)
		if err == nil {
			return next, nil
		}
		if closest == nil || !closest.check.trusted && next.check.trusted {
			closest, refusal = &next, err
		}
	}
	return t, refusal
}

// take makes the smallest change that passes. The offer's credential goes only to a server that the offer's own CA has vouched for.
func (f *fixer) take(ctx context.Context, t trial, o offer, need Code) (trial, error) {
	ca, credential := o.trustIn(t.check.target), o.credential()
	last := t
	var err error
	if len(ca) > 0 && (need.isAboutTrust() || credential == nil) {
		last, err = f.try(ctx, t, ca, false)
		if err != nil || f.need(last.check) == nil || f.trust.pin != "" && last.check.trusted && last.check.cause() != nil && last.check.cause().Code.isAboutCredential() {
			return last, err
		}
	}
	// With the CA in place, a plugin may have run and shown whose its credential is.
	old := slices.Concat(t.check.identities(), last.check.identities())
	if credential != nil {
		if last, err = f.try(ctx, t, slices.Concat(ca, credential), true); err != nil {
			return last, err
		}
	}
	if still := f.need(last.check); still != nil {
		return last, fmt.Errorf("what the source of trust gives fails too, with %s: %s", still.Code, still.Message)
	}
	if credential == nil {
		return last, nil
	}
	last.warning, err = f.checkIdentity(t.check, o, old, o.identities(last.check))
	if err != nil {
		return last, err
	}
	// The user's own CA may be a wider bundle that is still good.
	if len(ca) > 0 && !need.isAboutTrust() && !t.check.target.Cluster.InsecureSkipTLSVerify {
		if smaller, err := f.try(ctx, t, credential, true); err == nil && f.need(smaller.check) == nil {
			smaller.warning = last.warning
			return smaller, nil
		}
	}
	return last, nil
}

// try applies the mendings to a copy of the draft, and checks the result.
func (f *fixer) try(ctx context.Context, t trial, mendings []mending, newCredential bool) (trial, error) {
	name := t.check.result.Name
	next := trial{draft: t.draft.Clone(), check: t.check, steps: slices.Clone(t.steps), touched: slices.Clone(t.touched)}
	for _, m := range mendings {
		config, err := next.draft.Config()
		if err != nil {
			return t, err
		}
		entry := config.Uses(name, m.kind)
		bystander, err := f.bystander(ctx, config, name, m.kind, newCredential)
		if err != nil {
			return t, err
		}
		switch {
		case entry == "":
			err = errors.New("the context names no " + string(m.kind))
		case config.FileOf(m.kind, entry) == "":
			err = next.draft.AddEntry(name, m.kind, entry, m.edits...)
		case bystander != "":
			if entry, err = next.draft.Unshare(name, m.kind); err != nil {
				break
			}
			next.steps = append(next.steps, fmt.Sprintf("copy its %s to %q, since the context %q keeps the old one", m.kind, entry, bystander))
			fallthrough
		default:
			err = next.draft.EditEntry(m.kind, entry, m.edits...)
		}
		if err != nil {
			return t, err
		}
		next.steps, next.touched = append(next.steps, m.what), append(next.touched, entryIn("", m.kind, entry))
	}
	var err error
	if next.check, err = checkOne(ctx, f.source.withDraft(next.draft), f.options, name); err != nil {
		return t, err
	}
	return next, nil
}

func (f *fixer) sharers(config *kubeconfig.Config, name string, kind kubeconfig.Kind) []string {
	return slices.DeleteFunc(config.Contexts(), func(other string) bool { return other == name || config.Uses(other, kind) != config.Uses(name, kind) })
}

// bystander names a context that shares the entry, and under which it must not change: one that
// works, or one of another cluster, for which the old credential may be right.
func (f *fixer) bystander(ctx context.Context, config *kubeconfig.Config, name string, kind kubeconfig.Kind, newCredential bool) (string, error) {
	for _, other := range f.sharers(config, name, kind) {
		if newCredential && kind == kubeconfig.KindUser && config.Uses(other, kubeconfig.KindCluster) != config.Uses(name, kubeconfig.KindCluster) {
			return other, nil
		}
		if f.latest[other] == nil {
			c, err := checkOne(ctx, f.source, f.options, other)
			if err != nil {
				return "", err
			}
			f.latest[other] = c
		}
		if f.latest[other].cause() == nil {
			return other, nil
		}
	}
	return "", nil
}
