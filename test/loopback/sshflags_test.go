//go:build loopback

package loopback

import (
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/sshd"
)

func TestSSHConfigAndKnownHostsFlagsCoverEveryHop(t *testing.T) {
	forEachPlugin(t, func(t *testing.T, u *user, p plugin) {
		first, second := u.startSSHD(u.key.Public), u.startSSHD(u.key.Public)
		u.write("config", "Host one\n HostName 127.0.0.1\n Port "+first.Port+"\nHost two\n HostName 127.0.0.1\n Port "+second.Port+"\n"+u.read(".ssh/config"))
		u.write("hosts", first.KnownHostsLine()+second.KnownHostsLine())
		p.expectBastionFailure(t, p.run(u, "--via", "one,two", "--ssh-config", "config"),
			"at one: its host key is not known", "--ssh-accept-new")
		expect.OK(t, p.run(u, "--via", "one,two", "--ssh-config", "config", "--ssh-known-hosts", "hosts"))
		expect.Equal(t, []int{u.loginsTo(first, second.Address), u.loginsTo(second, api.Address)}, []int{1, 1})
		p.expectBastionFailure(t, p.run(u, "--via", "bastion", "--ssh-config", "absent"),
			"absent: No such file", "ssh -G -F")
	})
}

func TestSSHUserAndIdentityAreForTheFinalHop(t *testing.T) {
	forEachPlugin(t, func(t *testing.T, u *user, p plugin) {
		innerKey := sshd.NewKey()
		inner := u.startSSHD(innerKey.Public)
		u.write("inner.key", string(innerKey.Private))
		u.write(".ssh/known_hosts", u.bastion.KnownHostsLine()+inner.KnownHostsLine())
		via := "--via=bastion,stranger@" + inner.Address
		p.expectBastionFailure(t, p.run(u, via, "--ssh-identity", "inner.key"),
			"the login as stranger was rejected", "--ssh-user")
		p.expectBastionFailure(t, p.run(u, via, "--ssh-user", inner.User),
			"keys tried: "+u.path(".ssh/id_ed25519"), "--ssh-identity")
		expect.OK(t, p.run(u, via, "--ssh-user", inner.User, "--ssh-identity", "inner.key"))
		p.expectBastionFailure(t, p.run(u, "--via=bastion", "--ssh-identity", "inner.key"),
			"keys tried: "+u.path("inner.key")+")", "ssh-add")
	})
}

func TestSilentBastionMeetsTheDeadline(t *testing.T) {
	forEachPlugin(t, func(t *testing.T, u *user, p plugin) {
		silent := silentAddress(t)
		p.expectBastionFailure(t, p.run(u, "--via", silent, "--ssh-timeout", "200ms"),
			"no SSH answer from "+silent+" within 200ms", "--ssh-timeout")
		expect.Error(t, p.run(u, "--via", silent, "--ssh-timeout", "0"), p.badInput, "above zero", "--help")
	})
}

func TestUnknownHostKeyNeedsConsent(t *testing.T) {
	forEachPlugin(t, func(t *testing.T, u *user, p plugin) {
		u.write(".ssh/known_hosts", "")
		p.expectBastionFailure(t, p.run(u, "--via", "bastion"), "its host key is not known (", "--ssh-accept-new")
		expect.Equal(t, u.read(".ssh/known_hosts"), "")
		expect.OK(t, p.run(u, "--via", "bastion", "--ssh-accept-new"))
		expect.OK(t, p.run(u, "--via", "bastion"))
		// Real ssh trusts what was recorded.
		expect.OK(t, u.sh(`ssh -o StrictHostKeyChecking=yes -W "$1" bastion`, api.Address))
	})
}

func TestUnknownHostKeyIsAskedAboutOnATerminal(t *testing.T) {
	forEachPlugin(t, func(t *testing.T, u *user, p plugin) {
		u.write(".ssh/known_hosts", "")
		answering := func(keys string) int {
			terminal := u.OnTerminal(t.Context(), p.line("--via", "bastion")...)
			expect.Output(t, terminal.Output, `(?s)SHA256:.*\[y/N\]`)
			terminal.Type(keys)
			return terminal.Wait().Code
		}
		expect.Equal(t, answering("\n"), p.noBastion)
		expect.Equal(t, u.read(".ssh/known_hosts"), "")
		expect.Equal(t, answering("yes\n"), 0)
		expect.Contains(t, u.read(".ssh/known_hosts"), u.bastion.KnownHostsName())
	})
}

func TestChangedHostKeyAlwaysFails(t *testing.T) {
	forEachPlugin(t, func(t *testing.T, u *user, p plugin) {
		stale := "# hosts\n" + u.bastion.KnownHostsName() + " " + sshd.NewKey().Public + "\n"
		u.write(".ssh/known_hosts", stale)
		u.sshConfig("StrictHostKeyChecking no")
		result := p.run(u, "--via", "bastion", "--ssh-accept-new")
		p.expectBastionFailure(t, result, "is not the key at "+u.path(".ssh/known_hosts")+":2", "-R '"+u.bastion.KnownHostsName()+"'")
		expect.Equal(t, u.read(".ssh/known_hosts"), stale)
	})
}
