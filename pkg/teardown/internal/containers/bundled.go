package containers

import (
	"context"
	"fmt"
	"slices"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/state"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/systemd"
)

// TemporaryUnit runs an agent's containerd while its containers are being removed.
const TemporaryUnit = "belay-containerd.service"

// bundled is the containerd that an agent runs beside its kubelet. It goes when the agent stops, and the containers
// stay. So Prepare starts it again alone, and Forget stops it. At any other time its folders say what it has.
type bundled struct {
	containerd
	agent state.Agent
}

func newBundled(conn *remote.Conn, socket string, agent state.Agent) bundled {
	return bundled{containerd{conn: conn, socket: socket, ctr: agent.Containerd.Ctr}, agent}
}

func (b bundled) CNIFolder(ctx context.Context) (string, error) {
	config, err := b.conn.Do(ctx, remote.ReadFiles.With(b.agent.Containerd.Config))
	return cniFolderIn(config), err
}

func (b bundled) isPrepared(ctx context.Context) (bool, error) {
	units, err := systemd.Show(ctx, b.conn, TemporaryUnit)
	return err == nil && units[0].IsActive(), err
}

func (b bundled) List(ctx context.Context) ([]string, error) {
	isPrepared, err := b.isPrepared(ctx)
	if err != nil {
		return nil, err
	}
	if isPrepared {
		return b.containerd.List(ctx)
	}
	own := b.agent.Containerd
	ids, err := b.conn.List(ctx, remote.ListNames.With(append(own.CRIFolders(), own.Tasks())...))
	return slices.Compact(slices.Sorted(slices.Values(ids))), err
}

// HostPaths reads the specification that each task was started with.
func (b bundled) HostPaths(ctx context.Context) ([][]string, error) {
	tasks := b.agent.Containerd.Tasks()
	ids, err := b.conn.List(ctx, remote.ListNames.With(tasks))
	if err != nil {
		return nil, err
	}
	files := make([]string, len(ids))
	for i, id := range ids {
		files[i] = tasks + "/" + id + "/config.json"
	}
	output, err := b.conn.Do(ctx, remote.ReadFiles.With(files...))
	if err != nil {
		return nil, err
	}
	specs, err := decodeAll[spec](output)
	byPod := pathsByPod{}
	for _, s := range specs {
		byPod.add(s.Annotations["io.kubernetes.cri.sandbox-id"], s.sources()...)
	}
	return byPod.lists(), err
}

func (b bundled) Prepare(ctx context.Context) error {
	ids, err := b.List(ctx)
	if err != nil {
		return err
	}
	remnants, err := b.Remnants(ctx)
	if err != nil || len(ids)+len(remnants.Shims) == 0 {
		return err
	}
	own := b.agent.Containerd
	_, err = b.conn.Do(ctx, remote.ContainerdStartAlone.With(TemporaryUnit, b.agent.Unit, own.Programs,
		"--config", own.Config, "--address", b.socket, "--root", own.Root, "--state", own.State))
	if err != nil {
		return fmt.Errorf("%s's containerd does not start alone: %w", b.agent.Distribution, err)
	}
	return nil
}

// Remnants has no sandboxes: each has a folder for as long as it has a record, so List gives it.
func (b bundled) Remnants(ctx context.Context) (Remnants, error) {
	shims, err := b.shims(ctx)
	return Remnants{Shims: shims}, err
}

func (b bundled) Forget(ctx context.Context) (note string, err error) {
	isPrepared, err := b.isPrepared(ctx)
	if err != nil || !isPrepared {
		return "", err
	}
	if err := b.deleteRemnants(ctx); err != nil {
		return "", err
	}
	_, err = b.conn.Do(ctx, remote.StopUnit.With(TemporaryUnit))
	return "", err
}
