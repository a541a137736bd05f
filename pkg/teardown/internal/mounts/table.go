// Package mounts reads a machine's mount table, and answers questions about it without touching
// a mount: a stat on one whose server is gone would hang.
package mounts

import (
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
)

// Mount is a line of /proc/self/mountinfo.
type Mount struct {
	ID, Parent int
	// Device and Root say what is mounted: a file system, and a path within it. A bind mount from
	// the root disk has its parent's device number, so only Root reveals it.
	Device, Root string
	Point        string
	// PeerGroup is 0 unless the mount is shared.
	PeerGroup    int
	Type, Source string
}

// Table lists mounts in the kernel's order.
type Table struct {
	Mounts []Mount
	byID   map[int]Mount
	// attached finds a mount by its parent and its mount point.
	attached map[attachment]Mount
	root     Mount
}

type attachment struct {
	parent int
	point  string
}

// Parse reads mountinfo. The usual library builds only for Linux, and the workstation may be anything.
func Parse(mountinfo string) (*Table, error) {
	t := &Table{byID: map[int]Mount{}, attached: map[attachment]Mount{}}
	for line := range strings.Lines(mountinfo) {
		m, ok := parseLine(strings.TrimSuffix(line, "\n"))
		if !ok {
			return nil, fmt.Errorf("the mount table has a line that cannot be read: %q", line)
		}
		t.Mounts = append(t.Mounts, m)
		t.byID[m.ID] = m
	}
	for _, m := range t.Mounts {
		if _, hasParent := t.byID[m.Parent]; hasParent && m.Parent != m.ID {
			t.attached[attachment{m.Parent, m.Point}] = m
		} else if m.Point == "/" {
			t.root = m
		}
	}
	if t.root.Point == "" {
		return nil, fmt.Errorf("the mount table of %d lines has no root", len(t.Mounts))
	}
	return t, nil
}

func parseLine(line string) (m Mount, ok bool) {
	head, tail, found := strings.Cut(line, " - ")
	fields, rest := strings.Split(head, " "), strings.Split(tail, " ")
	if !found || len(fields) < 6 || len(rest) < 3 {
		return m, false
	}
	id, idErr := strconv.Atoi(fields[0])
	parent, parentErr := strconv.Atoi(fields[1])
	m = Mount{ID: id, Parent: parent, Device: fields[2], Root: unescape(fields[3]), Point: unescape(fields[4]), Type: rest[0], Source: unescape(rest[1])}
	for _, tag := range fields[6:] {
		if group, shared := strings.CutPrefix(tag, "shared:"); shared {
			m.PeerGroup, _ = strconv.Atoi(group)
		}
	}
	return m, idErr == nil && parentErr == nil && path.IsAbs(m.Point)
}

var octalEscape = regexp.MustCompile(`\\[0-3][0-7]{2}`)

func unescape(field string) string {
	return octalEscape.ReplaceAllStringFunc(field, func(escape string) string {
		char, _ := strconv.ParseUint(escape[1:], 8, 8)
		return string([]byte{byte(char)})
	})
}

// Below gives p's path from folder, if p is folder ("") or lies inside it. Both must be clean.
func Below(folder, p string) (rest string, inside bool) {
	if p == folder {
		return "", true
	}
	return strings.CutPrefix(p, strings.TrimSuffix(folder, "/")+"/")
}

// Covering gives the mount that a path without symlinks leads into.
func (t *Table) Covering(p string) Mount {
	current, walked := t.top(t.root, "/"), "/"
	for name := range strings.SplitSeq(strings.TrimPrefix(p, "/"), "/") {
		walked = path.Join(walked, name)
		current = t.top(current, walked)
	}
	return current
}

// top climbs the mounts that are stacked at point.
func (t *Table) top(m Mount, point string) Mount {
	for above, found := t.attached[attachment{m.ID, point}]; found; above, found = t.attached[attachment{m.ID, point}] {
		m = above
	}
	return m
}

// onDevice gives a path's place within the file system of m, which holds it.
func onDevice(m Mount, p string) string {
	rest, _ := Below(m.Point, p)
	return path.Join(m.Root, rest)
}

// Twins gives the other paths that lead to a folder: through a bind mount, or the disk behind one.
func (t *Table) Twins(folder string) []string {
	home := t.Covering(folder)
	place := onDevice(home, folder)
	var twins []string
	for _, m := range t.Mounts {
		rest, holds := Below(m.Root, place)
		if twin := path.Join(m.Point, rest); holds && m.Device == home.Device && twin != folder && t.Covering(twin).ID == m.ID {
			twins = append(twins, twin)
		}
	}
	return twins
}

// SourcesIn gives the paths inside a folder whose content is mounted somewhere.
func (t *Table) SourcesIn(folder string) []string {
	home := t.Covering(folder)
	place := onDevice(home, folder)
	var sources []string
	for _, m := range t.Mounts {
		if rest, inside := Below(place, m.Root); inside && m.Device == home.Device && !strings.HasSuffix(m.Root, "//deleted") {
			sources = append(sources, path.Join(folder, rest))
		}
		// A FUSE server may name the folder that it serves.
		if _, inside := Below(folder, m.Source); inside {
			sources = append(sources, path.Clean(m.Source))
		}
	}
	return sources
}
