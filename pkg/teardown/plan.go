package teardown

import (
	"context"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/flow"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
)

// Plan is what Apply would do, and all that forbids it. Its fields are a copy to read: an edit may add
// a blocker, but lifts none, and changes no step.
type Plan struct {
	// ID is what the operator confirms a cluster's or a lone machine's teardown with.
	ID string `json:"id,omitempty"`
	// NeedsID says why a mere yes is not enough.
	NeedsID string `json:"needsID,omitempty"`
	// Backup is the folder in which one is made.
	Backup string `json:"backup,omitempty"`
	// Cluster is set where the whole of it goes.
	Cluster *ClusterPlan `json:"cluster,omitempty"`
	// Restore is set where a backup goes onto a machine.
	Restore *RestorePlan `json:"restore,omitempty"`
	// Nodes are in the order that they go.
	Nodes []NodePlan `json:"nodes"`
	// Steps are those that Apply runs, in the order in which they start if one node goes at a time.
	Steps    []PlannedStep `json:"steps"`
	Blockers []Blocker     `json:"blockers"`
	// Allowed are the blockers that Policy.Allow accepted.
	Allowed []Blocker `json:"allowed"`
	// Warnings are what evicting the pods will cost. They are nil for a cluster, and for a lone machine.
	Warnings []Warning `json:"warnings,omitzero"`

	facts *Facts
}

// NewPlan is a pure function of the facts.
func NewPlan(facts *Facts) *Plan { return exported(facts.flow.Decide().Plan, facts) }

func exported(p model.Plan, facts *Facts) *Plan {
	return &Plan{
		ID: p.ID, NeedsID: p.NeedsID, Backup: p.Backup, Cluster: p.Cluster, Nodes: p.Nodes, Steps: p.Steps,
		Blockers: p.Blockers, Allowed: p.Allowed, Warnings: p.Warnings, Restore: p.Restore, facts: facts,
	}
}

// Blocked gives a *BlockedError, or nil.
func (p *Plan) Blocked() error {
	blockers := p.Blockers
	if len(blockers) == 0 && p.facts != nil {
		blockers = p.facts.flow.Decide().Plan.Blockers
	}
	if len(blockers) > 0 {
		return &BlockedError{Blockers: blockers}
	}
	return nil
}

// IsEmpty says that all of the plan is done already.
func (p *Plan) IsEmpty() bool { return p.facts.flow.Decide().IsEmpty }

// Apply first looks again, and refuses if a blocker has appeared or the plan would now do more. It then claims
// the machines, and tears down the workers and after them the control planes. After a failure, or once the context
// has ended, no further step starts, but a command that is running on a machine is waited for.
//
// The error is a *BlockedError or a *StoppedError. With the second, the summary says where each node stands.
// When Apply returns, the plan's fields are those of the second look, if that is what ran.
func (p *Plan) Apply(ctx context.Context, pace Pace) (Summary, error) {
	if err := p.Blocked(); err != nil {
		return Summary{}, err
	}
	result, err := flow.Apply(ctx, p.facts.flow, p.facts.logins, pace)
	*p = *exported(result.Plan, p.facts)
	return result.Summary, err
}
