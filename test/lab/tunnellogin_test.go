//go:build lab

package lab_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/shell"
)

// A second sshd on the bastion, since passwords need PAM and real accounts.
const passwordServer = `
for user in by-password by-challenge by-both; do useradd -m $user; echo "$user:open sesame" | chpasswd; done
install -D -m 644 /home/ops/.ssh/authorized_keys /etc/ssh/passwords/keys
cat >/etc/ssh/passwords/config <<END
Port 2222
PidFile /run/passwords.pid
UsePAM yes
KbdInteractiveAuthentication yes
AuthorizedKeysFile /etc/ssh/passwords/keys
Match User by-password
  AuthenticationMethods password
Match User by-challenge
  AuthenticationMethods keyboard-interactive
Match User by-both
  AuthenticationMethods publickey,keyboard-interactive
END
systemd-run --quiet --collect --unit passwords --property Type=notify /usr/sbin/sshd -D -f /etc/ssh/passwords/config`

func TestPasswordsAndChallengesAreAskedOnTheTerminal(t *testing.T) {
	t.Cleanup(func() {
		expect.OK(t, lab.On("bastion").Script(context.WithoutCancel(t.Context()),
			"systemctl stop passwords; rm -r /etc/ssh/passwords; for user in by-password by-challenge by-both; do userdel -rf $user; done"))
	})
	on(t, "bastion", passwordServer)
	answering := func(terminal *shell.Terminal, answers ...string) *shell.Terminal {
		for i, answer := range answers {
			expect.Output(t, terminal.Output, fmt.Sprintf(`(?is)(.*password( for \S+)?: ){%d}`, i+1))
			terminal.Type(answer + "\n")
		}
		return terminal
	}
	for _, user := range []string{"by-password", "by-challenge", "by-both"} {
		t.Run(user, func(t *testing.T) {
			t.Parallel() // PAM makes a failed login wait for seconds
			dest := "ssh://" + user + "@bastion:2222"
			theirs := workstation().OnTerminal(t.Context(), "sh", "-c", `ssh -W node1:22 "$0" </dev/null`, dest)
			expect.Exit(t, answering(theirs, "open sesame").Wait(), 0, "SSH-2.0")
			ours := workstation().OnTerminal(t.Context(), "sh", "-c", `echo for-the-command | kubectl bastion run --via "$0" -- cat`, dest)
			expect.Exit(t, answering(ours, "open sesame").Wait(), 0, "for-the-command", user+"@10.200.0.1")

			expect.Exit(t, workstation().Run(t.Context(), "ssh", "-W", "node1:22", dest), 255)
			expect.Error(t, kubectl(t, "bastion", "--via", dest, "--", "get", "nodes"), 125, "there is nobody to ask", "ssh-add")
		})
	}
	afterALoss := func(user string, answers ...string) shell.Result {
		terminal := answering(workstation().OnTerminal(t.Context(), "kubectl", "bastion", "run", "--via", user+"@bastion:2222",
			"--", "sh", "-c", "echo running; read -r _; kubectl get namespace default -o name"), answers...)
		expect.Output(t, terminal.Output, "running")
		on(t, "bastion", `pkill -KILL -u "$1" -x sshd`, user)
		expect.Output(t, terminal.Output, "is down")
		terminal.Type("\n")
		result := terminal.Wait()
		_, afterwards, _ := strings.Cut(result.Output, "running")
		expect.Lacks(t, afterwards, "Password")
		return result
	}
	t.Run("a mistyped password is asked again, and the right one serves a redial", func(t *testing.T) {
		expect.Exit(t, afterALoss("by-password", "wrong", "open sesame"), 0, "is back", "namespace/default")
	})
	t.Run("a challenge is never asked over the command", func(t *testing.T) {
		expect.Exit(t, afterALoss("by-challenge", "open sesame"), 1, "there is nobody to ask")
	})
}

// verify only reads, but it opens the same root shell as a teardown does.
func TestTeardownWorksOnAMachineThatIsHandedToSSH(t *testing.T) {
	withWorkers(t)
	// x/crypto lacks this key exchange, so ssh logs in to the bastion, and then through it to the machine.
	config := t.TempDir() + "/config"
	expect.OK(t, workstation().Script(t.Context(), `{ echo KexAlgorithms sntrup761x25519-sha512@openssh.com; cat .ssh/config; } >"$1"`, config))
	expect.OK(t, kubectl(t, "bastion", "check", "--ssh-config", config), "logged in by your ssh")
	expect.Exit(t, kubectl(t, "teardown", "verify", "node1", "--ssh-config", config), 1, "kubelet.service")
}
