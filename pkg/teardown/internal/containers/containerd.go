package containers

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/systemd"
)

// containerd is driven by ctr.
type containerd struct {
	conn   *remote.Conn
	socket string
	// ctr is the command for it.
	ctr string
}

func (c containerd) args(args ...string) []string { return append([]string{c.socket, c.ctr}, args...) }

var cniFolder = regexp.MustCompile(`conf_dir = ["'](/[^"']*)["']`)

func (c containerd) CNIFolder(ctx context.Context) (string, error) {
	config, err := c.conn.Do(ctx, remote.ContainerdPrintCNIFolder.With())
	return cniFolderIn(config), err
}

func cniFolderIn(config string) string {
	match := cniFolder.FindStringSubmatch(config)
	if match == nil {
		return ""
	}
	return strings.TrimSuffix(match[1], "/")
}

func (c containerd) List(ctx context.Context) ([]string, error) {
	results, err := c.conn.Run(ctx, remote.Timeout, remote.ContainerdListContainers.With(c.args()...))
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
	filter := labelled(namespaceLabel, pod.Namespace) + "," + labelled(podLabel, pod.Name)
	ids, err := c.conn.Do(ctx, remote.ContainerdListContainers.With(c.args(filter)...))
	return strings.Fields(ids), err
}

// description is what `ctr containers info` prints.
type description struct {
	Labels map[string]string
	Spec   spec
}

func (c containerd) describe(ctx context.Context, ids ...string) ([]description, error) {
	output, err := c.conn.Do(ctx, remote.ContainerdDescribeContainers.With(c.args(ids...)...))
	if err != nil {
		return nil, err
	}
	return decodeAll[description](output)
}

func (c containerd) PodOf(ctx context.Context, id string) (types.NamespacedName, error) {
	found, err := c.describe(ctx, id)
	if err != nil {
		return types.NamespacedName{}, err
	}
	if len(found) == 0 {
		return types.NamespacedName{}, fmt.Errorf("container %.12s has gone", id)
	}
	return podIn(found[0].Labels), nil
}

func (c containerd) HostPaths(ctx context.Context) ([][]string, error) {
	ids, err := c.List(ctx)
	if err != nil {
		return nil, err
	}
	descriptions, err := c.describe(ctx, ids...)
	if err != nil {
		return nil, err
	}
	byPod := pathsByPod{}
	for _, container := range descriptions {
		byPod.add(container.Labels[podUIDLabel], container.Spec.sources()...)
	}
	return byPod.lists(), nil
}

func (containerd) Prepare(context.Context) error { return nil }

func isSandbox() string { return labelled("io.cri-containerd.kind", "sandbox") }

func (c containerd) Workloads(ctx context.Context, spared []string) ([]Process, error) {
	filters := []string{isSandbox()}
	for _, name := range spared {
		inSystem := labelled(namespaceLabel, "kube-system")
		filters = append(filters, inSystem+","+labelled(containerLabel, name))
	}
	var others, tasks string
	err := c.conn.Ask(ctx,
		remote.ContainerdListContainers.With(c.args(filters...)...).Into(&others),
		remote.ContainerdListTasks.With(c.args()...).Into(&tasks))
	otherIDs := strings.Fields(others)
	return parseTasks(tasks, func(id, status string) bool {
		return status == "RUNNING" && !slices.Contains(otherIDs, id)
	}), err
}

// rowsOf gives the cells of one of ctr's tables, without its heading.
func rowsOf(table string) [][]string {
	_, lines, _ := strings.Cut(table, "\n")
	var rows [][]string
	for line := range strings.Lines(lines) {
		if cells := strings.Fields(line); len(cells) > 0 {
			rows = append(rows, cells)
		}
	}
	return rows
}

// parseTasks reads the table of `ctr tasks list`.
func parseTasks(table string, wanted func(id, status string) bool) []Process {
	var processes []Process
	for _, cells := range rowsOf(table) {
		if len(cells) == 3 && wanted(cells[0], cells[2]) {
			processes = append(processes, Process{cells[0], cells[1]})
		}
	}
	return processes
}

