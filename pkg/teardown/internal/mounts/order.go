package mounts

import (
	"fmt"
	"slices"
)

// Volume is a mount in the tree with all that is mounted beneath it, children before parents.
type Volume struct {
	Root     Mount
	Children []Mount
	// IsInert says that it has no children, and that unmounting it waits for no disk and no server.
	IsInert bool
}

var (
	memoryTypes = []string{"tmpfs", "ramfs", "hugetlbfs", "devtmpfs", "nsfs"}
	// diskTypes do their I/O when their last mount goes.
	diskTypes = []string{"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "overlay"}
)

// devicesOutside gives those that stay mounted when the tree has gone.
func (t *Table) devicesOutside(inTree func(point string) bool) map[string]bool {
	devices := map[string]bool{}
	for _, m := range t.Mounts {
		devices[m.Device] = devices[m.Device] || !inTree(m.Point)
	}
	return devices
}

// Select gives the mounts whose points are in the tree.
func (t *Table) Select(inTree func(point string) bool) []Mount {
	return slices.DeleteFunc(slices.Clone(t.Mounts), func(m Mount) bool { return !inTree(m.Point) })
}

// NextToUnmount gives the volumes that a path leads to now. Unmounting them may uncover others,
// which cannot be made slaves while they are hidden, so read the table again and repeat.
func (t *Table) NextToUnmount(inTree func(point string) bool) ([]Volume, error) {
	children := map[int][]Mount{}
	for _, m := range t.Mounts {
		children[m.Parent] = append(children[m.Parent], m)
	}
	visible := func(m Mount) bool { return t.Covering(m.Point).ID == m.ID }
	stays := t.devicesOutside(inTree)
	var volumes []Volume
	for _, m := range t.Select(inTree) {
		if !visible(m) || t.hasVisibleAncestor(m, inTree) {
			continue
		}
		if victim, found := t.outsideOriginal(m, inTree); found {
			return nil, fmt.Errorf("unmounting %s would also unmount %s, since the unmount propagates", m.Point, victim.Point)
		}
		volume := Volume{Root: m}
		var descend func(Mount)
		descend = func(parent Mount) {
			// A later sibling may cover an earlier one, so the latest goes first.
			for _, child := range slices.Backward(children[parent.ID]) {
				descend(child)
				volume.Children = append(volume.Children, child)
			}
		}
		descend(m)
		needsNoIO := slices.Contains(memoryTypes, m.Type) || slices.Contains(diskTypes, m.Type) && stays[m.Device]
		volume.IsInert = needsNoIO && len(volume.Children) == 0
		volumes = append(volumes, volume)
	}
	return volumes, nil
}

func (t *Table) hasVisibleAncestor(m Mount, inTree func(string) bool) bool {
	for parent, found := t.byID[m.Parent]; found && parent.ID != t.root.ID; parent, found = t.byID[parent.Parent] {
		if inTree(parent.Point) && t.Covering(parent.Point).ID == parent.ID {
			return true
		}
	}
	return false
}

// outsideOriginal finds the mount that m is a copy of. An unmount spreads through the parent's
// peers, and a parent that m covers cannot be made a slave first.
func (t *Table) outsideOriginal(m Mount, inTree func(string) bool) (Mount, bool) {
	parent := t.byID[m.Parent]
	if parent.PeerGroup == 0 || parent.Point != m.Point {
		return Mount{}, false
	}
	for _, earlier := range t.Mounts {
		if earlier.ID == m.ID {
			break
		}
		peer := t.byID[earlier.Parent]
		if peer.PeerGroup == parent.PeerGroup && !inTree(earlier.Point) && onDevice(peer, earlier.Point) == parent.Root {
			return earlier, true
		}
	}
	return Mount{}, false
}
