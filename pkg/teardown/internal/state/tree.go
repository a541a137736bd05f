package state

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/mounts"
)

// Tree is the state folders that exist on a machine, and its mount table.
type Tree struct {
	Folders []Folder
	Table   *mounts.Table
}

// NewTree takes the folders with Real, Inode and Children filled in.
func NewTree(folders []Folder, table *mounts.Table) *Tree {
	t := &Tree{Folders: slices.Clone(folders), Table: table}
	t.mergeLinked()
	for i := range t.Folders {
		// A pod's own view of a state folder is a volume like any other.
		t.Folders[i].twins = slices.DeleteFunc(table.Twins(t.Folders[i].Real), func(twin string) bool {
			_, inside := mounts.Below(t.withRole(rolePods).Real, twin)
			return inside && t.withRole(rolePods).Real != ""
		})
	}
	// In a shared folder, "plugins" may be another program's too.
	if !t.withRole(roleKubelet).isCalled("kubelet") || !t.withRole(rolePlugins).isCalled("plugins") {
		for i := range t.Folders {
			if t.Folders[i].role == rolePlugins {
				t.Folders[i].known = kubeletsPlugin
			}
		}
	}
	return t
}

// mergeLinked judges as one the folders that a link makes the same, as with kubespray's pki and ssl.
// Such a folder stays even when it is empty, or the link would lead nowhere.
func (t *Tree) mergeLinked() {
	for i, later := range t.Folders {
		isSame := func(f Folder) bool { return f.Real == later.Real && f.role == later.role }
		at := slices.IndexFunc(t.Folders[:i], isSame)
		if at < 0 {
			continue
		}
		first := &t.Folders[at]
		first.known = first.known.with(later.known)
		first.credentials = first.credentials.with(later.credentials)
		first.Transient = false
		t.Folders[i] = Folder{Path: later.Path, Real: later.Real, role: later.role}
	}
}

// withRole gives the zero Folder where the machine lacks it.
func (t *Tree) withRole(wanted role) Folder {
	for _, f := range t.Folders {
		if f.role == wanted {
			return f
		}
	}
	return Folder{}
}

// place is a path inside one of a folder's known children.
type place struct {
	folder Folder
	// steps lead from the folder to the path.
	steps []string
}

func (p place) path() string { return path.Join(p.folder.Real, path.Join(p.steps...)) }

// stepsTo gives the way from the folder to a path strictly inside it, by any of its paths.
func (f Folder) stepsTo(p string) []string {
	for _, base := range f.bases() {
		if rest, inside := mounts.Below(base, p); inside && rest != "" && base != "" {
			return strings.Split(rest, "/")
		}
	}
	return nil
}

func (t *Tree) locate(p string) (place, bool) {
	for _, f := range t.Folders {
		if steps := f.stepsTo(p); steps != nil && f.known.has(steps[0]) {
			return place{f, steps}, true
		}
	}
	return place{}, false
}

func (t *Tree) isFolder(p string) bool {
	return slices.ContainsFunc(t.Folders, func(f Folder) bool { return slices.Contains(f.bases(), p) })
}

// runtimeMount is a container's root, or a sandbox's shared memory or network namespace, in containerd's folder.
var runtimeMount = regexp.MustCompile(`/io\.containerd\.(runtime\.v2\.task/k8s\.io/[^/]+/rootfs|` +
	`grpc\.v1\.cri/(sandboxes/[^/]+/shm|netns/cni-[^/]+))(/|$)`)

// Holds says whether a mount at this point must go. A disk that is mounted as a state folder stays.
func (t *Tree) Holds(point string) bool {
	if t.isFolder(point) {
		return false
	}
	_, known := t.locate(point)
	root := t.withRole(roleKubelet)
	return known || runtimeMount.MatchString(point) || root.isCalled("kubelet") && root.stepsTo(point) != nil
}

// Mounts gives those that must go.
func (t *Tree) Mounts() []mounts.Mount { return t.Table.Select(t.Holds) }

// blockVolume is where the kubelet binds a raw block volume for one pod, in its plugins folder.
var blockVolume = regexp.MustCompile(`^kubernetes\.io([/~][^/]+)/volumeDevices/.+/` + podUID + `( \(deleted\))?$`)

// IsBlockVolume takes a loop device's backing file.
func (t *Tree) IsBlockVolume(file string) bool {
	return blockVolume.MatchString(path.Join(t.withRole(rolePlugins).stepsTo(file)...))
}

// ownVolumes are the kinds that the kubelet fills itself, and deletes recursively.
var ownVolumes = []string{"kubernetes.io~empty-dir", "kubernetes.io~secret", "kubernetes.io~configmap", "kubernetes.io~projected", "kubernetes.io~downward-api"}

// UnsafeMounts gives the mounts that the kubelet would delete through when their pod goes.
func (t *Tree) UnsafeMounts() []mounts.Mount {
	pods, logs := t.withRole(rolePods), t.withRole(rolePodLogs)
	pods.twins, logs.twins = nil, nil // the kubelet walks only the one path
	return slices.DeleteFunc(slices.Clone(t.Table.Mounts), func(m mounts.Mount) bool {
		return logs.stepsTo(m.Point) == nil && !isUnsafeInPod(pods.stepsTo(m.Point), m)
	})
}

// kubeVirtDisk is a file that KubeVirt binds into an emptyDir, and unmounts itself. Nothing can delete through a file.
var kubeVirtDisk = regexp.MustCompile(`^kubernetes\.io~empty-dir/` +
	`(container-disks/(disk_\d+\.img|kernel-boot/[^/]+)|hotplug-disks/[^/]+\.img)$`)

// isUnsafeInPod takes the steps UID/volumes/KIND/NAME/... The kubelet looks for mounts in the rest
// of a pod's folder by device number alone, which misses a bind from the same disk.
func isUnsafeInPod(steps []string, m mounts.Mount) bool {
	switch {
	case len(steps) == 0:
		return false
	case len(steps) < 4:
		return true
	case steps[1] == "volume-subpaths", steps[1] == "volumeDevices":
		return false
	case steps[1] != "volumes":
		return true
	case !slices.Contains(ownVolumes, steps[2]), kubeVirtDisk.MatchString(path.Join(steps[2:]...)):
		return false
	}
	return len(steps) > 4 || m.Type != "tmpfs" && m.Type != "hugetlbfs"
}