func (c containerd) signal(signal Signal, processes []Process) remote.Call {
	args := c.args(string(signal))
	for _, process := range processes {
		// To kill, process 0 would mean the shell's own group.
		if process.PID != "0" {
			args = append(args, process.Container, process.PID)
		}
	}
	return remote.ContainerdSignal.With(args...)
}

func (c containerd) Signal(ctx context.Context, signal Signal, processes []Process) error {
	_, err := c.conn.Do(ctx, c.signal(signal, processes))
	return err
}

func (c containerd) Await(ctx context.Context, processes []Process) error {
	pids := make([]string, len(processes))
	for i, process := range processes {
		pids[i] = process.PID
	}
	_, err := c.conn.Do(ctx, remote.AwaitExits.With(pids...))
	return err
}

// RemoveAll takes the sandboxes last. On containerd 2 only the end of a sandbox's task asks its shim to exit,
// and the shim declines while it has another task.
func (c containerd) RemoveAll(ctx context.Context) (complaints string, err error) {
	var sandboxes, tasks string
	err = c.conn.Ask(ctx,
		remote.ContainerdListContainers.With(c.args(isSandbox())...).Into(&sandboxes),
		remote.ContainerdListTasks.With(c.args()...).Into(&tasks))
	if err != nil {
		return "", err
	}
	ids := strings.Fields(sandboxes)
	first := parseTasks(tasks, func(id, _ string) bool { return !slices.Contains(ids, id) })
	last := parseTasks(tasks, func(id, _ string) bool { return slices.Contains(ids, id) })
	calls := slices.Concat(c.deleteTasks(first), c.deleteTasks(last))
	calls = append(calls, remote.ContainerdDeleteContainers.With(c.args()...))
	results, err := c.conn.Run(ctx, removalTimeout, calls...)
	for _, result := range results {
		complaints += result.Stdout + result.Stderr
	}
	return complaints, err
}

// removalTimeout allows for a task of each kind that hangs, and for snapshots with many files.
const removalTimeout = 5 * time.Minute

// deleteTasks kills each first process itself: ctr's --force goes by the cgroup, and waits for ever
// if the process is not in it.
func (c containerd) deleteTasks(processes []Process) []remote.Call {
	if len(processes) == 0 {
		return nil
	}
	args := c.args()
	for _, process := range processes {
		args = append(args, process.Container)
	}
	return []remote.Call{c.signal(Kill, processes), remote.ContainerdDeleteTasks.With(args...)}
}

func (c containerd) shims(ctx context.Context) ([]string, error) {
	shims, err := c.conn.Do(ctx, remote.ContainerdListShims.With(c.socket))
	return strings.Fields(shims), err
}

func (c containerd) Remnants(ctx context.Context) (Remnants, error) {
	var sandboxes, shims string
	err := c.conn.Ask(ctx,
		remote.ContainerdListSandboxes.With(c.args()...).Into(&sandboxes),
		remote.ContainerdListShims.With(c.socket).Into(&shims))
	remnants := Remnants{Shims: strings.Fields(shims)}
	for _, cells := range rowsOf(sandboxes) {
		remnants.Sandboxes = append(remnants.Sandboxes, cells[0])
	}
	return remnants, err
}

// Forget restarts containerd, whose CRI plugin keeps its own records of what ctr has removed.
// Other containers run on through that, unless the unit would take them with it.
func (c containerd) Forget(ctx context.Context) (note string, err error) {
	if err := c.deleteRemnants(ctx); err != nil {
		return "", err
	}
	const name = "containerd.service"
	units, err := systemd.Show(ctx, c.conn, name)
	if err != nil || !units[0].IsActive() {
		return "", err
	}
	if !units[0].RestartsAlone() {
		return "containerd was not restarted, since that would stop other containers. " +
			"Restart it before the machine joins again.", nil
	}
	var nothing string
	return "", c.conn.Ask(ctx,
		remote.RestartUnit.With(name).Into(&nothing),
		remote.ContainerdAwait.With(c.args()...).Into(&nothing))
}

func (c containerd) deleteRemnants(ctx context.Context) error {
	remnants, err := c.Remnants(ctx)
	if err != nil || len(remnants.Sandboxes)+len(remnants.Shims) == 0 {
		return err
	}
	_, err = c.conn.Do(ctx, remote.ContainerdDeleteRemnants.With(c.args(remnants.Sandboxes...)...))
	return err
}
