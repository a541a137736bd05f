// Package containers stops and removes a machine's Kubernetes containers. Each runtime's client is one file.
package containers

import (
	"context"
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/state"
)

// ErrRuntime means that the machine's containers cannot be listed.
var ErrRuntime = errors.New("containerd cannot be driven")

// Process is the first one of a container that runs.
type Process struct{ Container, PID string }

// Signal is one that a container is sent, as kill names it.
type Signal string

// The signals.
const (
	Terminate Signal = "TERM"
	Kill      Signal = "KILL"
)

// Remnants are what a runtime can keep of containers that have gone.
type Remnants struct {
	// Sandboxes are the IDs of records, and Shims those of processes.
	Sandboxes, Shims []string
}

// Runtime reaches Kubernetes's containers on one machine, and no others.
type Runtime interface {
	// CNIFolder is where the runtime reads the pod network's configuration, or "" if it does not say.
	CNIFolder(ctx context.Context) (string, error)
	// List gives every container's ID, and none on a machine that lacks the runtime.
	// Its error is ErrRuntime or ErrCrictl.
	List(ctx context.Context) ([]string, error)
	// OfPod gives the IDs of one pod's containers.
	OfPod(ctx context.Context, pod types.NamespacedName) ([]string, error)
	// PodOf gives a container's pod.
	PodOf(ctx context.Context, id string) (types.NamespacedName, error)
	// HostPaths gives, for each pod, the machine's paths that its containers mount.
	HostPaths(ctx context.Context) ([][]string, error)
	// Prepare comes between the end of the kubelet and Stop.
	Prepare(ctx context.Context) error
	// Workloads gives what runs, but for sandboxes and the containers of these names in kube-system.
	Workloads(ctx context.Context, spared []string) ([]Process, error)
	// Signal does not wait.
	Signal(ctx context.Context, signal Signal, processes []Process) error
	// Await returns once the processes have ended, or after about a second. It costs far less than Workloads.
	Await(ctx context.Context, processes []Process) error
	// RemoveAll kills and removes every container that it can, and gives the runtime's complaints.
	RemoveAll(ctx context.Context) (complaints string, err error)
	// Remnants is for when no container is left.
	Remnants(ctx context.Context) (Remnants, error)
	// Forget clears the Remnants and the runtime's memory of the containers, or gives a note that says why not.
	Forget(ctx context.Context) (note string, err error)
}

// At gives the client for the runtime that listens at the socket. The agent is zero on a machine that has none.
func At(conn *remote.Conn, socket string, agent state.Agent) Runtime {
	switch {
	case agent.Containerd.Exists():
		return newBundled(conn, socket, agent)
	case IsContainerd(socket):
		return containerd{conn: conn, socket: socket, ctr: "ctr"}
	}
	return crictl{conn, socket}
}

// IsContainerd takes a socket's path, or a Node's runtime version, such as containerd://1.7.0.
func IsContainerd(socketOrVersion string) bool {
	return strings.Contains(socketOrVersion, "containerd")
}
