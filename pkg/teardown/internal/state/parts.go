package state

import (
	"path"
	"regexp"
	"slices"
)

// ControlPlane names the layout of a machine's control plane. It is empty for a worker.
type ControlPlane string

// Parts are what a machine has beyond a kubeadm worker, for which they are zero.
type Parts struct {
	ControlPlane ControlPlane `json:"controlPlane,omitempty"`
	// PKI is kubeadm's folder of certificates.
	PKI string `json:"pki,omitempty"`
	// EtcdData is empty where etcd is external. EtcdLog is etcd's --wal-dir, if it has one.
	EtcdData string `json:"etcdData,omitempty"`
	EtcdLog  string `json:"etcdLog,omitempty"`
	// EncryptionConfig is the API server's file with the key that encrypts Secrets.
	EncryptionConfig string `json:"encryptionConfig,omitempty"`
	// Kubeconfig is that of a kubelet that kubeadm did not set up.
	Kubeconfig string `json:"kubeconfig,omitempty"`
	// Units are stopped and disabled, in this order. Files are the credentials and configuration that they name.
	Units []string `json:"units,omitempty"`
	Files []string `json:"files,omitempty"`
	Agent Agent    `json:"agent,omitzero"`
}

// Paths gives all that the parts name.
func (p Parts) Paths() []string {
	paths := slices.Concat([]string{p.PKI, p.EtcdData, p.EtcdLog, p.Kubeconfig}, p.Files, p.Agent.paths())
	return slices.DeleteFunc(paths, func(p string) bool { return p == "" })
}

// SnapshotName is the file that a backup's snapshot passes through, in etcd's data folder.
const SnapshotName = "belay-snapshot.db"

var (
	kubernetesFolder = regexp.MustCompile(`(?i)kube|k8s|etcd`)
	notTheMachines   = regexp.MustCompile(`^/(home|root|usr)/`)
)

// IsOwnFile says whether a file that a unit names is the cluster's alone. One in /etc/ssl may serve
// other programs too, and one in a home folder may be someone's original.
func IsOwnFile(file string) bool {
	return kubernetesFolder.MatchString(path.Dir(file)) && !notTheMachines.MatchString(file)
}

// Known is a state folder that stays, and in which the children that match the pattern are Kubernetes's.
func Known(folder, pattern string) Folder { return Folder{Path: folder, known: names(pattern)} }

// Transient is Known for a folder that goes too, once it is empty.
func Transient(folder, pattern string) Folder {
	return Folder{Path: folder, known: names(pattern), Transient: true}
}

// folders are those that the parts name, in any layout.
func (p Parts) folders() []Folder {
	folders := p.Agent.folders()
	for _, file := range p.Files {
		folders = append(folders, Known(path.Dir(file), regexp.QuoteMeta(path.Base(file))))
	}
	if p.EtcdData != "" {
		known := names(`member`, `belay-member`, regexp.QuoteMeta(SnapshotName)+`(\.part)?`)
		folders = append(folders, Folder{Path: p.EtcdData, role: roleEtcd, known: known})
	}
	if p.EtcdLog != "" {
		known := names(`[0-9a-f]{16}-[0-9a-f]{16}\.wal(\.broken)?`, `[01]\.tmp`)
		folders = append(folders, Folder{Path: p.EtcdLog, role: roleEtcd, known: known})
	}
	return folders
}
