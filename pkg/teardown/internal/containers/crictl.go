package containers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
)

// ErrCrictl is ErrRuntime for any other runtime than containerd.
var ErrCrictl = errors.New("crictl cannot drive the container runtime")

// crictl drives any runtime through its CRI socket. That shows only pods, so Podman's and Docker's own containers,
// which may share the runtime's store, are out of its reach.
type crictl struct {
	conn   *remote.Conn
	socket string
}

func (c crictl) args(args ...string) []string { return append([]string{c.socket}, args...) }

// CNIFolder is not something that CRI tells.
func (crictl) CNIFolder(context.Context) (string, error) { return "", nil }

func (c crictl) List(ctx context.Context) ([]string, error) {
	results, err := c.conn.Run(ctx, remote.Timeout, remote.CrictlListIDs.With(c.socket))
	if err != nil {
		return nil, err
	}
	if err := results[0].Err(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrCrictl, err)
	}
	return strings.Fields(results[0].Stdout), nil
}

// criContainer is an entry of `crictl ps`. A sandbox is none.
type criContainer struct {
	ID, State string
	Labels    map[string]string
}

func (c criContainer) pod() types.NamespacedName { return podIn(c.Labels) }

func (c crictl) containers(ctx context.Context) ([]criContainer, error) {
	output, err := c.conn.Do(ctx, remote.CrictlListContainers.With(c.socket))
	if err != nil {
		return nil, err
	}
	var list struct{ Containers []criContainer }
	if err := json.Unmarshal([]byte(output), &list); err != nil {
		return nil, fmt.Errorf("%w: its list of containers is not JSON: %w", ErrCrictl, err)
	}
	return list.Containers, nil
}

func (c crictl) OfPod(ctx context.Context, pod types.NamespacedName) ([]string, error) {
	all, err := c.containers(ctx)
	var ids []string
	for _, container := range all {
		if container.pod() == pod {
			ids = append(ids, container.ID)
		}
	}
	return ids, err
}

func (c crictl) PodOf(ctx context.Context, id string) (types.NamespacedName, error) {
	all, err := c.containers(ctx)
	if err != nil {
		return types.NamespacedName{}, err
	}
	for _, container := range all {
		if container.ID == id {
			return container.pod(), nil
		}
	}
	return types.NamespacedName{}, fmt.Errorf("container %.12s has gone", id)
}

// criStatus is what `crictl inspect` prints.
type criStatus struct {
	Status struct {
		Labels map[string]string
		Mounts []struct{ HostPath string }
	}
}

func (c crictl) HostPaths(ctx context.Context) ([][]string, error) {
	// It comes first for its error, which says that the runtime cannot be driven.
	if _, err := c.List(ctx); err != nil {
		return nil, err
	}
	output, err := c.conn.Do(ctx, remote.CrictlDescribeContainers.With(c.socket))
	if err != nil {
		return nil, err
	}
	described, err := decodeAll[criStatus](output)
	byPod := pathsByPod{}
	for _, container := range described {
		for _, mount := range container.Status.Mounts {
			byPod.add(container.Status.Labels[podUIDLabel], mount.HostPath)
		}
	}
	return byPod.lists(), err
}

func (crictl) Prepare(context.Context) error { return nil }

// Workloads gives no process IDs, since the runtime sends the signals.
func (c crictl) Workloads(ctx context.Context, spared []string) ([]Process, error) {
	all, err := c.containers(ctx)
	var running []Process
	for _, container := range all {
		inSystem := container.pod().Namespace == "kube-system"
		isSpared := inSystem && slices.Contains(spared, container.Labels[containerLabel])
		if container.State == "CONTAINER_RUNNING" && !isSpared {
			running = append(running, Process{Container: container.ID})
		}
	}
	return running, err
}

// neverKill is a timeout that no grace period reaches. CRI has only a stop, which signals, waits and then kills.
const neverKill = 365 * 24 * time.Hour

func (c crictl) Signal(ctx context.Context, signal Signal, processes []Process) error {
	timeout := neverKill
	if signal == Kill {
		timeout = 0
	}
	args := c.args(strconv.Itoa(int(timeout.Seconds())))
	for _, process := range processes {
		args = append(args, process.Container)
	}
	_, err := c.conn.Do(ctx, remote.CrictlStop.With(args...))
	return err
}

// Await only pauses, since CRI has no way to wait that every runtime knows.
func (crictl) Await(context.Context, []Process) error {
	time.Sleep(500 * time.Millisecond)
	return nil
}

func (c crictl) RemoveAll(ctx context.Context) (complaints string, err error) {
	results, err := c.conn.Run(ctx, removalTimeout, remote.CrictlRemovePods.With(c.socket))
	if err != nil {
		return "", err
	}
	return results[0].Stderr, nil
}

// Remnants are none, since the runtime itself has removed each pod.
func (crictl) Remnants(context.Context) (Remnants, error) { return Remnants{}, nil }

func (crictl) Forget(context.Context) (note string, err error) { return "", nil }
