package machine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/mounts"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/state"
)

// deleteTimeout allows for emptyDirs with millions of files.
const deleteTimeout = 10 * time.Minute

// DeleteState deletes what Kubernetes made in the state folders. Unmount must have finished.
func (m *Machine) DeleteState(ctx context.Context) error {
	return m.deleteChosen(ctx, func(state.Folder, string) bool { return true })
}

// DeleteCredentials keeps a reboot from registering the Node again.
func (m *Machine) DeleteCredentials(ctx context.Context) error {
	return m.deleteChosen(ctx, state.Folder.IsCredential)
}

func (m *Machine) deleteChosen(ctx context.Context, chosen func(folder state.Folder, child string) bool) error {
	tree, err := m.readTree(ctx)
	if err != nil {
		return err
	}
	deletions, _, err := m.sortOut(ctx, tree)
	if err != nil {
		return err
	}
	var calls []remote.Call
	var transient []string
	for _, deletion := range deletions {
		folder := deletion.Folder
		doomed := slices.DeleteFunc(deletion.Paths, func(child string) bool { return !chosen(folder, child) })
		if err := checkNoMountIn(tree, folder, doomed); err != nil {
			return err
		}
		if len(doomed) > 0 {
			calls = append(calls, remote.DeleteInside.With(append([]string{folder.Real, folder.Inode}, doomed...)...))
		}
		if folder.Transient && chosen(folder, ".") {
			transient = append(transient, folder.Path)
		}
	}
	slices.Sort(transient)
	slices.Reverse(transient) // children first
	calls = append(calls, remote.RemoveEmptyFolders.With(transient...))

	results, err := m.conn.Run(ctx, deleteTimeout, calls...)
	for _, result := range results {
		if err := result.Err(); err != nil {
			return fmt.Errorf("cannot delete: %w", err)
		}
	}
	return err
}

func checkNoMountIn(tree *state.Tree, folder state.Folder, doomed []string) error {
	for _, mount := range tree.Mounts() {
		for _, child := range doomed {
			if _, inside := mounts.Below(folder.Real+"/"+child, mount.Point); inside {
				return stuckMount(mount.Point, "it is mounted where state was about to be deleted")
			}
		}
	}
	return nil
}
