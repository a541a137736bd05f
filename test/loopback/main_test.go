//go:build loopback

// Package loopback tests the built plugins with real kubectl, kube-apiserver, etcd and sshd.
package loopback

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/apiserver"
	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/home"
	"github.com/kubectl-belay/belay/test/internal/pki"
	"github.com/kubectl-belay/belay/test/internal/programs"
	"github.com/kubectl-belay/belay/test/internal/shell"
	"github.com/kubectl-belay/belay/test/internal/sshd"
)

const (
	currentContext = "kubernetes-admin@kubernetes"
	// closedPort refuses connections: it is below the range that free ports come from.
	closedPort = "127.0.0.1:1"
	// roomyTimeout is for a test that waits a deadline out, though a login or a program's start must fit in it too.
	roomyTimeout = "15s"
)

// What all tests share.
var (
	clusterBin, toolsBin, pluginsBin string
	api                              *apiserver.Server
)

func TestMain(m *testing.M) {
	if err := setUpAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func setUpAndRun(m *testing.M) error {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "belay-loopback-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	toolsBin, pluginsBin = dir+"/tools", dir+"/plugins"
	if clusterBin, err = programs.Install(ctx, "cluster"); err != nil {
		return err
	}
	if err := errors.Join(home.LinkTools(clusterBin, toolsBin), programs.BuildPlugins(ctx, pluginsBin)); err != nil {
		return err
	}
	if api, err = apiserver.Start(ctx, clusterBin, dir+"/api", apiserver.Options{}); err != nil {
		return err
	}
	defer api.Stop()
	m.Run()
	return nil
}

// user is one test's person: a home, a key, and a bastion of their own that knows the key.
type user struct {
	shell.Shell
	t       *testing.T
	key     sshd.Key
	bastion *sshd.Server
}

// newUser also makes the test parallel.
func newUser(t *testing.T) *user {
	t.Parallel()
	return newSerialUser(t)
}

func newSerialUser(t *testing.T) *user {
	u := &user{t: t, key: sshd.NewKey()}
	u.bastion = u.startSSHD(u.key.Public)
	var err error
	u.Shell, err = home.New(t.TempDir(), pluginsBin+":"+toolsBin, adminKubeconfig(), u.key, u.bastion)
	expect.NoError(t, err)
	return u
}

func adminKubeconfig() string { return pki.Kubeconfig(api.URL(), api.CA, api.Admin) }

// startSSHD starts a server that the user does not know yet.
func (u *user) startSSHD(authorizedKeys string, config ...string) *sshd.Server {
	server, err := sshd.Start(u.t.Context(), clusterBin, u.t.TempDir(), authorizedKeys, config...)
	expect.NoError(u.t, err)
	u.t.Cleanup(server.Stop)
	return server
}

// knownSSHD starts a server that the user knows and can log in to.
func (u *user) knownSSHD(config ...string) *sshd.Server {
	server := u.startSSHD(u.key.Public, config...)
	u.write(".ssh/known_hosts", u.read(".ssh/known_hosts")+server.KnownHostsLine())
	return server
}

func (u *user) with(variables ...string) *user {
	changed := *u
	changed.Shell = u.With(variables...)
	return &changed
}

var buildRacePlugins = sync.OnceValues(func() (string, error) {
	dir := pluginsBin + "-race"
	return dir, programs.BuildRacePlugins(context.Background(), dir)
})

// underRace gives the user plugins that have the race detector, even where the tests run without it.
// It is for a test in which a plugin does several things at once.
func (u *user) underRace() *user {
	dir, err := buildRacePlugins()
	expect.NoError(u.t, err)
	return u.onlyWith(dir)
}

func (u *user) kubectl(args ...string) shell.Result {
	return u.Run(u.t.Context(), append([]string{"kubectl"}, args...)...)
}

// sh runs a command line as the user would type it.
func (u *user) sh(script string, args ...string) shell.Result {
	return u.Script(u.t.Context(), script, args...)
}

func (u *user) path(name string) string { return filepath.Join(u.Dir, name) }

func (u *user) read(name string) string {
	content, err := os.ReadFile(u.path(name))
	expect.NoError(u.t, err)
	return string(content)
}

// write gives the file's path.
func (u *user) write(name, content string) string {
	expect.NoError(u.t, errors.Join(os.MkdirAll(filepath.Dir(u.path(name)), 0o700), os.WriteFile(u.path(name), []byte(content), 0o600)))
	return u.path(name)
}

// sshConfig puts lines first in ssh_config, where they win.
func (u *user) sshConfig(lines ...string) {
	u.write(".ssh/config", strings.Join(lines, "\n")+"\n"+u.read(".ssh/config"))
}

// loginsTo expects that server has forwarded to address, and counts its logins.
func (u *user) loginsTo(server *sshd.Server, address string) int {
	u.t.Helper()
	logins, err := server.Logins(u.t.Context(), address)
	expect.NoError(u.t, err)
	return logins
}

// silentAddress takes connections and never says a word.
func silentAddress(t *testing.T) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	expect.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String()
}
