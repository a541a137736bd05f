//go:build bench

// Package audit_test measures kubectl kubeconfig-audit against a real kube-apiserver, and fails where it misses a target.
package audit_test

import (
	"encoding/base64"
	"fmt"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kubectl-belay/belay/test/internal/apiserver"
	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/home"
	"github.com/kubectl-belay/belay/test/internal/programs"
	"github.com/kubectl-belay/belay/test/internal/shell"
	"github.com/kubectl-belay/belay/test/internal/sshd"
)

const (
	timeout = 5 * time.Second
	// rsaPadding brings each entry to the size that kubeadm's RSA keys give it.
	rsaPadding = 800
)

type bench struct {
	shell.Shell
	api     *apiserver.Server
	bastion *sshd.Server
	silent  string
}

func setUp(b *testing.B) *bench {
	ctx, dir := b.Context(), b.TempDir()
	bin, err := programs.Install(ctx, "cluster")
	expect.NoError(b, err)
	expect.NoError(b, home.LinkTools(bin, dir+"/bin"))
	expect.NoError(b, programs.BuildPlugins(ctx, dir+"/bin"))
	s, key := new(bench), sshd.NewKey()
	s.api, err = apiserver.Start(ctx, bin, dir+"/api", apiserver.Options{})
	expect.NoError(b, err)
	b.Cleanup(s.api.Stop)
	s.bastion, err = sshd.Start(ctx, bin, dir+"/sshd", key.Public)
	expect.NoError(b, err)
	b.Cleanup(s.bastion.Stop)
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	expect.NoError(b, err)
	b.Cleanup(func() { _ = listener.Close() })
	s.silent = listener.Addr().String()
	s.Shell, err = home.New(dir+"/home", dir+"/bin", "", key, s.bastion)
	expect.NoError(b, err)
	return s
}

// writeContexts gives each context a cluster and a user of its own. The odd ones' servers are silent.
func (s *bench) writeContexts(b *testing.B, count int) {
	embed := func(pem []byte) string {
		return base64.StdEncoding.EncodeToString(slices.Concat(pem, []byte(strings.Repeat("\n", rsaPadding))))
	}
	var clusters, contexts, users strings.Builder
	for i := range count {
		fmt.Fprintf(&clusters, "- name: c%d\n  cluster:\n    server: https://%s\n    certificate-authority-data: %s\n", i, []string{s.api.Address, s.silent}[i%2], embed(s.api.CA.CertPEM))
		fmt.Fprintf(&contexts, "- name: c%d\n  context:\n    cluster: c%[1]d\n    user: c%[1]d\n", i)
		fmt.Fprintf(&users, "- name: c%d\n  user:\n    client-certificate-data: %s\n    client-key-data: %s\n", i, embed(s.api.Admin.CertPEM), embed(s.api.Admin.KeyPEM))
	}
	file := "current-context: c0\nclusters:\n" + clusters.String() + "contexts:\n" + contexts.String() + "users:\n" + users.String()
	expect.NoError(b, os.WriteFile(s.Dir+"/.kube/config", []byte(file), 0o600))
}

type cost struct {
	wall, cpu time.Duration
	peakMiB   float64
}

func (s *bench) audit(b *testing.B, count int, flags ...string) cost {
	s.writeContexts(b, count)
	command := s.Command(b.Context(), append([]string{"kubectl", "kubeconfig-audit", "--timeout", timeout.String()}, flags...)...)
	started := time.Now()
	output, _ := command.CombinedOutput()
	spent := cost{wall: time.Since(started), cpu: command.ProcessState.UserTime() + command.ProcessState.SystemTime()}
	spent.peakMiB = float64(command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024
	if runtime.GOOS == "darwin" {
		spent.peakMiB /= 1024
	}
	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	expect.Equal(b, lines[len(lines)-1], fmt.Sprintf("%d contexts: %d ok, %[2]d with an error", count, count/2))
	return spent
}

func BenchmarkAudit(b *testing.B) {
	s := setUp(b)
	var small, tunnelled, large cost
	var loop time.Duration
	for b.Loop() {
		small, tunnelled = s.audit(b, 200), s.audit(b, 200, "--via", "bastion")
		started := time.Now()
		for i := range 20 {
			expect.Exit(b, s.Run(b.Context(), "kubectl", "--context", fmt.Sprint("c", i), "--request-timeout", timeout.String(), "version"), i%2)
		}
		loop = time.Since(started)
		large = s.audit(b, 2000)
	}
	logins, err := s.bastion.Logins(b.Context(), s.api.Address)
	expect.NoError(b, err)
	cpuRatio := large.cpu.Seconds() / small.cpu.Seconds()
	for unit, value := range map[string]float64{
		"s/200": small.wall.Seconds(), "s/200-via-bastion": tunnelled.wall.Seconds(), "ssh-logins": float64(logins) / float64(b.N),
		"s/kubectl-loop-of-20": loop.Seconds(), "x-faster-per-context": loop.Seconds() * 10 / small.wall.Seconds(),
		"s/2000": large.wall.Seconds(), "MiB/2000": large.peakMiB, "cpu-s/200": small.cpu.Seconds(), "cpu-s/2000": large.cpu.Seconds(), "x-cpu-of-200": cpuRatio,
	} {
		b.ReportMetric(value, unit)
	}
	if limit := timeout + time.Second; max(small.wall, tunnelled.wall) > limit || logins != b.N || large.peakMiB >= 200 || cpuRatio > 12 {
		b.Errorf("a target is missed: 200 in %s and %s (%s), %d logins (1), %.0f MiB (200), %.1f times the CPU (12)", small.wall, tunnelled.wall, limit, logins, large.peakMiB, cpuRatio)
	}
}
