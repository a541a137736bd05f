//go:build bench

// Package teardown_test measures kubectl teardown against its peers, in the same run.
package teardown_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/lab"
	"github.com/kubectl-belay/belay/test/internal/programs"
	"github.com/kubectl-belay/belay/test/internal/workload"
)

const rounds = 3

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func seconds(work func()) float64 {
	started := time.Now()
	work()
	return time.Since(started).Seconds()
}

func BenchmarkOnTheLab(b *testing.B) {
	if err := lab.Check(b.Context()); err != nil {
		b.Skip("the lab cannot run here: ", err)
	}
	l, err := lab.Up(b.Context(), "node1")
	expect.NoError(b, err)
	defer func() { expect.NoError(b, l.Down(b.Context())) }()
	expect.NoError(b, programs.BuildPlugins(b.Context(), l.Home+"/bin"))
	b.Run("WorkerWith60Pods", func(b *testing.B) { workerWith60Pods(b, l) })
	b.Run("Mounts", func(b *testing.B) { manyMounts(b, l) })
	b.Run("WholeCluster", func(b *testing.B) { wholeCluster(b, l) })
	b.Run("SnapshotOf1GiB", func(b *testing.B) { largeSnapshot(b, l) })
}

func tearDown(b *testing.B, l *lab.Lab) {
	expect.OK(b, l.Workstation.Run(b.Context(), "kubectl", "teardown", "node", "node1", "--via", "bastion", "--force", "--yes"))
}

// The peer runs on the hosts themselves, so it pays for no SSH and no tunnel.
func workerWith60Pods(b *testing.B, l *lab.Lab) {
	ctx := b.Context()
	var pods strings.Builder
	for i := range 60 {
		pods.WriteString(workload.Pod(fmt.Sprint("pod-", i), "node1", "containers: ["+workload.Idle()+"]"))
	}
	onUsedNode := func(work func()) float64 {
		expect.OK(b, l.Apply(ctx, pods.String()))
		expect.Eventually(b, func() error {
			return l.On("cp1").Script(ctx, `kubectl wait --timeout 0 --for condition=Ready pods --all`).Err()
		})
		took := seconds(work)
		expect.OK(b, l.Do(ctx, "join", "node1"))
		return took
	}
	var ours, peer, drain []float64
	for range rounds {
		ours = append(ours, onUsedNode(func() { tearDown(b, l) }))
		peer = append(peer, onUsedNode(func() {
			drain = append(drain, seconds(func() { expect.OK(b, l.Kubectl(ctx, "drain", "node1", "--force", "--ignore-daemonsets")) }))
			expect.OK(b, l.On("node1").Run(ctx, "kubeadm", "reset", "--force"))
			expect.OK(b, l.Kubectl(ctx, "delete", "node", "node1"))
		}))
	}
	b.Logf("ours %.1f s, peer %.1f s, of which drain %.1f s", ours, peer, drain)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(ours), "s-ours")
	b.ReportMetric(median(peer), "s-peer")
	b.ReportMetric(median(ours)/median(peer), "ratio")
}
