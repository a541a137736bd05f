package model

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/labels"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// Request says which nodes to look at, and how to reach them.
type Request struct {
	Access
	// Names or Selector chooses the nodes.
	Names    []string
	Selector labels.Selector
	Policy   Policy
	Goal     Goal
	// Then, if set, replaces the machine of a node that GoalReplace has torn down. address is the InternalIP that
	// it had, if any. A rerun calls it again if it has failed, unless a new Node has that name by then.
	Then func(ctx context.Context, node, address string) error
}

// Goal is what is to become of the nodes.
type Goal string

// The goals.
const (
	// GoalRemove tears them down.
	GoalRemove Goal = ""
	// GoalReplace tears down one at a time, and waits for a new Ready Node before the next.
	GoalReplace Goal = "replace"
	// GoalDrain leaves them cordoned and empty, and reaches no machine.
	GoalDrain Goal = "drain"
	// GoalReboot drains, reboots and uncordons one at a time.
	GoalReboot Goal = "reboot"
)

// Removes says that the Nodes are deleted.
func (g Goal) Removes() bool { return g == GoalRemove || g == GoalReplace }

// TakesTurns says that each node is back before the next goes.
func (g Goal) TakesTurns() bool { return g == GoalReplace || g == GoalReboot }

// ClusterRequest says how a whole cluster is to go.
type ClusterRequest struct {
	// Access may lack a Config, if ID names a teardown from this workstation that has no machine left to do.
	Access
	// ID, unless it is empty, must be the cluster's: the first 8 digits of kube-system's UID.
	ID string
	// Hosts are the names that WayTo knows. Those that are no Node's are controllers.
	Hosts []string
	// GracePeriod, in seconds, overrides the pods' own unless it is nil.
	GracePeriod *int64
	// SkipUnreachable leaves out a machine that SSH does not reach.
	SkipUnreachable bool
	// BackupDir, unless it is empty, gets a backup before anything is changed.
	BackupDir string
	// Reboot is as in Policy.
	Reboot bool
	// Local is zero to leave the workstation's credentials alone.
	Local Local
	// Allow accepts blockers with these codes, if they are Allowable.
	// Only DiskFull and UntestedDistribution can come up.
	Allow []Code
}

// Why InspectCluster does not go on.
var (
	ErrWrongID  = errors.New("it is not this cluster's ID")
	ErrNoRecord = errors.New("this workstation has no record of that cluster's teardown")
)

// HostRequest says how a machine is to be cleaned without its cluster.
type HostRequest struct {
	Way Way
	// BackupDir, unless it is empty, gets the machine's stopped etcd data and its credentials.
	BackupDir string
	// Reboot is as in Policy.
	Reboot bool
	// Allow is as in ClusterRequest.
	Allow []Code
	// Contexts are the workstation's. Those that trust the machine's CA are asked whether their cluster still lists it.
	Contexts []*kubeconfig.Target
	// Current, if it is set, is asked whether its etcd has a member of the machine's that has outlived its Node.
	Current *kubeconfig.Target
	// RouteOf is as in Local. It is needed only with Contexts or Current.
	RouteOf func(*kubeconfig.Target) (bastion string, dial DialFunc, err error)
	// Plugins is as in Local.
	Plugins clientcmdapi.PluginPolicy
}

// Local says where the workstation keeps a cluster's credentials.
type Local struct {
	// Kubeconfigs are merged as kubectl merges them.
	Kubeconfigs []string
	// InstallDir, unless it is empty, is an installer's folder with auth/kubeconfig in it.
	InstallDir string
	// RouteOf gives a context's bastion, in the words of Access.Bastion, and its dialer.
	// Both are zero for a direct one.
	RouteOf func(*kubeconfig.Target) (bastion string, dial DialFunc, err error)
	// Plugins says which of the contexts' credential plugins may run. The zero value allows all.
	Plugins clientcmdapi.PluginPolicy
}

// Credential is an entry of a kubeconfig, or an installer's auth folder.
type Credential struct {
	// Kind and Name are empty for a folder.
	Kind kubeconfig.Kind `json:"kind,omitempty"`
	Name string          `json:"name,omitempty"`
	Path string          `json:"path"`
	// Reason says why one that looks like the cluster's is kept.
	Reason string `json:"reason,omitempty"`
}

// LocalError means that the workstation's credentials cannot be read or changed.
type LocalError struct{ Err error }

func (e *LocalError) Error() string {
	return "the local credentials cannot be retired: " + e.Err.Error()
}
func (e *LocalError) Unwrap() error { return e.Err }
