//go:build bench

package teardown_test

import (
	"fmt"
	"os"
	"runtime"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-belay/belay/test/internal/apiserver"
	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/pki"
	"github.com/kubectl-belay/belay/test/internal/programs"
	"github.com/kubectl-belay/belay/test/internal/shell"
)

const (
	nodes       = 500
	podsPerNode = 30
)

// fill gives every pod a controller and requests, so that the preflight must weigh them all.
func fill(b *testing.B, server *apiserver.Server) {
	room := func(cpu, memory string) corev1.ResourceList {
		return corev1.ResourceList{"cpu": resource.MustParse(cpu), "memory": resource.MustParse(memory)}
	}
	var group errgroup.Group
	group.SetLimit(32)
	for n := range nodes {
		group.Go(func() error {
			node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("node", n)}, Status: corev1.NodeStatus{
				Allocatable: room("16", "64Gi"), Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			}}
			node.Status.Allocatable["pods"] = resource.MustParse("110")
			_, err := server.Client.CoreV1().Nodes().Create(b.Context(), node, metav1.CreateOptions{})
			for p := 0; p < podsPerNode && err == nil; p++ {
				_, err = server.Client.CoreV1().Pods("default").Create(b.Context(), &corev1.Pod{
					ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("pod-%d-%d", n, p), OwnerReferences: []metav1.OwnerReference{
						{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web", UID: "web", Controller: new(true)},
					}},
					Spec: corev1.PodSpec{NodeName: node.Name, Containers: []corev1.Container{
						{Name: "main", Image: "web", Resources: corev1.ResourceRequirements{Requests: room("250m", "1Gi")}},
					}},
				}, metav1.CreateOptions{})
			}
			return err
		})
	}
	expect.NoError(b, group.Wait())
}

func BenchmarkDryRunAmong15000Pods(b *testing.B) {
	ctx, dir := b.Context(), b.TempDir()
	bin, err := programs.Install(ctx, "cluster")
	expect.NoError(b, err)
	expect.NoError(b, programs.BuildPlugins(ctx, dir))
	server, err := apiserver.Start(ctx, bin, dir+"/api", apiserver.Options{})
	expect.NoError(b, err)
	defer server.Stop()
	fill(b, server)
	expect.NoError(b, os.WriteFile(dir+"/config", []byte(pki.Kubeconfig(server.URL(), server.CA, server.Admin)), 0o600))
	user := shell.Shell{Env: []string{"HOME=" + dir, "KUBECONFIG=" + dir + "/config", "PATH=" + dir + ":" + bin}}

	// A child's peak counts what its parent held when it forked, so this can only overstate.
	measure := func(args ...string) (took, peakMiB float64) {
		command := user.Command(ctx, args...)
		took = seconds(func() { expect.NoError(b, command.Run()) })
		peakMiB = float64(command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024
		if runtime.GOOS == "darwin" { // it counts bytes, and Linux KiB
			peakMiB /= 1024
		}
		return took, peakMiB
	}
	var ours, peer []float64
	var peak float64
	for range rounds {
		took, used := measure("kubectl", "teardown", "node", "node0", "--dry-run", "--skip-host")
		ours, peak = append(ours, took), max(peak, used)
		took, _ = measure("kubectl", "get", "pods", "-A", "-o", "json")
		peer = append(peer, took)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(ours), "s-ours")
	b.ReportMetric(median(peer), "s-peer")
	b.ReportMetric(median(ours)/median(peer), "ratio")
	b.ReportMetric(peak, "MiB-peak")
}
