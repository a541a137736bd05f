package teardown

import "github.com/kubectl-belay/belay/pkg/teardown/internal/model"

// Code names a reason to refuse. Codes are stable.
type Code = model.Code

// The blockers. docs/teardown.md gives each one's remedy.
const (
	UnmanagedPod         = model.UnmanagedPod
	EmptyDirData         = model.EmptyDirData
	DisruptionBudget     = model.DisruptionBudget
	LocalVolume          = model.LocalVolume
	LastReplica          = model.LastReplica
	NoCapacity           = model.NoCapacity
	NodeNotFound         = model.NodeNotFound
	Forbidden            = model.Forbidden
	HostUnreachable      = model.HostUnreachable
	UnsupportedHost      = model.UnsupportedHost
	UntestedDistribution = model.UntestedDistribution
	IdentityMismatch     = model.IdentityMismatch
	CredentialUnreadable = model.CredentialUnreadable
	UnsafeMount          = model.UnsafeMount
	NodeUnfenced         = model.NodeUnfenced
	ClusterAlive         = model.ClusterAlive
	EtcdQuorum           = model.EtcdQuorum
	LastControlPlane     = model.LastControlPlane
	EndpointLoss         = model.EndpointLoss
	BackupImpossible     = model.BackupImpossible
	BackupDamaged        = model.BackupDamaged
	MachineInUse         = model.MachineInUse
	DiskFull             = model.DiskFull
	DiskReadOnly         = model.DiskReadOnly
	StateUnwritable      = model.StateUnwritable
	PlanChanged          = model.PlanChanged
)

// Allowable lists the codes that Policy.Allow can accept.
func Allowable() []Code { return model.Allowable() }

// Step is a stage of a node's teardown, or of a cluster's.
type Step = model.Step

// The steps. A Plan lists those that it runs, in their order.
const (
	StepPreflight    = model.StepPreflight
	StepBackup       = model.StepBackup
	StepBalancers    = model.StepBalancers
	StepCordon       = model.StepCordon
	StepVolumeUsers  = model.StepVolumeUsers
	StepEvict        = model.StepEvict
	StepDetach       = model.StepDetach
	StepRecord       = model.StepRecord
	StepMember       = model.StepMember
	StepKubelet      = model.StepKubelet
	StepControlPlane = model.StepControlPlane
	StepContainers   = model.StepContainers
	StepUnmount      = model.StepUnmount
	StepState        = model.StepState
	StepNetwork      = model.StepNetwork
	StepReboot       = model.StepReboot
	StepVerify       = model.StepVerify
	StepPassword     = model.StepPassword
	StepDeleteNode   = model.StepDeleteNode
	StepRetire       = model.StepRetire

	StepCheck          = model.StepCheck
	StepThen           = model.StepThen
	StepAwaitNode      = model.StepAwaitNode
	StepUncordon       = model.StepUncordon
	StepAwaitWorkloads = model.StepAwaitWorkloads
)

// The steps of a restore, in their order.
const (
	StepUpload      = model.StepUpload
	StepRestoreEtcd = model.StepRestoreEtcd
	StepInstall     = model.StepInstall
	StepStart       = model.StepStart
	StepAwaitAPI    = model.StepAwaitAPI
)

// State is where a node stands after Apply.
type State = model.State

// The states.
const (
	StateDone      = model.StateDone
	StateAbsent    = model.StateAbsent
	StateUntouched = model.StateUntouched
	StateCordoned  = model.StateCordoned
	StateStopped   = model.StateStopped
	StateSkipped   = model.StateSkipped
)

// Kind is a kind of thing that Kubernetes has on a machine.
type Kind = model.Kind

// The kinds, in the order that they are removed.
const (
	KindKubelet     = model.KindKubelet
	KindUnit        = model.KindUnit
	KindContainer   = model.KindContainer
	KindSandbox     = model.KindSandbox
	KindShim        = model.KindShim
	KindCgroup      = model.KindCgroup
	KindLoopDevice  = model.KindLoopDevice
	KindMount       = model.KindMount
	KindPath        = model.KindPath
	KindIPVSService = model.KindIPVSService
	KindRoutingRule = model.KindRoutingRule
	KindSetting     = model.KindSetting
	KindFirewall    = model.KindFirewall
	KindRoute       = model.KindRoute
	KindLink        = model.KindLink
	KindNamespace   = model.KindNamespace
)

// The kinds that only a reboot removes.
const (
	KindBPF    = model.KindBPF
	KindPlugin = model.KindPlugin
)

// Goal is what is to become of the nodes of a Request.
type Goal = model.Goal

// The goals.
const (
	GoalRemove  = model.GoalRemove
	GoalReplace = model.GoalReplace
	GoalDrain   = model.GoalDrain
	GoalReboot  = model.GoalReboot
)

// WarningCode names a cost of a plan. Codes are stable.
type WarningCode = model.WarningCode

// The warnings.
const (
	WarnOutage      = model.WarnOutage
	WarnJobCutShort = model.WarnJobCutShort
	WarnPending     = model.WarnPending
	WarnNoSurge     = model.WarnNoSurge
	WarnManaged     = model.WarnManaged
)

// WorkloadState is how a workload is doing at the end of a run.
type WorkloadState = model.WorkloadState

// The states of a workload.
const (
	WorkloadReady    = model.WorkloadReady
	WorkloadStarting = model.WorkloadStarting
	WorkloadPending  = model.WorkloadPending
	WorkloadCutShort = model.WorkloadCutShort
	WorkloadEnded    = model.WorkloadEnded
	WorkloadGone     = model.WorkloadGone
	WorkloadUnknown  = model.WorkloadUnknown
)

// KindMember is an etcd member that has outlived its Node.
const KindMember = model.KindMember
