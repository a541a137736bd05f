package repair

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubectl-belay/belay/pkg/audit/internal/diagnose"
	"github.com/kubectl-belay/belay/pkg/audit/internal/mend"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// trial is a repair of one context, with the verdict on its result.
type trial struct {
	draft   *kubeconfig.Draft
	verdict *diagnose.Verdict
	steps   []string
	touched []kubeconfig.Entry
	warning string
}

var errNotEditable = errors.New("the file cannot take the change")

// effect is what a list of changes does to the credential.
type effect int

const (
	sameCredential effect = iota
	newCredential
)

// try applies the changes to a copy of the draft, and audits the result. If it fails, it gives t back.
func (f *fixer) try(ctx context.Context, t trial, changes []mend.Change, effect effect) (trial, error) {
	name := t.verdict.Result.Name
	next := trial{draft: t.draft.Clone(), steps: slices.Clone(t.steps), touched: slices.Clone(t.touched)}
	for _, change := range changes {
		config, err := next.draft.Config()
		if err != nil {
			return t, err
		}
		bystander, err := f.bystander(ctx, config, name, change.Kind, effect)
		if err != nil {
			return t, err
		}
		err = next.apply(config, name, change, bystander)
		if err != nil {
			return t, fmt.Errorf("%w: %w", errNotEditable, err)
		}
	}
	verdict, err := f.surveyor.One(ctx, asDrafted(f.source, next.draft), name)
	if err != nil {
		return t, err
	}
	next.verdict = verdict
	return next, nil
}

// apply edits the context's entry. Where a bystander must keep that, it edits a copy.
func (t *trial) apply(config *kubeconfig.Config, name string, change mend.Change, bystander string) error {
	kind := change.Kind
	entry := config.Uses(name, kind)
	if entry == "" {
		return errors.New("the context names no " + string(kind))
	}
	isDefined := config.FileOf(kind, entry) != ""
	if isDefined && bystander != "" {
		copied, err := t.draft.Unshare(name, kind)
		if err != nil {
			return err
		}
		entry = copied
		const format = "copy its %s to %q, since the context %q keeps the old one"
		t.steps = append(t.steps, fmt.Sprintf(format, kind, entry, bystander))
	}
	t.steps = append(t.steps, change.What)
	t.touched = append(t.touched, kubeconfig.Entry{Kind: kind, Name: entry})
	if isDefined {
		return t.draft.EditEntry(kind, entry, change.Edits...)
	}
	return t.draft.AddEntry(name, kind, entry, change.Edits...)
}

// sharers are the other contexts that use the same entry of that kind.
func sharers(config *kubeconfig.Config, name string, kind kubeconfig.Kind) []string {
	return slices.DeleteFunc(config.Contexts(), func(other string) bool {
		return other == name || !share(config, name, other, kind)
	})
}

func share(config *kubeconfig.Config, a, b string, kind kubeconfig.Kind) bool {
	return config.Uses(a, kind) == config.Uses(b, kind)
}

// bystander names a context that shares the entry, and under which it must not change: one that
// works, or one of another cluster, for which the old credential may be right.
func (f *fixer) bystander(
	ctx context.Context, config *kubeconfig.Config, name string, kind kubeconfig.Kind, effect effect,
) (string, error) {
	replacesUser := effect == newCredential && kind == kubeconfig.KindUser
	for _, other := range sharers(config, name, kind) {
		if replacesUser && !share(config, name, other, kubeconfig.KindCluster) {
			return other, nil
		}
		if f.latest[other] == nil {
			verdict, err := f.surveyor.One(ctx, f.source, other)
			if err != nil {
				return "", err
			}
			f.latest[other] = verdict
		}
		if f.latest[other].Cause() == nil {
			return other, nil
		}
	}
	return "", nil
}
