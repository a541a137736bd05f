//go:build lab

package lab_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/shell"
)

// contents is what the last test has left in the lab. A test builds what it needs from there, and leaves
// the rest to the next, so that nothing is installed only to be torn down.
type contents int

const (
	// usualCluster is kubeadm's, on cp1. Its workers may have left.
	usualCluster contents = iota
	cleanMachines
	whoKnowsWhat
)

var labHas = usualCluster

var machines = []string{"cp1", "node1", "node2"}

// emptyCluster removes every workload, without waiting for kubelets that may be gone.
const emptyCluster = `kubectl delete deployments,statefulsets,daemonsets,replicasets,jobs,poddisruptionbudgets --all
kubectl delete pods --all-namespaces --field-selector metadata.namespace!=kube-system --force --grace-period 0 2>&1
kubectl delete persistentvolumeclaims,persistentvolumes --all`

// withWorkers gives the test the usual cluster, with two empty workers.
func withWorkers(t *testing.T) {
	t.Helper()
	if labHas != usualCluster {
		withCleanMachines(t)
		install(t)
	}
	listed := strings.Fields(on(t, "cp1", `kubectl get nodes -o jsonpath='{range .items[*]}{.metadata.name}{.spec.unschedulable} {end}'`))
	var missing []string
	for _, node := range []string{"node1", "node2"} {
		if slices.Contains(listed, node+"true") {
			admin(t, "uncordon", node)
		} else if !slices.Contains(listed, node) {
			missing = append(missing, node)
		}
	}
	join(t, missing...)
	t.Cleanup(func() {
		if labHas == usualCluster && !t.Failed() {
			expect.OK(t, lab.On("cp1").Script(context.WithoutCancel(t.Context()), emptyCluster))
		}
		if t.Failed() { // it may be half torn down, and would fail every later test
			labHas = whoKnowsWhat
		}
	})
}

// takesTheClusterApart is withWorkers for a test that leaves the machines clean, unless it installs again.
func takesTheClusterApart(t *testing.T) {
	t.Helper()
	withWorkers(t)
	labHas = cleanMachines
}

// withCleanMachines gives the test machines that are fit to install on.
func withCleanMachines(t *testing.T) {
	if labHas != cleanMachines {
		removeHosts(t, "cp1", "cp2", "cp3", "node1", "node2")
	}
	labHas = cleanMachines
	t.Cleanup(func() {
		if t.Failed() {
			labHas = whoKnowsWhat
		}
	})
}

func removeHosts(t *testing.T, hosts ...string) {
	for _, host := range hosts {
		expect.OK(t, lab.Do(context.WithoutCancel(t.Context()), "remove", host))
	}
}

// install builds the usual cluster, on whatever a teardown has left.
func install(t *testing.T) {
	t.Helper()
	expect.OK(t, lab.Do(t.Context(), "create"))
	join(t, "node1", "node2")
	labHas = usualCluster
}

// join takes several workers, which join side by side, or one control plane.
func join(t *testing.T, hosts ...string) {
	t.Helper()
	results := make([]shell.Result, len(hosts))
	var group sync.WaitGroup
	for i, host := range hosts {
		group.Go(func() { results[i] = lab.Do(t.Context(), "join", host) })
	}
	group.Wait()
	for _, result := range results {
		expect.OK(t, result)
	}
}

// withAddons is withWorkers with the real kube-proxy, flannel and local-path. The cluster keeps them for its life.
func withAddons(t *testing.T) {
	t.Helper()
	withWorkers(t)
	expect.OK(t, lab.Do(t.Context(), "addons"))
}
