package containers

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/systemd"
)

// containerd is driven by ctr.
type containerd struct {
	conn   *remote.Conn
	socket string
}

func newContainerd(conn *remote.Conn, socket string) Runtime { return containerd{conn, socket} }

func (c containerd) args(args ...string) []string { return append([]string{c.socket}, args...) }

var cniFolder = regexp.MustCompile(`conf_dir = ["'](/[^"']*)["']`)

func (c containerd) CNIFolder(ctx context.Context) (string, error) {
	config, err := c.conn.Do(ctx, remote.ContainerdPrintCNIFolder.With())
	match := cniFolder.FindStringSubmatch(config)
	if match == nil {
		return "", err
	}
	return strings.TrimSuffix(match[1], "/"), err
}

func (c containerd) List(ctx context.Context) ([]string, error) {
	results, err := c.conn.Run(ctx, remote.Timeout, remote.ContainerdListContainers.With(c.socket))
	if err != nil {
		return nil, err
	}
	if err := results[0].Err(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrRuntime, err)
	}
	return strings.Fields(results[0].Stdout), nil
}

func labelled(name, value string) string { return fmt.Sprintf("labels.%q==%q", name, value) }

func (c containerd) OfPod(ctx context.Context, pod types.NamespacedName) ([]string, error) {
	inNamespace := labelled("io.kubernetes.pod.namespace", pod.Namespace)
	filter := inNamespace + "," + labelled("io.kubernetes.pod.name", pod.Name)
	ids, err := c.conn.Do(ctx, remote.ContainerdListContainers.With(c.socket, filter))
	return strings.Fields(ids), err
}

func (c containerd) HostPaths(ctx context.Context) ([][]string, error) {
	ids, err := c.List(ctx)
	if err != nil {
		return nil, err
	}
	output, err := c.conn.Do(ctx, remote.ContainerdDescribeContainers.With(c.args(ids...)...))
	if err != nil {
		return nil, err
	}
	byPod := map[string][]string{}
	decoder := json.NewDecoder(strings.NewReader(output))
	for decoder.More() {
		var container struct {
			Labels map[string]string
			Spec   struct{ Mounts []struct{ Source string } }
		}
		if err := decoder.Decode(&container); err != nil {
			return nil, err
		}
		pod := container.Labels["io.kubernetes.pod.uid"]
		for _, mount := range container.Spec.Mounts {
			if strings.HasPrefix(mount.Source, "/") {
				byPod[pod] = append(byPod[pod], mount.Source)
			}
		}
	}
	return slices.Collect(maps.Values(byPod)), nil
}

func (c containerd) Workloads(ctx context.Context, spared []string) ([]Process, error) {
	filters := []string{labelled("io.cri-containerd.kind", "sandbox")}
	for _, name := range spared {
		inSystem := labelled("io.kubernetes.pod.namespace", "kube-system")
		filters = append(filters, inSystem+","+labelled("io.kubernetes.container.name", name))
	}
	var others, tasks string
	err := c.conn.Ask(ctx,
		remote.ContainerdListContainers.With(c.args(filters...)...).Into(&others),
		remote.ContainerdListTasks.With(c.socket).Into(&tasks))
	otherIDs := strings.Fields(others)
	return parseTasks(tasks, func(id, status string) bool {
		return status == "RUNNING" && !slices.Contains(otherIDs, id)
	}), err
}

// parseTasks reads the table of `ctr tasks list`.
func parseTasks(table string, wanted func(id, status string) bool) []Process {
	var processes []Process
	_, rows, _ := strings.Cut(table, "\n")
	for row := range strings.Lines(rows) {
		cells := strings.Fields(row)
		// To kill, process 0 would mean the shell's own group.
		if len(cells) == 3 && cells[1] != "0" && wanted(cells[0], cells[2]) {
			processes = append(processes, Process{cells[0], cells[1]})
		}
	}
	return processes
}

func (c containerd) signal(name string, processes []Process) remote.Call {
	args := c.args(name)
	for _, process := range processes {
		args = append(args, process.Container, process.PID)
	}
	return remote.ContainerdSignal.With(args...)
}

func (c containerd) Terminate(ctx context.Context, processes []Process) error {
	_, err := c.conn.Do(ctx, c.signal("TERM", processes))
	return err
}

// RemoveAll kills each first process itself: ctr's --force goes by the cgroup, and waits for ever
// if the process is not in it.
func (c containerd) RemoveAll(ctx context.Context) (complaints string, err error) {
	tasks, err := c.conn.Do(ctx, remote.ContainerdListTasks.With(c.socket))
	if err != nil {
		return "", err
	}
	all := parseTasks(tasks, func(string, string) bool { return true })
	var nothing string
	err = c.conn.Ask(ctx,
		c.signal("KILL", all).Into(&nothing),
		remote.ContainerdRemoveAll.With(c.socket).Into(&complaints))
	return complaints, err
}

// Forget restarts containerd, whose CRI plugin keeps its own records of what ctr has removed.
// Other containers run on through that, unless the unit would take them with it.
func (c containerd) Forget(ctx context.Context) (note string, err error) {
	const name = "containerd.service"
	units, err := systemd.Show(ctx, c.conn, name)
	if err != nil || !units[0].IsActive() {
		return "", err
	}
	if !units[0].RestartsAlone() {
		return "containerd was not restarted, since that would stop other containers. " +
			"Restart it before the machine joins again.", nil
	}
	var nothing, sandboxes string
	err = c.conn.Ask(ctx,
		remote.RestartUnit.With(name).Into(&nothing),
		remote.ContainerdListSandboxes.With(c.socket).Into(&sandboxes))
	if strings.Count(sandboxes, "\n") > 1 {
		note = "containerd still has records of stopped sandboxes. " +
			"They hold nothing, and the next kubelet removes them."
	}
	return note, err
}
