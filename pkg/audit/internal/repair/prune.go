package repair

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/kubectl-belay/belay/pkg/audit/internal/diagnose"
	"github.com/kubectl-belay/belay/pkg/audit/internal/discover"
	"github.com/kubectl-belay/belay/pkg/audit/internal/model"
	"github.com/kubectl-belay/belay/pkg/audit/internal/survey"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// PrunePolicy says what goes besides dangling contexts.
type PrunePolicy struct {
	CAMismatch, Unreachable bool
}

// ErrNotRemovable means that a file is written in a way that would make a removal change more than it should.
var ErrNotRemovable = errors.New("the contexts cannot be removed")

const kept = "kept"

var pruneFlags = map[model.Code]string{
	model.CAMismatch: "ca-mismatch", model.Unreachable: "unreachable", model.TLSFailed: "unreachable",
}

// Prune plans to remove the contexts that the policy covers, and to retire the auth folder of each
// stale installer's folder whose contexts it covers.
func Prune(
	ctx context.Context, surveyor *survey.Surveyor, sources []discover.Source, policy PrunePolicy,
) (*Plan, error) {
	opened := make([]discover.Source, len(sources))
	drafts := make([]*kubeconfig.Draft, len(sources))
	for i, source := range sources {
		var err error
		opened[i], drafts[i], err = open(source)
		if err != nil {
			return nil, err
		}
	}
	results, err := surveyor.All(ctx, opened)
	if err != nil {
		return nil, err
	}
	plan := new(Plan)
	for i, result := range results {
		source := result.Source
		switch {
		case source.Invalid != nil:
			const why = "a file that does not load cannot be judged"
			plan.leave(*diagnose.InvalidFile(source, source.Invalid), kept, why)
		case source.InstallDir != nil:
			plan.pruneInstallDir(result, policy)
		case source.Config != nil:
			err = plan.pruneContexts(result, drafts[i], policy)
		}
		if err != nil {
			return nil, err
		}
	}
	return plan, nil
}

// judge is for a context with an error. It gives the error for which the context goes, or else
// the one for which it stays, and why.
func (p PrunePolicy) judge(verdict *diagnose.Verdict) (fault diagnose.Finding, whyKept string) {
	// A fault on the way to the server comes after any that the file itself shows.
	last := verdict.Findings[len(verdict.Findings)-1]
	if last.Code == model.BastionFailed {
		return last, "a bastion that fails says nothing of its cluster"
	}
	covered := slices.IndexFunc(verdict.Findings, p.covers)
	switch {
	case covered >= 0:
		return verdict.Findings[covered], ""
	case last.Gone:
		return last, "only --" + pruneFlags[last.Code] + " takes it"
	case last.Code == model.CAMismatch:
		return last, "this may be an interception or a rotation, with your cluster alive behind it"
	case last.IsAboutReach():
		return last, "the cluster may be alive behind what answers, or behind its proxy or tunnel"
	}
	return last, "its cluster may be alive, and the context can be mended"
}

func (p PrunePolicy) covers(finding diagnose.Finding) bool {
	switch finding.Code {
	case model.DanglingReference:
		return finding.IsError()
	case model.CAMismatch:
		return p.CAMismatch && finding.Gone
	case model.Unreachable, model.TLSFailed:
		return p.Unreachable && finding.Gone
	default:
		return false
	}
}

func (p *Plan) pruneContexts(result survey.Result, draft *kubeconfig.Draft, policy PrunePolicy) error {
	var names []string
	codes := map[string]model.Code{}
	for _, verdict := range result.Verdicts {
		if verdict.Cause() == nil {
			continue
		}
		fault, whyKept := policy.judge(verdict)
		if whyKept != "" {
			p.leaveContext(verdict, fault, kept, whyKept)
			continue
		}
		names = append(names, verdict.Result.Name)
		codes[verdict.Result.Name] = fault.Code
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
			p.step(owner, fmt.Sprintf("remove the context (%s)", codes[owner]))
		} else {
			p.step(owner, fmt.Sprintf("remove the %s %q, which nothing else uses", entry.Kind, entry.Name))
		}
	}
	for _, entry := range removal.Exposed {
		const format = "this exposes the %s %q, which was shadowed and is then in force"
		p.step(entry.String(), fmt.Sprintf(format, entry.Kind, entry.Name))
	}
	if removal.ClearedCurrent {
		p.step(result.Source.Config.CurrentContext(), "clear current-context, which names it")
	}
	p.Drafts = append(p.Drafts, draft)
	return nil
}

// pruneInstallDir never edits auth/kubeconfig: the installer would take the remains for its own.
func (p *Plan) pruneInstallDir(result survey.Result, policy PrunePolicy) {
	source := result.Source
	isStale := diagnose.IsStale(source, result.Verdicts)
	covered := 0
	for _, verdict := range result.Verdicts {
		if verdict.Cause() == nil {
			continue
		}
		fault, whyKept := policy.judge(verdict)
		if whyKept == "" && !isStale {
			whyKept = "the installer's state still owns it: run `openshift-install destroy cluster` first"
		}
		if whyKept == "" {
			covered++
		} else {
			p.leaveContext(verdict, fault, kept, whyKept)
		}
	}
	spoiled := diagnose.SpoiledState(source)
	if isStale && spoiled != nil {
		p.leave(*spoiled, kept, "`openshift-install destroy cluster` may still need the state")
	}
	if covered == 0 || covered < len(result.Verdicts) {
		return
	}
	// The folder would take along the contexts that were not named.
	if source.Flags.CurrentContext != "" && len(source.Config.Contexts()) > 1 {
		return
	}
	auth := filepath.Join(source.InstallDir.Path, "auth")
	draft := new(kubeconfig.Draft)
	draft.RetireFolder(auth)
	p.Drafts = append(p.Drafts, draft)
	p.step(auth, fmt.Sprintf("move the folder to the backups (%s)", model.StaleInstallDir))
}
