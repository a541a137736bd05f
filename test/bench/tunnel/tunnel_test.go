//go:build bench

// Package tunnel measures `kubectl bastion` against plain ssh, on the lab.
package tunnel

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	labs "github.com/kubectl-belay/belay/test/internal/lab"
	"github.com/kubectl-belay/belay/test/internal/programs"
)

// envJob makes this program do one job and print its figures. It runs so on the workstation,
// where the ports are, and where entering the workstation is not timed.
const envJob = "BELAY_BENCH_JOB"

// figures are keyed by their unit.
type figures map[string]float64

var jobs = map[string]func(context.Context) (figures, error){
	"GetNodes": getNodes, "Download": download, "Upload": upload, "Connections": connections,
}

func TestMain(m *testing.M) {
	job := jobs[os.Getenv(envJob)]
	if job == nil {
		m.Run()
		return
	}
	measured, err := job(context.Background())
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(measured)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1) //nolint:forbidigo // this is the job's main
	}
}

const (
	source = "cp1:7001"
	sink   = "cp1:7002"
	echo   = "cp1:7003"

	servers = `serve() { systemd-run --quiet socat -b 131072 $1 "TCP-LISTEN:$2,fork,reuseaddr,backlog=512" "$3"; }
		serve -U 7001 OPEN:/dev/zero; serve -u 7002 OPEN:/dev/null; serve -t1 7003 PIPE`
)

func BenchmarkTunnel(b *testing.B) {
	ctx, built := b.Context(), b.TempDir()
	b.Setenv("CGO_ENABLED", "0") // as released
	expect.NoError(b, programs.BuildPlugins(ctx, built))
	self, err := os.Executable()
	expect.NoError(b, err)
	lab, err := labs.Up(ctx, "node1")
	expect.NoError(b, err)
	b.Cleanup(func() { expect.NoError(b, lab.Down(ctx)) })
	expect.NoError(b, os.Symlink(built+"/kubectl-bastion", lab.Home+"/bin/kubectl-bastion"))
	expect.OK(b, lab.On("cp1").Script(ctx, servers))
	expect.Eventually(b, func() error { return lab.On("cp1").Script(ctx, `[ "$(ss -Hltn | grep -c ':700[123] ')" = 3 ]`).Err() })

	for _, name := range []string{"GetNodes", "Download", "Upload", "Connections"} {
		b.Run(name, func(b *testing.B) {
			var measured figures
			output := expect.OK(b, lab.Workstation.With(envJob+"="+name, "KUBECTL_BASTION=bastion").Run(ctx, self))
			expect.NoError(b, json.Unmarshal([]byte(output), &measured))
			b.ReportMetric(0, "ns/op")
			for unit, value := range measured {
				b.ReportMetric(value, unit)
			}
		})
	}
}
