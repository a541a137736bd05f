package machine

import (
	"context"
	"maps"
	"slices"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/state"
)

// loopDevice keeps the mount of its backing file busy, with no process to show for it.
type loopDevice struct{ name, backingFile string }

func (d loopDevice) path() string { return "/dev/" + d.name }

func (m *Machine) readLoopDevices(ctx context.Context) ([]loopDevice, error) {
	listed, err := m.conn.Do(ctx, remote.ListLoopDevices.With())
	backingFiles := remote.Pairs(listed)
	var devices []loopDevice
	for _, name := range slices.Sorted(maps.Keys(backingFiles)) {
		devices = append(devices, loopDevice{name, backingFiles[name]})
	}
	return devices, err
}

// kubeletLoopDevices are those that the kubelet attaches to raw block volumes, as locks. They hold no data.
func (m *Machine) kubeletLoopDevices(ctx context.Context, tree *state.Tree) ([]loopDevice, error) {
	devices, err := m.readLoopDevices(ctx)
	return slices.DeleteFunc(devices, func(d loopDevice) bool { return !tree.IsBlockVolume(d.backingFile) }), err
}

func (m *Machine) detachLoopDevices(ctx context.Context, tree *state.Tree) error {
	devices, err := m.kubeletLoopDevices(ctx, tree)
	if err != nil || len(devices) == 0 {
		return err
	}
	var args []string
	for _, device := range devices {
		args = append(args, device.name, device.backingFile)
	}
	_, err = m.conn.Run(ctx, timeoutFor(len(devices)), remote.DetachLoopDevices.With(args...))
	return err
}
