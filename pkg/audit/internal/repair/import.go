package repair

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/kubectl-belay/belay/pkg/audit/internal/diagnose"
	"github.com/kubectl-belay/belay/pkg/audit/internal/discover"
	"github.com/kubectl-belay/belay/pkg/audit/internal/model"
	"github.com/kubectl-belay/belay/pkg/audit/internal/survey"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// Import is a cluster to add to a kubeconfig.
type Import struct {
	// From has the cluster. Its damage is mended in memory, where the intent is certain.
	From *kubeconfig.Draft
	// Context is the one of From to take. By default that is its current one, or its only one.
	Context string
	// Remote says that From is another machine's, so that its paths, proxy and loopback are not this one's.
	Remote bool
	// Server and TLSServerName, where they are set, replace those of From.
	Server, TLSServerName string
	// Ways gives the ways to the cluster, in the order that they are tried. With nil, the way is direct.
	Ways func(*kubeconfig.Target) ([]Way, error)

	// Into are the files that kubectl would merge. The first that exists gets the entries.
	Into []string
	// Name is that of the new entries. By default it is the cluster's own, unless every installer gives that
	// one. Then it is Origin, or the server's host.
	Name, Origin string
}

// ImportPlan adds one context. It has no steps where the kubeconfig has that already.
type ImportPlan struct {
	Plan
	Name string
	// IsCurrent says that kubectl will use the context without --context.
	IsCurrent bool
}

// ImportError is a refusal to import, with what to do about it. Finding is the fault behind it, if there is one.
type ImportError struct {
	Err     error
	Hint    string
	Finding *model.Finding
}

func (e *ImportError) Error() string { return e.Err.Error() }
func (e *ImportError) Unwrap() error { return e.Err }

func refuseImport(remedy, format string, args ...any) error {
	return &ImportError{Err: fmt.Errorf(format, args...), Hint: remedy}
}

// PlanImport keeps only what it has proved against the live server.
func PlanImport(ctx context.Context, surveyor *survey.Surveyor, request Import) (*ImportPlan, error) {
	if surveyor.Options.Offline {
		return nil, errNotProved
	}
	draft, existing, err := openForImport(request.Into)
	if err != nil {
		return nil, err
	}
	source, err := request.selectSource(surveyor)
	if err != nil {
		return nil, err
	}
	entries, err := request.entriesOf(source, surveyor.Options)
	if err != nil {
		return nil, err
	}
	present, err := request.findPresent(ctx, surveyor, existing, entries)
	if err != nil || present != "" {
		return &ImportPlan{Name: present, IsCurrent: present == existing.CurrentContext()}, err
	}
	err = checkNameIsFree(existing, entries.Name)
	if err != nil {
		return nil, err
	}
	found, err := request.findAddress(ctx, surveyor, source, entries)
	if err != nil {
		return nil, err
	}
	err = draft.Add(found.entries)
	if err != nil {
		return nil, refuseImport("import into a file of its own, with --kubeconfig FILE", "%w: %w", errNotEditable, err)
	}
	plan := &ImportPlan{Name: entries.Name, IsCurrent: cmp.Or(existing.CurrentContext(), entries.Name) == entries.Name}
	plan.surveyor = surveyor
	plan.Drafts = []*kubeconfig.Draft{draft}
	plan.proofs = []proof{{source: asDrafted(discover.Source{}, draft), context: entries.Name}}
	plan.describe(found, source, existing.CurrentContext() == "")
	return plan, nil
}

func openForImport(files []string) (*kubeconfig.Draft, *kubeconfig.Config, error) {
	draft, err := kubeconfig.OpenOrMake(files...)
	var existing *kubeconfig.Config
	if err == nil {
		existing, err = draft.Config()
	}
	if err != nil {
		const remedy = "kubectl kubeconfig-audit says how to mend it; or import into another with --kubeconfig FILE"
		return nil, nil, refuseImport(remedy, "your kubeconfig does not load: %w", err)
	}
	return draft, existing, nil
}

func (p *ImportPlan) describe(found address, source *kubeconfig.Target, becomesCurrent bool) {
	cluster := found.entries.Cluster
	who := diagnose.Reviewed(found.verdict.Evidence)
	as := "as a user whom the server does not name"
	if who.IsKnown() {
		as = "as " + who.String()
	}
	p.step(p.Name, "add a cluster, a user and a context of this name, "+as)
	original, _ := source.Server() // entriesOf has read it
	if cluster.Server != original.String() {
		p.step(p.Name, fmt.Sprintf("use the server %s, in place of %s", cluster.Server, original))
	}
	if cluster.TLSServerName != source.Cluster.TLSServerName {
		p.step(p.Name, fmt.Sprintf("verify it as %q, since its certificate lacks that address", cluster.TLSServerName))
	}
	if found.entries.Via != "" {
		p.step(p.Name, fmt.Sprintf("save the bastion %q", found.entries.Via))
	}
	if becomesCurrent {
		p.step(p.Name, "make it the current context")
	}
	for _, finding := range found.verdict.Findings {
		what := string(finding.Code) + ": " + strings.TrimSuffix(finding.Message, ".")
		p.Warnings = append(p.Warnings, Step{p.Name, what})
	}
}
