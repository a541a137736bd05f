package teardown

import "github.com/kubectl-belay/belay/pkg/teardown/internal/model"

// What a caller asks for. The package that defines each type documents its fields.
type (
	// Request says which nodes to look at, and how to reach them.
	Request = model.Request
	// ClusterRequest says how a whole cluster is to go.
	ClusterRequest = model.ClusterRequest
	// HostRequest says how a machine is to be cleaned without its cluster.
	HostRequest = model.HostRequest
	// RestoreRequest says which backup goes onto which machine.
	RestoreRequest = model.RestoreRequest
	// Policy is what the operator accepts. The zero value accepts no loss.
	Policy = model.Policy
	// Access leads to a cluster and its machines.
	Access = model.Access
	// Way leads to one machine.
	Way = model.Way
	// Machine is a verified login on a node's machine, such as an *sshclient.Client.
	Machine = model.Machine
	// DialFunc connects to an address.
	DialFunc = model.DialFunc
	// Local says where the workstation keeps a cluster's credentials.
	Local = model.Local
	// Pace adjusts Apply. The zero value takes one node at a time, for up to DefaultTimeout each.
	Pace = model.Pace
)

// DefaultTimeout is the time that one node's teardown gets.
const DefaultTimeout = model.DefaultTimeout

// The parts of a Plan.
type (
	// Blocker is one reason to refuse, with what lifts it.
	Blocker = model.Blocker
	// Warning is something that a plan will cost, with what avoids it.
	Warning = model.Warning
	// PlannedStep is a step of a node or of the cluster.
	PlannedStep = model.PlannedStep
	// ClusterPlan is what a whole cluster's teardown does besides cleaning its machines.
	ClusterPlan = model.ClusterPlan
	// RestorePlan is what a restore puts on its machine.
	RestorePlan = model.RestorePlan
	// NodePlan is the plan for one node.
	NodePlan = model.NodePlan
	// EtcdPlan has either a member to remove, or an external etcd to leave alone.
	EtcdPlan = model.EtcdPlan
	// MachinePlan is what goes from a machine, and what stays on it.
	MachinePlan = model.MachinePlan
	// Item is one thing that Kubernetes has on a machine.
	Item = model.Item
	// Kept is a path that stays.
	Kept = model.Kept
	// Volume is a PersistentVolume.
	Volume = model.Volume
	// Credential is an entry of a kubeconfig, or an installer's auth folder.
	Credential = model.Credential
)

// What comes of a run.
type (
	// Event says that a step has started, or what holds it up.
	Event = model.Event
	// Summary is what Apply did.
	Summary = model.Summary
	// Outcome is what Apply did to one node.
	Outcome = model.Outcome
	// Workload is what became of one whose pods were evicted.
	Workload = model.Workload
	// Leftovers is what Kubernetes still has on a machine.
	Leftovers = model.Leftovers
	// BlockedError is a refusal. Nothing was changed.
	BlockedError = model.BlockedError
	// StoppedError is the first failure of Apply.
	StoppedError = model.StoppedError
	// HintError is an error with what to do about it.
	HintError = model.HintError
	// LocalError means that the workstation's credentials cannot be read or changed.
	LocalError = model.LocalError
)

// ErrTimedOut is why a step stopped when Pace.Timeout had passed.
var ErrTimedOut = model.ErrTimedOut

// Why InspectCluster does not go on.
var (
	ErrWrongID  = model.ErrWrongID
	ErrNoRecord = model.ErrNoRecord
)
