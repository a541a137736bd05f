// Package distro finds where a machine keeps Kubernetes: its folders, its credentials, its units and
// its etcd. Each layout is one file. Nothing here changes a machine.
package distro

import (
	"context"
	"slices"

	"github.com/kubectl-belay/belay/internal/distros"
	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/program"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/state"
)

// layout is one way of installing Kubernetes. A machine's kubelet and its control plane may have different ones.
type layout interface {
	// name is what the machine's record calls a control plane of this layout.
	name() state.ControlPlane
	// credentials are the files that show an installation of this layout, whatever the machine runs now.
	credentials() []string
	// readWorker records the kubelet's kubeconfig and the worker's units, if they are this layout's.
	readWorker(ctx context.Context, d *discovery) error
	// signs says how strongly the machine shows a control plane of this layout.
	signs(ctx context.Context, d *discovery) (evidence, error)
	// readControlPlane is called for the layout with the strongest signs.
	readControlPlane(ctx context.Context, d *discovery, found evidence) error
	// folders are those that the layout has on a machine, beyond every kubelet's.
	folders(state.Paths, state.Parts) []state.Folder
	// controlPlane describes one of this layout from the record alone, since its files may be gone.
	controlPlane(state.Parts) Traits
}

// layouts are in the order that settles equal signs.
func layouts() []layout { return []layout{kubespray{}, kubeadm{}, plainUnits{}} }

type evidence int

const (
	noSigns evidence = iota
	// leftovers are what a reset that failed has left.
	leftovers
	files
	liveUnits
)

// Traits are what a teardown must know of a control plane's layout. They are zero for a worker.
type Traits struct {
	// RunsAsUnits says that it is stopped by systemd, and that its etcdctl is the machine's.
	RunsAsUnits bool
	// Containers are its own, in kube-system.
	Containers []string
	// CAFiles and CAKeys are where its CA may lie.
	CAFiles, CAKeys []string
	// BackupFolders go into a backup. A restore starts only if they held the Essential files.
	BackupFolders, Essential []string
	// NeedsEmptyEtcdFolder says that the next install refuses any file there.
	NeedsEmptyEtcdFolder bool
}

// TraitsOf goes by the parts that a machine's record has.
func TraitsOf(parts state.Parts) Traits {
	for _, l := range layouts() {
		if l.name() == parts.ControlPlane {
			return l.controlPlane(parts)
		}
	}
	return Traits{}
}

// Folders gives the state folders that the layouts add to every kubelet's.
func Folders(paths state.Paths, parts state.Parts) []state.Folder {
	var folders []state.Folder
	for _, l := range layouts() {
		folders = append(folders, l.folders(paths, parts)...)
	}
	if l, isAgent := layoutOf(parts.Agent); isAgent {
		folders = append(folders, l.folders(parts.Agent)...)
	}
	return folders
}

// Installation is what a machine has of Kubernetes.
type Installation struct {
	// Unsupported says why the machine cannot be cleaned. Where it is set, the rest may not be.
	Unsupported string
	// NeedsToolsOf is set where only that distribution's own tools may take the machine out of its cluster.
	NeedsToolsOf distros.Distribution
	// Unreadable says which credential is on the machine, and proves nothing because it is damaged.
	Unreadable string
	Paths      state.Paths
	Parts      state.Parts

	HasKubelet, KubeletActive bool
	// NameOverride is the kubelet's --hostname-override.
	NameOverride string
	// Endpoint is the URL of the API, where an agent's kubelet knows only a proxy that stops with the agent.
	Endpoint     string
	Credentials  Credentials
	ControlPlane ControlPlane
	// LoneEtcd has the etcd unit of a machine that has no control plane. A teardown leaves that alone.
	LoneEtcd ControlPlane
	// Notes say what stays of an etcd that may be the cluster's.
	Notes []string
	// Stamps were each taken before its file was read.
	Stamps remote.Stamps
	// Shared are files that its units name, and that stay because they may not be the cluster's alone.
	Shared []string
}

// ControlPlane is what a machine runs of one. It is zero for a worker.
type ControlPlane struct {
	// Etcd does not exist where the machine's is not the cluster's own.
	APIServer, Etcd program.Program
	// These are known of plain units only.
	APIServerActive, EtcdActive bool
	CAs                         []certs.Pin
	// CAKey is the key that a unit's flag names.
	CAKey string
	// Sources are its units' files, and the paths that its programs' flags name.
	Sources []string
}

// Essential gives the files without which the machine would not start from a backup.
func (i Installation) Essential() []string {
	essential := slices.Concat(TraitsOf(i.Parts).Essential, i.Credentials.Files)
	if i.Parts.ControlPlane == "" {
		essential = append(essential, KubeletKubeconfig(i.Parts))
	}
	if i.Parts.EtcdData != "" {
		essential = append(essential, i.Parts.EtcdData+"/member")
	}
	for _, flag := range []string{"client-ca-file", "tls-private-key-file", "service-account-signing-key-file"} {
		if file := i.ControlPlane.APIServer.File(flag); file != "" && !slices.Contains(essential, file) {
			essential = append(essential, file)
		}
	}
	return essential
}
