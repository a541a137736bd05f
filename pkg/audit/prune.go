package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// PrunePolicy says what goes besides dangling contexts.
type PrunePolicy struct {
	CAMismatch, Unreachable bool
}

// ErrNotRemovable means that a file is written in a way that would make a removal change more than it should.
var ErrNotRemovable = errors.New("the contexts cannot be removed")

const keptLabel = "kept"

// PlanPrune plans to remove the contexts that the policy covers, and to retire the auth folder of
// each stale installer's folder whose contexts it covers. It fails as Run does.
func PlanPrune(ctx context.Context, sources []Source, policy PrunePolicy, options Options) (*Plan, error) {
	sources, drafts := slices.Clone(sources), make([]*kubeconfig.Draft, len(sources))
	for i := range sources {
		var err error
		if sources[i], drafts[i], err = open(sources[i]); err != nil {
			return nil, err
		}
	}
	audits, err := survey(ctx, sources, options.withDefaults())
	if err != nil {
		return nil, err
	}
	plan := new(Plan)
	for i, a := range audits {
		switch {
		case a.Invalid != nil:
			plan.leave(nil, *a.invalidFinding(), keptLabel, "a file that does not load cannot be judged")
		case a.installDir != nil:
			plan.pruneInstallDir(a, policy)
		case a.Config != nil:
			if err := plan.pruneContexts(a, drafts[i], policy); err != nil {
				return nil, err
			}
		}
	}
	return plan, nil
}

// judge gives the error for which a context goes, or else the one for which it stays, and why.
// A context with no error has neither.
func (p PrunePolicy) judge(c *check) (cause *Finding, whyKept string) {
	if c.cause() == nil {
		return nil, ""
	}
	// A fault on the way to the server comes after any that the file itself shows.
	cause = &c.findings[len(c.findings)-1]
	if cause.Code == BastionFailed {
		return cause, "a bastion that fails says nothing of its cluster"
	}
	for i, f := range c.findings {
		if f.isError() && (f.Code == DanglingReference || f.gone && (f.Code == CAMismatch && p.CAMismatch || f.Code == Unreachable && p.Unreachable)) {
			return &c.findings[i], ""
		}
	}
	switch {
	case cause.gone:
		return cause, "only --" + string(cause.Code) + " takes it"
	case cause.Code == CAMismatch:
		return cause, "another issuer may be an interception, with your cluster alive behind it"
	case cause.Code == Unreachable:
		return cause, "the cluster may be alive behind what answers, or behind its proxy or tunnel"
	}
	return cause, "its cluster may be alive, and the context can be mended"
}

func (p *Plan) pruneContexts(a *sourceAudit, draft *kubeconfig.Draft, policy PrunePolicy) error {
	var names []string
	causes := map[string]Code{}
	for _, c := range a.checks {
		if cause, whyKept := policy.judge(c); whyKept != "" {
			p.leave(c, *cause, keptLabel, whyKept)
		} else if cause != nil {
			names, causes[c.result.Name] = append(names, c.result.Name), cause.Code
		}
	}
	if len(names) == 0 {
		return nil
	}
	removal, err := draft.RemoveContexts(names...)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNotRemovable, err)
	}
	var owner string
	for _, entry := range removal.Removed {
		if entry.Kind == kubeconfig.KindContext {
			owner = entry.Name
			p.step(owner, "remove the context (%s)", causes[owner])
		} else {
			p.step(owner, "remove the %s %q, which nothing else uses", entry.Kind, entry.Name)
		}
	}
	for _, entry := range removal.Exposed {
		p.step(entry.String(), "this exposes the %s %q, which was shadowed and is then in force", entry.Kind, entry.Name)
	}
	if removal.ClearedCurrent {
		p.step(a.Config.CurrentContext(), "clear current-context, which names it")
	}
	p.Drafts = append(p.Drafts, draft)
	return nil
}

// pruneInstallDir never edits auth/kubeconfig: the installer would take the remains for its own.
func (p *Plan) pruneInstallDir(a *sourceAudit, policy PrunePolicy) {
	goes := a.isStale() && len(a.checks) > 0 && (a.options.Overrides.CurrentContext == "" || len(a.Config.Contexts()) == 1)
	for _, c := range a.checks {
		cause, whyKept := policy.judge(c)
		if cause != nil && whyKept == "" && !a.isStale() {
			whyKept = "the installer's state still owns it: run `openshift-install destroy cluster` first"
		}
		if goes = goes && cause != nil && whyKept == ""; whyKept != "" {
			p.leave(c, *cause, keptLabel, whyKept)
		}
	}
	if a.isStale() && a.installDir.spoiled != nil {
		p.leave(nil, *a.installDir.spoiled, keptLabel, "`openshift-install destroy cluster` may still need the state")
	}
	if goes {
		draft := new(kubeconfig.Draft)
		draft.RetireFolder(a.installDir.auth())
		p.Drafts = append(p.Drafts, draft)
		p.step(a.installDir.auth(), "move the folder to the backups (%s)", StaleInstallDir)
	}
}
