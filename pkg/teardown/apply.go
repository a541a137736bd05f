package teardown

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// Step is a stage of a node's teardown.
type Step string

// The steps, in order.
const (
	StepPreflight  Step = "preflight"
	StepCordon     Step = "cordon"
	StepEvict      Step = "evict"
	StepDetach     Step = "detach"
	StepKubelet    Step = "stop-kubelet"
	StepContainers Step = "stop-containers"
	StepUnmount    Step = "unmount"
	StepState      Step = "delete-state"
	StepNetwork    Step = "clean-network"
	StepVerify     Step = "verify"
	StepDeleteNode Step = "delete-node"
)

// Event says that a step has started or, with WaitingFor, what holds it up. The last for a node has Ended set.
type Event struct {
	Node       string
	Step       Step
	WaitingFor string
	// Routine marks a wait that every teardown has, and whose words change often.
	Routine bool
	Ended   State
}

// State is where a node stands after Apply.
type State string

// The states.
const (
	// StateDone is torn down and verified, and StateAbsent was gone before.
	StateDone   State = "done"
	StateAbsent State = "absent"
	// StateUntouched and StateCordoned were not started, because another node failed.
	StateUntouched State = "untouched"
	StateCordoned  State = "cordoned"
	StateStopped   State = "stopped"
)

// Outcome is what Apply did to one node.
type Outcome struct {
	Node  string `json:"node"`
	State State  `json:"state"`
	// Step and Error say where and why a node stopped.
	Step  Step   `json:"step,omitempty"`
	Error string `json:"error,omitempty"`
	// CanUncordon says that the node is cordoned, and still whole enough to be put back to work.
	CanUncordon bool     `json:"canUncordon,omitempty"`
	Evicted     int      `json:"evicted"`
	Kept        []Kept   `json:"kept"`
	Notes       []string `json:"notes"`
}

// Pace adjusts Apply. The zero value takes one node at a time, for up to DefaultTimeout each.
type Pace struct {
	Parallel int
	Timeout  time.Duration
	// Report may be called concurrently.
	Report func(Event)
}

// DefaultTimeout is the time that one node's teardown gets.
const DefaultTimeout = 10 * time.Minute

// StoppedError is the first failure of Apply.
type StoppedError struct {
	Node string
	Step Step
	Err  error
}

func (e *StoppedError) Error() string {
	return fmt.Sprintf("%s stopped at %s: %v", e.Node, e.Step, e.Err)
}
func (e *StoppedError) Unwrap() error { return e.Err }

// Apply cordons every node, then tears them down. After a failure, or once the context has ended,
// no further step starts, but a command that is running on a machine is waited for. The error is
// a *BlockedError or a *StoppedError; with the second, the outcomes say where each node stands.
func (p *Plan) Apply(ctx context.Context, pace Pace) ([]Outcome, error) {
	if err := p.Blocked(); err != nil {
		return nil, err
	}
	if pace.Report == nil {
		pace.Report = func(Event) {}
	}
	outcomes := make([]Outcome, len(p.facts.nodes))
	var runs []*run
	for i, n := range p.facts.nodes {
		outcomes[i] = Outcome{Node: n.name, State: StateAbsent, Kept: []Kept{}, Notes: []string{}}
		if n.hasWork() {
			outcomes[i].State = StateUntouched
			runs = append(runs, &run{facts: p.facts, nodeFacts: n, outcome: &outcomes[i], report: pace.Report})
		}
	}
	// All first, so that no pod is evicted onto a node that is about to go.
	for _, r := range slices.DeleteFunc(slices.Clone(runs), func(r *run) bool { return r.node == nil }) {
		if err := r.do(ctx, step{StepCordon, r.cordon}); err != nil {
			return outcomes, err
		}
	}

	var group errgroup.Group
	var failed atomic.Bool
	group.SetLimit(max(pace.Parallel, 1))
	timeout := cmp.Or(pace.Timeout, DefaultTimeout)
	for _, r := range runs {
		group.Go(func() error {
			if failed.Load() {
				return nil
			}
			ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("timed out after %s", timeout))
			defer cancel()
			if err := r.do(ctx, r.steps()...); err != nil {
				failed.Store(true)
				return err
			}
			r.outcome.State = StateDone
			r.report(Event{Node: r.name, Ended: StateDone})
			return nil
		})
	}
	return outcomes, group.Wait()
}
