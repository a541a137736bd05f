package model

import (
	"strings"
	"time"
)

// Plan is what a teardown would do, and all that forbids it. teardown.Plan describes the fields.
type Plan struct {
	ID, NeedsID, Backup string
	Cluster             *ClusterPlan
	Restore             *RestorePlan
	Nodes               []NodePlan
	Steps               []PlannedStep
	Blockers, Allowed   []Blocker
	Warnings            []Warning
}

// PlannedStep is a step of a node or, with no Node, of the cluster.
type PlannedStep struct {
	Step Step   `json:"step"`
	Node string `json:"node,omitempty"`
}

// NodePlan is the plan for one node.
type NodePlan struct {
	Name string `json:"name"`
	// Address is the Node's InternalIP, if it has one.
	Address string `json:"address,omitempty"`
	// Absent says that there is no such Node. TornDown is when this workstation removed it, if it did.
	Absent       bool      `json:"absent,omitempty"`
	TornDown     time.Time `json:"tornDown,omitzero"`
	ControlPlane bool      `json:"controlPlane,omitempty"`
	// Done is when an unfinished run rebooted or replaced the node. Away says that it has left only the return to do.
	Done time.Time `json:"done,omitzero"`
	Away bool      `json:"away,omitempty"`
	// HostID is what `teardown host` would need for a control plane that is left as it is.
	HostID string `json:"hostID,omitempty"`
	// Skipped says why the machine of a cluster that goes is left for `teardown host`.
	Skipped string `json:"skipped,omitempty"`
	// MovedOn says that a skipped machine is another's by now, and so is not to be cleaned.
	MovedOn bool `json:"movedOn,omitempty"`
	// Etcd is set for a control plane that leaves its cluster, unless it has no member left.
	Etcd *EtcdPlan `json:"etcd,omitempty"`
	// PasswordSecret is the Secret in kube-system that goes with a node of k3s or RKE2.
	PasswordSecret string `json:"passwordSecret,omitempty"`
	// Evict lists pods in the order that they go. Stop lists those that end with the machine.
	Evict []string `json:"evict"`
	Stop  []string `json:"stop"`
	// Surge lists those of Evict whose replacements start first.
	Surge []string `json:"surge,omitempty"`
	// Waits are what the drain is known to have to wait for. Each completes "wait for".
	Waits []string `json:"waits,omitempty"`
	// Notes say what the drain leaves, and what could not be found out.
	Notes []string `json:"notes,omitempty"`
	// Machine is nil where the machine is left alone, or could not be read.
	Machine *MachinePlan `json:"machine,omitempty"`
}

// EtcdPlan has either a member to remove, or an external etcd to leave alone.
type EtcdPlan struct {
	Member   string   `json:"member,omitempty"`
	Name     string   `json:"name,omitempty"`
	IsLeader bool     `json:"isLeader,omitempty"`
	External []string `json:"external,omitempty"`
	// IsStale says that the member has outlived its Node. `teardown node` removes it, and `teardown host` only names it.
	IsStale bool `json:"isStale,omitempty"`
}

// MachinePlan is what goes from a machine, and what stays on it.
type MachinePlan struct {
	Dest   string `json:"dest"`
	Remove []Item `json:"remove"`
	Keep   []Kept `json:"keep"`
	// UntilReboot is what only a reboot removes safely.
	UntilReboot []Item `json:"untilReboot,omitempty"`
	// Notes say what cannot be removed safely, and what to do about it.
	Notes []string `json:"notes"`
	// Cluster is set where a machine is cleaned without its cluster, and says what is known of that.
	Cluster string `json:"cluster,omitempty"`
}

// ClusterPlan is what a whole cluster's teardown does besides cleaning its machines.
type ClusterPlan struct {
	// Started is set where an earlier run is resumed, and TornDown where that has finished.
	Started  time.Time `json:"started,omitzero"`
	TornDown time.Time `json:"tornDown,omitzero"`
	// FromRecord says that the API did not answer, so the plan comes from that run's record.
	FromRecord    bool     `json:"fromRecord,omitempty"`
	LoadBalancers []string `json:"loadBalancers"`
	// Volumes and an ExternalEtcd stay as they are.
	Volumes      []Volume `json:"volumes"`
	ExternalEtcd []string `json:"externalEtcd,omitempty"`
	// Retire are the local credentials that go, and Keep those that only look like the cluster's.
	Retire []Credential `json:"retire"`
	Keep   []Credential `json:"keep"`
}

// Volume is a PersistentVolume. Where says how its data is found, if that is known.
type Volume struct {
	Name  string `json:"name"`
	Claim string `json:"claim,omitempty"`
	Where string `json:"where,omitempty"`
}

// IDOf gives the first 8 digits of a UID or a pin, which confirm a teardown.
func IDOf(uidOrPin string) string {
	digits := strings.TrimPrefix(uidOrPin, "sha256:")
	return digits[:min(len(digits), 8)]
}
