//go:build loopback

package loopback

import (
	"net"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
)

func TestProxyCommandIsHungUpOnSoThatItCanCleanUp(t *testing.T) {
	u := newUser(t)
	// It outlasts its input, and only the signal ends it.
	script := u.write("proxy", `exec 3<&0
sleep 300 >/dev/null 2>&1 &
trap "echo done >cleaned; kill $!; exit" HUP
ssh -W "$1" ssh://`+u.knownSSHD().Address+` <&3 &
wait`)
	u.sshConfig("Host bastion", " ProxyCommand sh "+script+" %h:%p")
	expect.OK(t, u.tunnel("bastion"))
	expect.Equal(t, u.read("cleaned"), "done\n")
}

func TestSplitsKnownHostsCommandAsSSHDoes(t *testing.T) {
	agreeWithSSH(t, map[string]setUp{
		"a backslash that escapes nothing": {arrange: all(typed(`mv .ssh/known_hosts 'my\hosts'`), inHome(`KnownHostsCommand /bin/cat HOME/my\hosts`))},
		"escapes and joined quotes":        {arrange: all(typed(`mv .ssh/known_hosts "it's my hosts"`), inHome(`KnownHostsCommand /bin/cat 'HOME/it\'s'\ my" hosts"`))},
	})
}

func TestHostThatRefusesEveryAttemptIsNotCalledSilent(t *testing.T) {
	u := newUser(t)
	u.sshConfig("Port 1", "ConnectionAttempts 1000")
	expect.Error(t, u.kubectl("bastion", "run", "--via", "bastion", "--ssh-timeout", roomyTimeout, "--", "true"), 125, "connection refused", "ssh -v")
}

func TestAgentThatWaitsIsNamedInsteadOfTheHost(t *testing.T) {
	u := newUser(t)
	socket := u.socketPath()
	silent, err := new(net.ListenConfig).Listen(t.Context(), "unix", socket)
	expect.NoError(t, err)
	defer silent.Close()
	u = u.with("SSH_AUTH_SOCK=" + socket)
	result := u.kubectl("bastion", "run", "--via", "bastion", "--ssh-login-timeout", roomyTimeout, "--", "true")
	expect.Exit(t, result, 125, "your SSH agent gave no answer within "+roomyTimeout)
}
