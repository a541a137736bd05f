//go:build bench

package teardown_test

import (
	"testing"
	"time"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/lab"
	"github.com/kubectl-belay/belay/test/internal/programs"
	"github.com/kubectl-belay/belay/test/internal/shell"
	"github.com/kubectl-belay/belay/test/internal/traffic"
)

// BenchmarkOutage drains two of three workers, under apps that take 15 s to become Ready. It has no app with
// a budget, on which kubectl drain would never end.
func BenchmarkOutage(b *testing.B) {
	ctx := b.Context()
	if err := lab.Check(ctx); err != nil {
		b.Skip("the lab cannot run here: ", err)
	}
	l, err := lab.Up(ctx, "node1", "node2", "node3")
	expect.NoError(b, err)
	defer func() { expect.NoError(b, l.Down(ctx)) }()
	expect.NoError(b, programs.BuildPlugins(ctx, l.Home+"/bin"))
	expect.OK(b, l.Do(ctx, "addons"))

	ours := []string{"kubectl", "teardown", "drain", "node1", "node2", "--via", "bastion", "--yes"}
	for _, way := range []struct {
		name    string
		place   shell.Shell
		command []string
	}{
		{"KubectlDrain", l.On("cp1"), []string{"kubectl", "drain", "node1", "node2", "--ignore-daemonsets"}},
		{"TeardownDrain", l.Workstation, ours},
		{"TeardownDrainSurge", l.Workstation, append(ours, "--surge")},
	} {
		b.Run(way.name, func(b *testing.B) {
			measureOutage(b, l, func() { expect.OK(b, way.place.Run(ctx, way.command...)) })
		})
	}
}

func measureOutage(b *testing.B, l *lab.Lab, drain func()) {
	ctx := b.Context()
	admin := func(script string) { expect.OK(b, l.On("cp1").Script(ctx, script)) }
	apps := []traffic.App{{Name: "one", Replicas: 1}, {Name: "two", Replicas: 2}}
	admin("kubectl uncordon node1 node2; kubectl cordon node3")
	expect.OK(b, l.Apply(ctx, traffic.Manifests(15*time.Second, apps...)))
	client, err := traffic.Start(ctx, l, apps...)
	expect.NoError(b, err)
	admin("kubectl uncordon node3")

	took := seconds(drain)
	admin("kubectl rollout status --timeout 3m deployment/one deployment/two")
	counts, err := client.Stop(ctx)
	expect.NoError(b, err)
	admin("kubectl delete deployments,services one two; kubectl wait --timeout 3m --for delete pods --all")

	b.Logf("%+v", counts)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(took, "s-drain")
	for _, app := range apps {
		b.ReportMetric(counts[app.Name].Outage.Seconds(), "s-outage-"+app.Name)
	}
}
