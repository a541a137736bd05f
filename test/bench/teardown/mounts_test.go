//go:build bench

package teardown_test

import (
	"bufio"
	"strconv"
	"testing"
	"time"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/lab"
)

// bindMounts makes $1 of them, in the kubelet's folder.
const bindMounts = `mkdir -p /srv/data /var/lib/kubelet/plugins/kubernetes.io; cd /var/lib/kubelet/plugins/kubernetes.io
mkdir -p $(seq $1); for i in $(seq $1); do busybox mount -o bind /srv/data $i; done`

// countRoundTrips stands in for flock, with which each starts.
const countRoundTrips = `printf '#!/bin/sh\necho >>/run/trips\nexec /usr/bin/flock "$@"\n' >/usr/local/bin/flock; chmod +x /usr/local/bin/flock`

// timeUnmountStep tears node1 down, and gives the seconds between two lines of its progress.
func timeUnmountStep(b *testing.B, l *lab.Lab) float64 {
	command := l.Workstation.Command(b.Context(), "kubectl", "teardown", "node", "node1", "--via", "bastion", "--yes")
	progress, err := command.StderrPipe()
	expect.NoError(b, err)
	expect.NoError(b, command.Start())
	printed := map[string]time.Time{}
	for lines := bufio.NewScanner(progress); lines.Scan(); {
		printed[lines.Text()] = time.Now()
	}
	expect.NoError(b, command.Wait())
	started, ended := printed["node1: unmounting"], printed["node1: deleting state"]
	if started.IsZero() || ended.IsZero() {
		b.Fatalf("the steps are not among %v", printed)
	}
	return ended.Sub(started).Seconds()
}

// manyMounts has as its peer one umount, on the host itself, that is given the same paths.
func manyMounts(b *testing.B, l *lab.Lab) {
	node := func(script string, args ...string) string {
		return expect.OK(b, l.On("node1").Script(b.Context(), script, args...))
	}
	node(countRoundTrips)
	defer node("rm /usr/local/bin/flock")
	measure := func(mounts string) (step, whole float64, trips int) {
		node(bindMounts+"; : >/run/trips", mounts)
		whole = seconds(func() { step = timeUnmountStep(b, l) })
		trips, err := strconv.Atoi(node("wc -l </run/trips"))
		expect.NoError(b, err)
		expect.OK(b, l.Do(b.Context(), "join", "node1"))
		return step, whole, trips
	}
	measure("1") // so that the others start from a machine with the same history
	_, _, fewTrips := measure("200")
	var steps, wholes, peer []float64
	var manyTrips int
	for range rounds {
		step, whole, trips := measure("2000")
		steps = append(steps, step)
		wholes = append(wholes, whole)
		manyTrips = max(manyTrips, trips)
		node(bindMounts, "2000")
		peer = append(peer, seconds(func() { node("umount /var/lib/kubelet/plugins/kubernetes.io/*") }))
	}
	b.Logf("the step %.1f s, the whole teardown %.1f s, peer %.1f s", steps, wholes, peer)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(steps), "s-ours")
	b.ReportMetric(median(wholes), "s-whole")
	b.ReportMetric(median(peer), "s-peer")
	b.ReportMetric(median(steps)/median(peer), "ratio")
	b.ReportMetric(float64(fewTrips), "trips-200")
	b.ReportMetric(float64(manyTrips), "trips-2000")
	if fewTrips == 0 || manyTrips > fewTrips {
		b.Errorf("the round trips must not grow with the mounts: %d, then %d", fewTrips, manyTrips)
	}
}
