package model

// WarningCode names a cost of a plan. Codes are stable.
type WarningCode string

// The warnings. docs/teardown-maintenance.md gives each one's remedy.
const (
	WarnOutage      WarningCode = "outage"
	WarnJobCutShort WarningCode = "job-cut-short"
	WarnPending     WarningCode = "pending"
	WarnNoSurge     WarningCode = "no-surge"
	WarnManaged     WarningCode = "managed-node"
)

// Warning is something that a plan will cost, with what avoids it. It does not block.
type Warning struct {
	Code    WarningCode `json:"code"`
	Node    string      `json:"node"`
	Object  string      `json:"object"`
	Message string      `json:"message"`
	Hint    string      `json:"hint"`
}

// WorkloadState is how a workload is doing at the end of a run.
type WorkloadState string

// The states of a workload.
const (
	// WorkloadReady has a Ready pod, and none that is starting.
	WorkloadReady    WorkloadState = "ready"
	WorkloadStarting WorkloadState = "starting"
	// WorkloadPending has a pod that the scheduler has found no node for.
	WorkloadPending WorkloadState = "pending"
	// WorkloadCutShort and WorkloadEnded are for Jobs, and WorkloadGone for a pod that has no controller.
	WorkloadCutShort WorkloadState = "cut-short"
	WorkloadEnded    WorkloadState = "ended"
	WorkloadGone     WorkloadState = "gone"
	WorkloadUnknown  WorkloadState = "unknown"
)

// Workload is what became of one whose pods a run has evicted.
type Workload struct {
	Kind string `json:"kind"`
	// Name is NAMESPACE/NAME.
	Name  string        `json:"name"`
	State WorkloadState `json:"state"`
	// Evicted, Surged and Ready count pods.
	Evicted int    `json:"evicted"`
	Surged  int    `json:"surged"`
	Ready   int    `json:"ready"`
	Message string `json:"message"`
}
