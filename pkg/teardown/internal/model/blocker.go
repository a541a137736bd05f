// Package model holds the plain values that every part of a teardown shares. Package teardown exports
// them as aliases, so each name and field here is a promise.
package model

import (
	"fmt"
	"slices"
)

// Code names a reason to refuse. Codes are stable.
type Code string

// The blockers. docs/teardown.md gives each one's remedy.
const (
	UnmanagedPod         Code = "unmanaged-pod"
	EmptyDirData         Code = "emptydir-data"
	DisruptionBudget     Code = "disruption-budget"
	LocalVolume          Code = "local-volume"
	LastReplica          Code = "last-replica"
	NoCapacity           Code = "no-capacity"
	NodeNotFound         Code = "node-not-found"
	Forbidden            Code = "forbidden"
	HostUnreachable      Code = "host-unreachable"
	UnsupportedHost      Code = "unsupported-host"
	UntestedDistribution Code = "untested-distribution"
	IdentityMismatch     Code = "identity-mismatch"
	CredentialUnreadable Code = "credential-unreadable" //nolint:gosec // a code, and no credential
	UnsafeMount          Code = "unsafe-mount"
	NodeUnfenced         Code = "node-unfenced"
	ClusterAlive         Code = "cluster-alive"
	EtcdQuorum           Code = "etcd-quorum"
	LastControlPlane     Code = "last-control-plane"
	EndpointLoss         Code = "endpoint-loss"
	BackupImpossible     Code = "backup-impossible"
	BackupDamaged        Code = "backup-damaged"
	MachineInUse         Code = "machine-in-use"
	DiskFull             Code = "disk-full"
	DiskReadOnly         Code = "disk-read-only"
	StateUnwritable      Code = "state-unwritable"
	PlanChanged          Code = "plan-changed"
)

// Allowable lists the codes that Policy.Allow can accept.
func Allowable() []Code {
	return []Code{
		LocalVolume, NoCapacity, EndpointLoss, NodeUnfenced, DiskFull, DisruptionBudget, LastReplica,
		UntestedDistribution,
	}
}

// Blocker is one reason to refuse, with what lifts it.
type Blocker struct {
	Code    Code   `json:"code"`
	Node    string `json:"node"`
	Object  string `json:"object"`
	Message string `json:"message"`
	Hint    string `json:"hint"`
}

// BlockedError is a refusal. Nothing was changed.
type BlockedError struct {
	Blockers []Blocker
}

func (e *BlockedError) Error() string {
	return fmt.Sprintf("%s: %s", e.Blockers[0].Code, e.Blockers[0].Message)
}

// Policy is what the operator accepts. The zero value accepts no loss.
type Policy struct {
	// Force, DeleteEmptyDirData, DisableEviction and GracePeriod mean what they mean in kubectl
	// drain. A nil GracePeriod leaves each pod its own.
	Force              bool
	DeleteEmptyDirData bool
	DisableEviction    bool
	GracePeriod        *int64
	// Surge starts a Deployment's replacement before its pod goes, where no Ready pod is on a node that stays.
	Surge bool
	// WaitForJobs lets the pods of running Jobs end.
	WaitForJobs bool
	// IgnoreReplacements evicts a workload's last Ready pod even while a replacement is still starting, and
	// goes on to the next turn without waiting for the workloads.
	IgnoreReplacements bool
	// SkipHost leaves the machines alone.
	SkipHost       bool
	IgnoreNotFound bool
	// Reboot restarts each machine after its clean-up, and verifies it once it is back.
	Reboot bool
	// Allow accepts blockers with these codes, if they are Allowable.
	Allow []Code
}

// Allows says whether the codes that an operator has accepted lift this one.
func Allows(accepted []Code, code Code) bool {
	return slices.Contains(accepted, code) && slices.Contains(Allowable(), code)
}

// Late is the error for a blocker that has appeared once the run had begun.
func Late(b Blocker) error {
	return &HintError{Err: fmt.Errorf("since the preflight, %s: %s", b.Code, b.Message), Hint: b.Hint}
}
