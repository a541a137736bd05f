//go:build loopback

package loopback

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/shell"
	"github.com/kubectl-belay/belay/test/internal/sshd"
)

func (u *user) tunnel(via string) shell.Result {
	return u.kubectl("bastion", "--via", via, "--", "get", "namespace", "default")
}

// setUp is a user's SSH arrangement.
type setUp struct {
	arrange func(*user)
	// refusal is what the plugin says, where both must refuse.
	refusal string
}

// agreeWithSSH gives each set-up to real ssh and to the plugin.
func agreeWithSSH(t *testing.T, setUps map[string]setUp) {
	t.Parallel()
	for name, test := range setUps {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			test.arrange(u)
			ours, theirs := u.tunnel("bastion"), u.sh(`ssh -W "$1" bastion`, api.Address)
			if test.refusal == "" {
				expect.OK(t, theirs)
				expect.OK(t, ours)
			} else {
				expect.Exit(t, theirs, 255)
				expect.Error(t, ours, 125, test.refusal, "")
			}
		})
	}
}

func knownHosts(lines ...string) func(*user) {
	return func(u *user) {
		fill := strings.NewReplacer("NAME", u.bastion.KnownHostsName(), "PORT", u.bastion.Port, "KEY", u.bastion.HostKey.Public, "OTHER", sshd.NewKey().Public)
		u.write(".ssh/known_hosts", fill.Replace(strings.Join(lines, "\n")))
	}
}

func TestConnectsExactlyWhereSSHDoes(t *testing.T) {
	agreeWithSSH(t, map[string]setUp{
		"bad lines are passed over": {arrange: knownHosts("garbage", "NAME ssh-rsa AAAA", "NAME KEY comment")},
		"second key of a host":      {arrange: knownHosts("NAME OTHER", "NAME KEY")},
		"wildcard":                  {arrange: knownHosts("[127.0.0.?]:* KEY")},
		"known without its port":    {arrange: knownHosts("127.0.0.1 KEY")},
		"negated":                   {arrange: knownHosts("[*]:PORT,!NAME KEY"), refusal: "not known"},
		"revoked":                   {arrange: knownHosts("NAME KEY", "@revoked * KEY"), refusal: "revoked"},
		"hashed":                    {arrange: func(u *user) { expect.OK(u.t, u.sh("ssh-keygen -H -f .ssh/known_hosts")) }},
		"changed, with a relative file listed after": {refusal: "has changed", arrange: func(u *user) {
			u.sshConfig("StrictHostKeyChecking accept-new", "UserKnownHostsFile "+u.path(".ssh/known_hosts")+" second")
			knownHosts("NAME OTHER")(u)
		}},
		"changed, in a folder with a percent sign": {refusal: "has changed", arrange: func(u *user) {
			u.write("a%h/hosts", u.bastion.KnownHostsName()+" "+sshd.NewKey().Public+"\n")
			u.sshConfig("StrictHostKeyChecking accept-new", `UserKnownHostsFile "`+strings.ReplaceAll(u.path("a%h/hosts"), "%", "%%")+`"`)
		}},
		"HostKeyAlias": {arrange: func(u *user) {
			u.sshConfig("HostKeyAlias gate")
			knownHosts("gate KEY")(u)
		}},
		"accept-new": {arrange: func(u *user) {
			u.sshConfig("StrictHostKeyChecking accept-new", "UserKnownHostsFile /dev/null")
		}},
		"a space in the known_hosts path": {arrange: func(u *user) {
			u.sshConfig(`UserKnownHostsFile "` + u.path("absent") + `" "` + u.write("my hosts", u.bastion.KnownHostsLine()) + `"`)
		}},
		"Include, Match and tokens": {arrange: func(u *user) {
			expect.OK(u.t, u.sh("mv .ssh/id_ed25519 127.0.0.1.key"))
			u.sshConfig("Include " + u.write("more", "Match originalhost bastion exec true\n IdentityFile "+u.Dir+"/%h.key\n"))
		}},
		"ProxyJump": {arrange: func(u *user) {
			u.sshConfig("Host bastion", " ProxyJump "+u.knownSSHD().Address)
		}},
		"ProxyJump that is down": {refusal: "at 127.0.0.1:1: cannot connect", arrange: func(u *user) {
			u.sshConfig("Host bastion", " ProxyJump "+closedPort)
		}},
		"ProxyCommand": {arrange: func(u *user) {
			u.sshConfig("Host bastion", " ProxyCommand ssh -W %h:%p ssh://"+u.knownSSHD().Address)
		}},
		"ProxyCommand that fails": {refusal: "its ProxyCommand failed: no way", arrange: func(u *user) {
			u.sshConfig("Host bastion", " ProxyCommand sh -c 'echo no way >&2'")
		}},
		"forwarding off": {refusal: "does not allow forwarding", arrange: func(u *user) {
			u.sshConfig("Port " + u.knownSSHD("AllowTcpForwarding no").Port)
		}},
		"no key":           {refusal: "no key was found", arrange: func(u *user) { expect.OK(u.t, u.sh("rm .ssh/id_ed25519")) }},
		"a bad ssh_config": {refusal: "Bad configuration option", arrange: func(u *user) { u.sshConfig("Hots x") }},
		"user certificate": {arrange: func(u *user) {
			expect.OK(u.t, u.sh(`ssh-keygen -q -N '' -t ed25519 -f ca; cd .ssh; ssh-keygen -y -f id_ed25519 >id_ed25519.pub
				ssh-keygen -q -s ../ca -I test -n "$1" id_ed25519.pub`, u.bastion.User))
			u.sshConfig("Port " + u.knownSSHD("AuthorizedKeysFile none", "TrustedUserCAKeys "+u.path("ca.pub")).Port)
		}},
	})
}

