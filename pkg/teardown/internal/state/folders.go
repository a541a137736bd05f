// Package state says which files on a node are Kubernetes's, and which are someone's data.
// It only decides: every function is pure.
package state

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// Paths are where a node keeps its state.
type Paths struct {
	KubeletRoot  string `json:"kubeletRoot"`
	Certificates string `json:"certificates"`
	PodLogs      string `json:"podLogs"`
	CNIConfig    string `json:"cniConfig"`
	Socket       string `json:"socket"`
}

// DefaultPaths are kubeadm's.
var DefaultPaths = Paths{
	KubeletRoot:  "/var/lib/kubelet",
	Certificates: "/var/lib/kubelet/pki",
	PodLogs:      "/var/log/pods",
	CNIConfig:    "/etc/cni/net.d",
	Socket:       "/run/containerd/containerd.sock",
}

type role int

const (
	roleOther role = iota
	roleKubelet
	rolePods
	rolePlugins
	roleCredentials
	rolePodLogs
)

// Folder is a state folder. Only its known children are Kubernetes's, since it may be a link
// to a folder that holds much else.
type Folder struct {
	// Path is as configured, and Real has no symlinks. Inode is its DEVICE:INODE.
	Path, Real, Inode string
	Children          []string
	// Transient says that Kubernetes made the folder itself, so it goes once it is empty.
	Transient bool

	role  role
	known *regexp.Regexp
	// twins are its other paths.
	twins []string
}

const (
	podUID    = `([0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{32})` // a static pod's is a hash
	container = `[0-9a-f]{64}`
)

func names(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile(`^(?s:` + strings.Join(patterns, "|") + `)$`)
}

var (
	kubeletChildren = names(`config\.yaml`, `instance-config\.yaml`, `kubeadm-flags\.env`,
		`plugins_registry`, `plugin-containers`, `pod-resources`, `device-plugins`, `image_manager`,
		`(cpu_manager|memory_manager|dra_manager|allocated_pods|actuated_pods|pod_status_manager|graceful_node_shutdown)_state`,
		`dra_health_state`)
	anything       = names(`.+`)
	kubeletsPlugin = names(`kubernetes\.io`)
)

// Folders lists the state folders of a node whose pod network has these config files and names.
func Folders(paths Paths, cniFiles, networks []string) []Folder {
	literally := func(words []string) string {
		quoted := []string{`\x00`} // matches no name, where there are no words
		for _, word := range words {
			quoted = append(quoted, regexp.QuoteMeta(word))
		}
		return "(" + strings.Join(quoted, "|") + ")"
	}
	folders := []Folder{
		{Path: "/etc/kubernetes", role: roleCredentials, known: names(`kubelet\.conf`, `bootstrap-kubelet\.conf`)},
		{Path: "/etc/kubernetes/pki", role: roleCredentials, known: names(`ca\.crt`), Transient: true},
		{Path: "/etc/kubernetes/manifests", known: names(literally(nil))}, // static pods are the administrator's
		{Path: paths.Certificates, role: roleCredentials, known: names(`kubelet\.(crt|key)`, `kubelet-(client|server)-[\w-]+\.pem`), Transient: true},
		{Path: paths.KubeletRoot + "/pods", role: rolePods, known: names(podUID), Transient: true},
		{Path: paths.KubeletRoot + "/plugins", role: rolePlugins, known: anything, Transient: true},
		{Path: paths.KubeletRoot + "/checkpoints", known: names(literally(nil)), Transient: true}, // someone asked for these
		{Path: paths.KubeletRoot, role: roleKubelet, known: kubeletChildren},
		{Path: paths.PodLogs, role: rolePodLogs, known: names(`[^_]+_[^_]+_` + podUID)},
		{Path: "/var/log/containers", known: names(`[^_]+_[^_]+_.+-` + container + `\.log`)},
		{Path: paths.CNIConfig, known: names(literally(cniFiles), `calico-kubeconfig`)},
		{Path: "/var/lib/cni/networks", known: names(literally(networks)), Transient: true},
		{Path: "/var/lib/cni/results", known: names(`(cni-loopback|` + literally(networks) + `)-` + container + `-.+`), Transient: true},
		{Path: "/var/lib/cni/flannel", known: names(container), Transient: true},
		{Path: "/run/flannel", known: names(`subnet\.env`), Transient: true},
		{Path: "/var/lib/calico", known: names(`nodename`, `mtu`), Transient: true},
		{Path: "/run/calico", known: names(`bird6?\.ctl`, `cgroup`, `endpoint-status`, `ipam\.lock`), Transient: true},
	}
	// kubeadm writes here whatever the kubelet's root is.
	if paths.KubeletRoot != DefaultPaths.KubeletRoot {
		folders = append(folders, Folder{Path: DefaultPaths.KubeletRoot, known: kubeletChildren})
	}
	return folders
}

// bases gives every path to the folder.
func (f Folder) bases() []string { return append([]string{f.Real}, f.twins...) }

// isCalled says whether the folder has this name by every path, and so is not a shared one.
func (f Folder) isCalled(name string) bool {
	return !slices.ContainsFunc(f.bases(), func(base string) bool { return path.Base(base) != name })
}

// HoldsCredentials says whether the folder's state lets the kubelet register.
func (f Folder) HoldsCredentials() bool { return f.role == roleCredentials }
