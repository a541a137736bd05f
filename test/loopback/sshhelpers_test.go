//go:build loopback

package loopback

import (
	"fmt"
	"net"
	"runtime"
	"syscall"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
)

// waiter is a script that notes its process's ID, and then waits as for a browser. It reads no input.
const waiter = `echo $$ >pid.new; mv pid.new pid; exec sleep 300`

func (u *user) awaitFile(name string) {
	u.t.Helper()
	expect.Eventually(u.t, func() error { return u.sh(`test -e "$1"`, name).Err() })
}

// awaitEnd waits for the process whose ID is in the file.
func (u *user) awaitEnd(pidFile string) {
	u.t.Helper()
	expect.Eventually(u.t, func() error {
		if u.sh(`ps -o stat= -p "$(cat "$1")" | grep -qv Z`, pidFile).Code == 0 {
			return fmt.Errorf("process %s is still running", u.read(pidFile))
		}
		return nil
	})
}

func TestCtrlCDuringALoginEndsAllThatItStarted(t *testing.T) {
	t.Parallel()
	for name, arrange := range map[string]func(*user){
		"the ProxyCommand of a master": func(u *user) {
			u.persist("bastion")
			u.sshConfig("Host bastion", " ProxyCommand sh waiter")
		},
		"the child of a ProxyCommand": configured("ProxyCommand sh -c 'sh waiter; exit'"),
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			u.write("waiter", waiter)
			arrange(u)
			// The shell stays, as the user's does. The end of a terminal's session would hang up by itself.
			terminal := u.OnTerminal(t.Context(), "sh", "-c",
				`trap : INT; kubectl-bastion run --via bastion -- true; echo "status $?"; read -r _`)
			u.awaitFile("pid")
			terminal.Type("\x03")
			expect.Output(t, terminal.Output, "status 130")
			u.awaitEnd("pid")
		})
	}
}

func TestMasterKeepsItsProxyCommandAfterTheCommand(t *testing.T) {
	u := newUser(t)
	u.persist("bastion")
	u.sshConfig("Host bastion", " ProxyCommand ssh -W %h:%p ssh://"+u.knownSSHD().Address)
	expect.OK(t, u.sh("kubectl-bastion run --via bastion -- true; kubectl-bastion run --via bastion -- true"))
	expect.Equal(t, u.loginsTo(u.bastion, api.Address), 1)
}

func TestProgramsThatALoginAsksDoNotOutliveAKill(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux ties a child's life to its parent's")
	}
	t.Parallel()
	for name, setting := range map[string]string{
		"ssh -G":            `Match exec "exec sh watcher"`,
		"KnownHostsCommand": "KnownHostsCommand /bin/sh waiter",
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			u.write("waiter", waiter)
			// This one notes its parent's ID, and ends when the test's folder is removed.
			u.write("watcher", `echo $PPID >pid.new; mv pid.new pid; while [ -e pid ]; do sleep 0.1; done`)
			u.sshConfig(setting)
			process := u.Start(t.Context(), "kubectl-bastion", "run", "--via", "bastion", "--", "true")
			u.awaitFile("pid")
			expect.NoError(t, process.Signal(syscall.SIGKILL))
			u.awaitEnd("pid")
		})
	}
}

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
	expect.Error(t, u.kubectl("bastion", "run", "--via", "bastion", "--ssh-timeout", roomyTimeout, "--", "true"),
		125, "connection refused", "ssh -v")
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
