//go:build bench

// Package tunnel measures `kubectl bastion` against plain ssh, with a real sshd and API server on loopback.
package tunnel

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-belay/belay/test/internal/apiserver"
	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/home"
	"github.com/kubectl-belay/belay/test/internal/pki"
	"github.com/kubectl-belay/belay/test/internal/programs"
	"github.com/kubectl-belay/belay/test/internal/shell"
	"github.com/kubectl-belay/belay/test/internal/sshd"
)

// site is what the benchmarks share.
type site struct {
	// path has kubectl, the plugin and ssh.
	path    string
	api     *apiserver.Server
	key     sshd.Key
	bastion *sshd.Server
}

// BenchmarkTunnel has Debian's sshd on the bastion, as the lab has. With the newest, ssh agrees on a key exchange
// that is far quicker. Only the script gains from that, so `get nodes` is measured with both.
func BenchmarkTunnel(b *testing.B) {
	const farAway = 20 * time.Millisecond
	newest := newSite(b)
	s := newest.withDebianSSHD(b)
	b.Run("GetNodes/40ms", func(b *testing.B) { getNodes(s.newUser(b, farAway), 13) })
	b.Run("GetNodes/0ms", func(b *testing.B) { getNodes(s.newUser(b, 0), 17) })
	b.Run("GetNodes/NewestSSHD/40ms", func(b *testing.B) { getNodes(newest.newUser(b, farAway), 7) })
	b.Run("GetNodes/NewestSSHD/0ms", func(b *testing.B) { getNodes(newest.newUser(b, 0), 9) })
	b.Run("SavedBastions", func(b *testing.B) { savedBastions(s.newUser(b, 0), 15) })
	b.Run("Download", func(b *testing.B) { download(s.newUser(b, 0)) })
	b.Run("Upload", func(b *testing.B) { upload(s.newUser(b, 0)) })
	b.Run("Connections", func(b *testing.B) { connections(s.newUser(b, 0)) })
}

func newSite(b *testing.B) *site {
	ctx, dir := b.Context(), b.TempDir()
	b.Setenv("CGO_ENABLED", "0") // as released
	bin, err := programs.Install(ctx, "cluster")
	expect.NoError(b, err)
	expect.NoError(b, home.LinkTools(bin, dir+"/tools"))
	build := []string{"go", "build", "-trimpath", "-ldflags=-s -w", "-o", dir + "/tools/", "./cmd/kubectl-bastion"}
	expect.OK(b, shell.Shell{Dir: programs.Root()}.Run(ctx, build...))

	s := &site{path: dir + "/tools", key: sshd.NewKey()}
	s.api, err = apiserver.Start(ctx, bin, dir+"/api", apiserver.Options{})
	expect.NoError(b, err)
	b.Cleanup(s.api.Stop)
	for _, name := range []string{"cp1", "node1"} {
		// A real node's metadata is about this large, so the answer takes several packets.
		padding := map[string]string{"padding": strings.Repeat("x", 3000)}
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: padding}}
		_, err := s.api.Client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
		expect.NoError(b, err)
	}
	s.bastion, err = sshd.Start(ctx, bin, dir+"/sshd", s.key.Public, "LogLevel INFO")
	expect.NoError(b, err)
	b.Cleanup(s.bastion.Stop)
	return s
}

func (s site) withDebianSSHD(b *testing.B) *site {
	bin, err := programs.Install(b.Context(), "debian-sshd")
	expect.NoError(b, err)
	s.bastion, err = sshd.StartDebian(b.Context(), bin, b.TempDir(), s.key.Public, nil, "LogLevel INFO")
	expect.NoError(b, err)
	b.Cleanup(s.bastion.Stop)
	return &s
}

// user has saved the bastion for their one cluster.
type user struct {
	shell.Shell
	*site
	b *testing.B
}

// newUser puts the bastion that far away, in each direction.
func (s *site) newUser(b *testing.B, delay time.Duration) *user {
	bastion := *s.bastion
	if delay > 0 {
		address, err := sshd.NewRelay(b.Context(), bastion.Address, delay)
		expect.NoError(b, err)
		_, bastion.Port, _ = net.SplitHostPort(address)
	}
	dir, err := os.MkdirTemp("", "bench") //nolint:usetesting // a test's own folder has too long a name for a socket
	expect.NoError(b, err)
	b.Cleanup(func() { _ = os.RemoveAll(dir) })
	u := &user{site: s, b: b}
	u.Shell, err = home.New(dir, s.path, pki.Kubeconfig(s.api.URL(), s.api.CA, s.api.Admin), s.key, &bastion)
	expect.NoError(b, err)
	u.sh("kubectl bastion set bastion")
	b.ReportMetric(0, "ns/op")
	return u
}

func (u *user) sh(script string) { expect.OK(u.b, u.Script(context.Background(), script)) }

// command starts the program itself, with no wrapper to be timed.
func (u *user) command(line ...string) *exec.Cmd {
	program := line[0]
	if !filepath.IsAbs(program) {
		program = filepath.Join(u.path, program)
	}
	command := exec.CommandContext(u.b.Context(), program, line[1:]...)
	command.Dir = u.Dir
	command.Env = slices.Clone(u.Env)
	return command
}

func (u *user) freePort() string {
	listener, err := new(net.ListenConfig).Listen(u.b.Context(), "tcp", "127.0.0.1:0")
	expect.NoError(u.b, err)
	defer listener.Close()
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

// timed gives the milliseconds that a command takes. It must list the nodes.
func (u *user) timed(line ...string) func() float64 {
	return func() float64 {
		began := time.Now()
		output, err := u.command(line...).CombinedOutput()
		took := time.Since(began)
		if err != nil || !strings.Contains(string(output), "node1") {
			u.b.Fatalf("%q: %v\n%s", line, err, output)
		}
		return took.Seconds() * 1000
	}
}

// interleave takes turns, and gives each contender's median.
func interleave(rounds int, contenders ...func() float64) []float64 {
	samples := make([][]float64, len(contenders))
	for round := range rounds {
		for turn := range contenders {
			which := (round + turn) % len(contenders)
			samples[which] = append(samples[which], contenders[which]())
		}
	}
	medians := make([]float64, len(contenders))
	for i, each := range samples {
		medians[i] = slices.Sorted(slices.Values(each))[rounds/2]
	}
	return medians
}
