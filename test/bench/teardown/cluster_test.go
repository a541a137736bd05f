//go:build bench

package teardown_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/lab"
	"github.com/kubectl-belay/belay/test/internal/workload"
)

// wholeCluster has a control plane and three workers with 20 pods each. The peer runs on the hosts themselves.
func wholeCluster(b *testing.B, l *lab.Lab) {
	ctx, workers := b.Context(), []string{"node1", "node2", "node3"}
	var pods strings.Builder
	for i := range 60 {
		pods.WriteString(workload.Pod(fmt.Sprint("pod-", i), workers[i%3], "containers: ["+workload.Idle()+"]"))
	}
	var id string
	onUsedCluster := func(work func()) float64 {
		for _, worker := range workers {
			if l.Kubectl(ctx, "get", "node", worker).Code != 0 {
				expect.OK(b, l.Do(ctx, "join", worker))
			}
		}
		expect.Eventually(b, func() error { return l.Apply(ctx, pods.String()).Err() })
		expect.Eventually(b, func() error {
			return l.Kubectl(ctx, "wait", "--timeout", "0", "--for", "condition=Ready", "pods", "--all").Err()
		})
		id = expect.OK(b, l.Kubectl(ctx, "get", "namespace", "kube-system", "-o", "jsonpath={.metadata.uid}"))[:8]
		took := seconds(work)
		expect.OK(b, l.Do(ctx, "create"))
		return took
	}
	var ours, peer []float64
	var peakMiB float64
	for range rounds {
		ours = append(ours, onUsedCluster(func() {
			_, peak := measured(b, l, "cluster", "--confirm", id)
			peakMiB = max(peakMiB, peak)
		}))
		peer = append(peer, onUsedCluster(func() {
			for _, worker := range workers {
				expect.OK(b, l.Kubectl(ctx, "drain", worker, "--force", "--ignore-daemonsets"))
				expect.OK(b, l.On(worker).Run(ctx, "kubeadm", "reset", "--force"))
				expect.OK(b, l.Kubectl(ctx, "delete", "node", worker))
			}
			// Once it is reset, there is no API to delete its Node from.
			expect.OK(b, l.Kubectl(ctx, "drain", "cp1", "--force", "--ignore-daemonsets"))
			expect.OK(b, l.On("cp1").Run(ctx, "kubeadm", "reset", "--force"))
		}))
	}
	b.Logf("ours %.1f s, peer %.1f s", ours, peer)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(ours), "s-ours")
	b.ReportMetric(median(peer), "s-peer")
	b.ReportMetric(median(ours)/median(peer), "ratio")
	b.ReportMetric(peakMiB, "MiB-peak")
}
