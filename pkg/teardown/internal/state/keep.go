package state

import (
	"path"
	"slices"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/mounts"
)

// Claims are the paths on the machine that the cluster says are in use, with symlinks resolved.
type Claims struct {
	// Volumes are PersistentVolumes' paths.
	Volumes []string
	// HostPaths are those of each pod.
	HostPaths [][]string
}

// KeepList gives the data that lies inside what would be deleted.
func (t *Tree) KeepList(claims Claims) []string {
	var keep []string
	add := func(p string, isData func(place) bool) {
		if at, found := t.locate(p); found && !t.isFolder(p) && !at.isPodsOwn() && isData(at) {
			keep = append(keep, at.path())
		}
	}
	for _, p := range claims.Volumes {
		add(p, func(place) bool { return true })
	}
	for _, f := range t.Folders {
		for _, source := range t.Table.SourcesIn(f.Real) {
			add(source, place.mayBeData)
		}
	}
	for _, paths := range claims.HostPaths {
		// A CSI agent shows itself by registering with the kubelet. Its folder holds its socket.
		isAgent := slices.ContainsFunc(paths, func(p string) bool { return path.Base(p) == "plugins_registry" })
		for _, p := range paths {
			add(p, func(at place) bool {
				isMountPoint := at.folder.role == rolePods && at.steps[1] == "volumes"
				return at.mayBeData() && !isMountPoint && (!isAgent || at.folder.role != rolePlugins)
			})
		}
	}
	slices.Sort(keep)
	return slices.Compact(keep)
}

// isPodsOwn is true of what the kubelet makes for a pod, a subPath's source among it.
func (p place) isPodsOwn() bool {
	if p.folder.role != rolePods {
		return false
	}
	return len(p.steps) == 1 || slices.Contains([]string{"etc-hosts", "containers", "plugins", "volume-subpaths"}, p.steps[1]) ||
		p.steps[1] == "volumes" && (len(p.steps) == 2 || slices.Contains(ownVolumes, p.steps[2]))
}

// mayBeData is false where agents look at Kubernetes's own state: its logs, sockets and credentials.
func (p place) mayBeData() bool {
	switch p.folder.role {
	case rolePlugins:
		return !slices.Equal(p.steps, []string{"kubernetes.io"}) && !slices.Equal(p.steps, []string{"kubernetes.io", "csi"})
	case rolePods:
		return true
	case roleKubelet:
		return len(p.steps) > 1 && !slices.Contains([]string{"plugins_registry", "device-plugins", "pod-resources"}, p.steps[0])
	case rolePodLogs, roleEtcd, roleDistribution:
		return false
	default:
		return len(p.steps) > 1
	}
}

// Deletion is what goes from one folder, as paths from that folder.
type Deletion struct {
	Folder Folder
	Paths  []string
}

// ParentsOf gives the folders on the way to kept data. They stay, and their other children go, so
// Deletions needs a listing of each. One beneath a mount is left out until that mount has gone.
func (t *Tree) ParentsOf(keep []string) []string {
	var parents []string
	for _, kept := range keep {
		at, found := t.locate(kept)
		for depth := 1; found && depth < len(at.steps); depth++ {
			parent := place{at.folder, at.steps[:depth]}.path()
			if t.Table.Covering(parent).ID == t.Table.Covering(at.folder.Real).ID && !slices.Contains(parents, parent) {
				parents = append(parents, parent)
			}
		}
	}
	return parents
}

// DriverFolders gives the plugins' own folders that have no mount beneath them. A driver may keep
// volumes in its folder, which nothing shows while they are not in use, so one goes only once it
// has been seen to hold no file.
func (t *Tree) DriverFolders() []string {
	plugins := t.withRole(rolePlugins)
	mounted := map[string]bool{}
	for _, m := range t.Table.Mounts {
		if steps := plugins.stepsTo(m.Point); steps != nil {
			mounted[steps[0]] = true
		}
	}
	var folders []string
	for _, child := range plugins.Children {
		if plugins.isDrivers(child) && plugins.known.has(child) && !mounted[child] {
			folders = append(folders, path.Join(plugins.Real, child))
		}
	}
	return folders
}

func (f Folder) isDrivers(child string) bool {
	return f.role == rolePlugins && !kubeletsPlugin.has(child)
}

// Deletions gives each folder's known children, less the kept data and the way to it. fileless are
// those of DriverFolders that hold only folders and sockets.
func (t *Tree) Deletions(keep []string, listings map[string][]string, fileless []string) []Deletion {
	var deletions []Deletion
	for _, f := range t.Folders {
		deletion := Deletion{Folder: f}
		var visit func(relative string)
		visit = func(relative string) {
			full := path.Join(f.Real, relative)
			leadsTo := func(p string) bool { _, inside := mounts.Below(full, p); return inside }
			switch {
			case slices.Contains(keep, full), slices.ContainsFunc(t.Folders, func(other Folder) bool { return leadsTo(other.Real) }):
			case slices.ContainsFunc(keep, leadsTo):
				for _, child := range listings[full] {
					visit(relative + "/" + child)
				}
			default:
				deletion.Paths = append(deletion.Paths, relative)
			}
		}
		for _, child := range f.Children {
			if f.known.has(child) && (!f.isDrivers(child) || slices.Contains(fileless, path.Join(f.Real, child))) {
				visit(child)
			}
		}
		deletions = append(deletions, deletion)
	}
	return deletions
}

// Unknown gives the children of state folders that Kubernetes did not make, or that hold a driver's files.
func (t *Tree) Unknown(fileless []string) []string {
	unknown := slices.DeleteFunc(t.DriverFolders(), func(folder string) bool { return slices.Contains(fileless, folder) })
	for _, f := range t.Folders {
		for _, child := range f.Children {
			full := path.Join(f.Real, child)
			isNested := slices.ContainsFunc(t.Folders, func(other Folder) bool { return other.Path == path.Join(f.Path, child) || other.Real == full })
			isExpected := f.role == roleRecords || f.role == roleDistribution
			if !f.known.has(child) && !isNested && !isExpected && !slices.Contains(unknown, full) {
				unknown = append(unknown, full)
			}
		}
	}
	return unknown
}
