package machine

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/distro"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/mounts"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/state"
)

// listing is a folder as it is on the machine.
type listing struct {
	real     string
	children []string
}

// parseListings reads the output of ListFolders.
func parseListings(output string) map[string]listing {
	listings := map[string]listing{}
	for entry := range strings.SplitSeq(output, "\x00\x00") {
		if fields := strings.Split(entry, "\x00"); len(fields) >= 2 {
			listings[fields[0]] = listing{fields[1], fields[2:]}
		}
	}
	return listings
}

func (m *Machine) readTree(ctx context.Context) (*state.Tree, error) {
	r := m.record
	folders := state.Folders(r.Paths, r.Parts, distro.Folders(r.Paths, r.Parts), r.Network.Files, r.Network.Names)
	paths := make([]string, len(folders))
	for i, folder := range folders {
		paths[i] = folder.Path
	}
	var inodes, listed, mountinfo string
	// The inodes come first: a folder that is replaced in between then fails the deletion's check.
	err := m.conn.Ask(ctx,
		remote.ListInodes.With(paths...).Into(&inodes),
		remote.ListFolders.With(paths...).Into(&listed),
		remote.ReadFiles.With("/proc/self/mountinfo").Into(&mountinfo))
	if err != nil {
		return nil, err
	}
	table, err := mounts.Parse(mountinfo)
	if err != nil {
		return nil, err
	}
	listings, inodeOf := parseListings(listed), remote.Pairs(inodes)
	var present []state.Folder
	for _, folder := range folders {
		if found, exists := listings[folder.Path]; exists {
			folder.Real = found.real
			folder.Inode = inodeOf[folder.Path]
			folder.Children = found.children
			present = append(present, folder)
		}
	}
	return state.NewTree(present, table), nil
}

// protect adds to the keep-list the data that the claims and the mounts show now, and gives the
// mounts that the kubelet would delete through. It only reads.
func (m *Machine) protect(ctx context.Context, claims state.Claims) (unsafe []string, err error) {
	claims, err = m.resolve(ctx, claims)
	if err != nil {
		return nil, err
	}
	tree, err := m.readTree(ctx)
	if err != nil {
		return nil, err
	}
	for _, mount := range tree.UnsafeMounts() {
		unsafe = append(unsafe, mount.Point)
	}
	m.record.keepToo(tree.KeepList(claims))

	// A path beneath a mount is not looked at, and stays on the list.
	visible := slices.DeleteFunc(slices.Clone(m.record.Keep), func(p string) bool {
		return tree.Holds(tree.Table.Covering(p).Point)
	})
	present, err := m.conn.List(ctx, remote.ListExistingOrLinks.With(visible...))
	if err != nil {
		return nil, err
	}
	m.record.Keep = slices.DeleteFunc(m.record.Keep, func(p string) bool {
		return slices.Contains(visible, p) && !slices.Contains(present, p)
	})
	return slices.Compact(unsafe), nil
}

// resolve gives each claim both as the link that it may be, and as where that leads.
func (m *Machine) resolve(ctx context.Context, claims state.Claims) (state.Claims, error) {
	var asked []string
	for _, p := range slices.Concat(claims.Volumes, slices.Concat(claims.HostPaths...)) {
		asked = append(asked, p, path.Dir(path.Clean(p)))
	}
	if len(asked) == 0 {
		return claims, nil
	}
	asked = slices.Compact(slices.Sorted(slices.Values(asked)))
	answers, err := m.realPaths(ctx, asked)
	if err != nil {
		return claims, err
	}
	if len(answers) != len(asked) {
		return claims, fmt.Errorf("realpath gave %d answers for %d paths", len(answers), len(asked))
	}
	realOf := func(p string) string { return answers[slices.Index(asked, p)] }
	bothWays := func(paths []string) (resolved []string) {
		for _, p := range paths {
			resolved = append(resolved, realOf(p), path.Join(realOf(path.Dir(path.Clean(p))), path.Base(p)))
		}
		return resolved
	}
	resolved := state.Claims{Volumes: bothWays(claims.Volumes)}
	for _, paths := range claims.HostPaths {
		resolved.HostPaths = append(resolved.HostPaths, bothWays(paths))
	}
	return resolved, nil
}

// realPaths gives a path that hangs as it is, since that leads into another file system.
func (m *Machine) realPaths(ctx context.Context, paths []string) ([]string, error) {
	results, err := m.conn.Run(ctx, remote.Timeout, remote.ResolvePaths.With(paths...))
	switch {
	case err != nil:
		return nil, err
	case results[0].Err() == nil:
		return remote.Entries(results[0].Stdout), nil
	case len(paths) == 1:
		return paths, nil
	}
	var answers []string
	for single := range slices.Chunk(paths, 1) {
		answer, err := m.realPaths(ctx, single)
		if err != nil {
			return nil, err
		}
		answers = append(answers, answer...)
	}
	return answers, nil
}

// sortOut gives what goes from the state folders, and what stays because it is not Kubernetes's.
func (m *Machine) sortOut(
	ctx context.Context, tree *state.Tree,
) (deletions []state.Deletion, unknown []string, err error) {
	var listed, fileless string
	err = m.conn.Ask(ctx,
		remote.ListFolders.With(tree.ParentsOf(m.record.Keep)...).Into(&listed),
		remote.ListFileless.With(tree.DriverFolders()...).Into(&fileless))
	if err != nil {
		return nil, nil, err
	}
	children := map[string][]string{}
	for parent, found := range parseListings(listed) {
		// A link on the way would lead the deletion out of the folder.
		if found.real == parent {
			children[parent] = found.children
		}
	}
	empty := remote.Entries(fileless)
	return tree.Deletions(m.record.Keep, children, empty), tree.Unknown(empty), nil
}
