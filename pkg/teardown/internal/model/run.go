package model

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

// Step is a stage of a node's teardown, or of a cluster's.
type Step string

// The steps. docs/teardown.md gives their order.
const (
	StepPreflight    Step = "preflight"
	StepBackup       Step = "backup"
	StepBalancers    Step = "release-load-balancers"
	StepCordon       Step = "cordon"
	StepVolumeUsers  Step = "stop-volume-users"
	StepEvict        Step = "evict"
	StepDetach       Step = "detach"
	StepRecord       Step = "record"
	StepMember       Step = "remove-member"
	StepKubelet      Step = "stop-kubelet"
	StepControlPlane Step = "stop-control-plane"
	StepContainers   Step = "stop-containers"
	StepUnmount      Step = "unmount"
	StepState        Step = "delete-state"
	StepNetwork      Step = "clean-network"
	StepReboot       Step = "reboot"
	StepVerify       Step = "verify"
	StepPassword     Step = "delete-node-password"
	StepDeleteNode   Step = "delete-node"
	StepRetire       Step = "retire-credentials"

	// These are for the goals that take turns.

	StepCheck          Step = "check"
	StepThen           Step = "then"
	StepAwaitNode      Step = "await-node"
	StepUncordon       Step = "uncordon"
	StepAwaitWorkloads Step = "await-workloads"
)

// The steps of a restore, in their order.
const (
	StepUpload      Step = "upload"
	StepRestoreEtcd Step = "restore-etcd"
	StepInstall     Step = "install"
	StepStart       Step = "start"
	StepAwaitAPI    Step = "await-api"
)

// Event says that a step has started or, with WaitingFor, what holds it up. The last for a node has Ended set.
// One of the cluster's has no Node.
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
	// StateDone has reached its goal, and StateAbsent was gone before.
	StateDone   State = "done"
	StateAbsent State = "absent"
	// StateUntouched and StateCordoned were not started, because another node failed.
	StateUntouched State = "untouched"
	StateCordoned  State = "cordoned"
	StateStopped   State = "stopped"
	// StateSkipped could not be reached, and is left for `teardown host`.
	StateSkipped State = "skipped"
)

// Outcome is what Apply did to one node.
type Outcome struct {
	Node  string `json:"node"`
	State State  `json:"state"`
	// Step and Error say where and why a node stopped.
	Step  Step   `json:"step,omitempty"`
	Error string `json:"error,omitempty"`
	// CanUncordon says that the node is cordoned, and still whole enough to be put back to work.
	CanUncordon bool `json:"canUncordon,omitempty"`
	// Member is the ID of the etcd member that was removed.
	Member  string   `json:"member,omitempty"`
	Evicted int      `json:"evicted"`
	Kept    []Kept   `json:"kept"`
	Notes   []string `json:"notes"`
	// UntilReboot is what is still on the machine, because only a reboot removes it safely.
	UntilReboot []Item `json:"untilReboot,omitempty"`
	Rebooted    bool   `json:"rebooted,omitempty"`
	// Labels and Taints are those that the operator had given a Node that is gone, as kubectl takes them.
	Labels []string `json:"labels,omitempty"`
	Taints []string `json:"taints,omitempty"`
	// Replacement is the Node that has come in its place. One of the same name has been given both.
	Replacement string `json:"replacement,omitempty"`
}

// Summary is what Apply did.
type Summary struct {
	// Outcomes are in the order of the plan's nodes.
	Outcomes []Outcome `json:"outcomes"`
	// Workloads are those whose pods were evicted.
	Workloads []Workload `json:"workloads,omitempty"`
	// Backups are folders, those of earlier runs of the same teardown first.
	Backups []string `json:"backups,omitempty"`
	// Released are a cluster's LoadBalancer Services, and Retired its local credentials.
	Released []string     `json:"released,omitempty"`
	Retired  []Credential `json:"retired,omitempty"`
	Notes    []string     `json:"notes,omitempty"`
}

// Pace adjusts Apply. The zero value takes one node at a time, for up to DefaultTimeout each.
type Pace struct {
	// Parallel is for workers. Control planes go one at a time.
	Parallel int
	Timeout  time.Duration
	// Report may be called concurrently.
	Report func(Event)
	// Unreviewed says that nobody has read the plan, as with --yes. Apply then goes on if there are new kinds of
	// things to remove or keep. It still stops at a new blocker, another Node or another machine.
	Unreviewed bool
}

// DefaultTimeout is the time that one node's teardown gets.
const DefaultTimeout = 10 * time.Minute

// ErrTimedOut is why a step stopped when Pace.Timeout had passed.
var ErrTimedOut = errors.New("timed out")

// StoppedError is the first failure of Apply. It has no Node where the step is the cluster's.
type StoppedError struct {
	Node string
	Step Step
	Err  error
}

func (e *StoppedError) Error() string {
	return fmt.Sprintf("%s stopped at %s: %v", cmp.Or(e.Node, "the teardown"), e.Step, e.Err)
}
func (e *StoppedError) Unwrap() error { return e.Err }