func TestJumpLoopIsRefused(t *testing.T) {
	u := newUser(t)
	u.sshConfig("Host a", " ProxyJump b", "Host b", " ProxyJump a")
	expect.Error(t, u.tunnel("a"), 125, "ProxyJump settings loop", "ssh -G")
	expect.Error(t, u.tunnel(strings.Repeat("bastion,", 16)+"bastion"), 125, "more than 16 hops", "")
	for i := range 16 {
		u.sshConfig(fmt.Sprintf("Host hop%d\n ProxyJump hop%d", i, i+1))
	}
	expect.Error(t, u.tunnel("hop0"), 125, "more than 16 hops", "ssh -G")
}

// socketPath is short, as it must be: a test's own folder has the test's name in it.
func (u *user) socketPath() string {
	dir, err := os.MkdirTemp("", "socket")
	expect.NoError(u.t, err)
	u.t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir + "/socket"
}

func (u *user) startAgent() string {
	socket := u.socketPath()
	expect.Output(u.t, u.Start(u.t.Context(), "ssh-agent", "-D", "-a", socket).Output, "Agent pid")
	return socket
}

func TestAgentKeysAreUsedUnlessIdentitiesOnly(t *testing.T) {
	u := newUser(t)
	u = u.with("SSH_AUTH_SOCK=" + u.startAgent())
	expect.OK(t, u.sh("cd .ssh; ssh-add id_ed25519; ssh-keygen -y -f id_ed25519 >public; rm id_ed25519"))
	expect.OK(t, u.tunnel("bastion"))
	u.sshConfig("IdentitiesOnly yes")
	expect.Error(t, u.tunnel("bastion"), 125, "no key was found", "ssh-add")
	u.sshConfig("IdentityFile " + u.path(".ssh/public"))
	expect.OK(t, u.tunnel("bastion"))
}

func TestPassphraseIsAskedOnceOnTheTerminalAndSparesStdin(t *testing.T) {
	u := newUser(t)
	via := "bastion," + u.knownSSHD().Address
	expect.OK(t, u.sh("ssh-keygen -p -a 1 -N sesame -f .ssh/id_ed25519"))
	expect.Error(t, u.tunnel(via), 125, "needs a passphrase", "ssh-add")

	terminal := u.OnTerminal(t.Context(), "sh", "-c", `echo for-the-command | kubectl bastion run --via "$0" -- cat`, via)
	expect.Output(t, terminal.Output, "Passphrase for")
	terminal.Type("sesame\n")
	result := expect.Exit(t, terminal.Wait(), 0, "for-the-command")
	expect.Equal(t, strings.Count(result.Output, "Passphrase for"), 1)
}

func TestDefaultsApplyWhereNoSSHIsInstalled(t *testing.T) {
	u := newUser(t)
	expect.NoError(t, os.Symlink(filepath.Join(toolsBin, "kubectl"), u.path("kubectl")))
	u = u.with("PATH=" + pluginsBin + ":" + u.Dir)
	expect.OK(t, u.tunnel(u.bastion.User+"@"+u.bastion.Address))
	expect.Equal(t, u.loginsTo(u.bastion, api.Address), 1)
	expect.Error(t, u.kubectl("bastion", "run", "--via", "bastion", "--ssh-config", ".ssh/config", "--", "kubectl"),
		125, "no ssh is installed", "")
}
