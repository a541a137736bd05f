// Package state says which files on a node are Kubernetes's, and which are someone's data.
// It only decides: every function is pure.
package state

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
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

// RecordFolder is Belay's own, on the machine's disk.
const RecordFolder = "/var/lib/belay"

type role int

const (
	roleOther role = iota
	roleKubelet
	rolePods
	rolePlugins
	roleEtcd
	rolePodLogs
	roleRecords
	roleDistribution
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
	known nameSet
	// credentials are the children that let the kubelet register.
	credentials nameSet
	// twins are its other paths.
	twins []string
}

const (
	podUID    = `([0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{32})` // a static pod's is a hash
	container = `[0-9a-f]{64}`
)

// nameSet is the names that match any of some patterns. The zero value has none.
type nameSet struct {
	patterns []string
	// compiled is lazy, since most folders do not exist on any one machine.
	compiled func() *regexp.Regexp
}

func names(patterns ...string) nameSet {
	return nameSet{patterns, sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?s:` + strings.Join(patterns, "|") + `)$`)
	})}
}

func (n nameSet) with(other nameSet) nameSet {
	return names(slices.Concat(n.patterns, other.patterns)...)
}

func (n nameSet) has(name string) bool { return len(n.patterns) > 0 && n.compiled().MatchString(name) }

var (
	kubeletChildren = names(`config\.yaml`, `instance-config\.yaml`, `kubeadm-flags\.env`,
		`plugins_registry`, `plugin-containers`, `pod-resources`, `device-plugins`, `image_manager`,
		`(cpu_manager|memory_manager|dra_manager|allocated_pods|actuated_pods)_state`,
		`(pod_status_manager|graceful_node_shutdown)_state`,
		`dra_health_state`)
	kubeletLogins  = names(`kubelet\.conf`, `bootstrap-kubelet\.conf`)
	kubeletKeys    = names(`kubelet\.(crt|key)`, `kubelet-(client|server)-[\w-]+\.pem`)
	anything       = names(`.+`)
	kubeletsPlugin = names(`kubernetes\.io`, `kubernetes\.io~local-volume`)
)

// Folders lists the state folders of a node: every kubelet's, its layout's, and those of a pod network
// with these config files and names.
func Folders(paths Paths, parts Parts, ofLayout []Folder, cniFiles, networks []string) []Folder {
	literally := func(words []string) string {
		quoted := []string{`\x00`} // matches no name, where there are no words
		for _, word := range words {
			quoted = append(quoted, regexp.QuoteMeta(word))
		}
		return "(" + strings.Join(quoted, "|") + ")"
	}
	ca := Folder{Path: "/etc/kubernetes/pki", known: names(`ca\.crt`), Transient: true}
	if parts.ControlPlane == "" {
		ca.credentials = ca.known
	}
	folders := []Folder{
		{Path: "/etc/kubernetes", known: kubeletLogins, credentials: kubeletLogins},
		ca,
		{Path: "/etc/kubernetes/manifests"}, // static pods are the administrator's
		{Path: paths.Certificates, known: kubeletKeys, credentials: kubeletKeys, Transient: true},
		{Path: paths.KubeletRoot + "/pods", role: rolePods, known: names(podUID), Transient: true},
		{Path: paths.KubeletRoot + "/plugins", role: rolePlugins, known: anything, Transient: true},
		{Path: paths.KubeletRoot + "/checkpoints", Transient: true}, // someone asked for these
		{Path: paths.KubeletRoot, role: roleKubelet, known: kubeletChildren},
		{Path: paths.PodLogs, role: rolePodLogs, known: names(`[^_]+_[^_]+_` + podUID)},
		{Path: "/var/log/containers", known: names(`[^_]+_[^_]+_.+-` + container + `\.log`)},
		{Path: paths.CNIConfig, known: names(literally(cniFiles), `calico-kubeconfig`, `calico-tls`)},
		{Path: "/var/lib/cni/networks", known: names(literally(networks)), Transient: true},
		Transient("/var/lib/cni/results", `(cni-loopback|`+literally(networks)+`)-`+container+`-.+`),
		{Path: "/var/lib/cni/flannel", known: names(container), Transient: true},
		{Path: "/run/flannel", known: names(`subnet\.env`), Transient: true},
		{Path: RecordFolder, role: roleRecords, known: names(`restore`, `restore\.json`), Transient: true},
		{Path: "/var/lib/kube-router", known: names(`kubeconfig`), Transient: true},
		{Path: "/var/lib/calico", known: names(`nodename`, `mtu`), Transient: true},
		{Path: "/run/calico", known: names(`bird6?\.ctl`, `cgroup`, `endpoint-status`, `ipam\.lock`), Transient: true},
	}
	// kubeadm writes here whatever the kubelet's root is.
	if paths.KubeletRoot != DefaultPaths.KubeletRoot {
		folders = append(folders, Folder{Path: DefaultPaths.KubeletRoot, known: kubeletChildren})
	}
	return merged(slices.Concat(folders, ofLayout, parts.folders()))
}

// merged makes one folder of those with the same path.
func merged(folders []Folder) []Folder {
	var distinct []Folder
	for _, f := range folders {
		at := slices.IndexFunc(distinct, func(earlier Folder) bool { return earlier.Path == f.Path })
		if at >= 0 {
			distinct[at].known = distinct[at].known.with(f.known)
			distinct[at].credentials = distinct[at].credentials.with(f.credentials)
			distinct[at].role = cmp.Or(distinct[at].role, f.role)
		} else {
			distinct = append(distinct, f)
		}
	}
	return distinct
}

// bases gives every path to the folder.
func (f Folder) bases() []string { return append([]string{f.Real}, f.twins...) }

// isCalled says whether the folder has this name by every path, and so is not a shared one.
func (f Folder) isCalled(name string) bool {
	return !slices.ContainsFunc(f.bases(), func(base string) bool { return path.Base(base) != name })
}

// IsCredential says whether the child lets the kubelet register.
func (f Folder) IsCredential(child string) bool { return f.credentials.has(child) }
