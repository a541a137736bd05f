//go:build bench

package teardown_test

import (
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/lab"
)

var progressLine = regexp.MustCompile(`.* of \d+ MiB`)

// measured runs the plugin. Each program on the way becomes the next, so the peak is the highest of them all, kubectl's too.
func measured(b *testing.B, l *lab.Lab, args ...string) (took, peakMiB float64) {
	command := l.Workstation.Command(b.Context(), slices.Concat([]string{"kubectl", "teardown"}, args, []string{"--via", "bastion"})...)
	took = seconds(func() {
		output, err := command.CombinedOutput()
		if err != nil {
			b.Fatalf("%v: %s", err, output)
		}
		b.Logf("%s", progressLine.Find(output))
	})
	return took, float64(command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024
}

// largeSnapshot has no peer: it is about memory.
func largeSnapshot(b *testing.B, l *lab.Lab) {
	ctx := b.Context()
	expect.OK(b, l.On("cp1").Script(ctx, `cd /etc/kubernetes/pki/etcd; head -c 1048576 /dev/urandom >/run/ballast
		for i in $(seq 1024); do etcdctl --cacert ca.crt --cert peer.crt --key peer.key put /ballast/$i </run/ballast >/dev/null; done`))
	id := expect.OK(b, l.Kubectl(ctx, "get", "namespace", "kube-system", "-o", "jsonpath={.metadata.uid}"))[:8]
	backupTook, backupPeak := measured(b, l, "backup", "backups")
	folder := strings.TrimSpace(expect.OK(b, l.Workstation.Script(ctx, `[ "$(stat -c %s backups/*/etcd.db)" -gt $((1 << 30)) ]; ls -d backups/*`)))
	measured(b, l, "cluster", "--confirm", id)
	restoreTook, restorePeak := measured(b, l, "restore", folder, "--to", "cp1", "--yes")
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(backupTook, "s-backup")
	b.ReportMetric(backupPeak, "MiB-backup")
	b.ReportMetric(restoreTook, "s-restore")
	b.ReportMetric(restorePeak, "MiB-restore")
}
