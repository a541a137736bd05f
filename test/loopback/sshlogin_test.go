//go:build loopback

package loopback

import (
	"crypto/ed25519"
	"encoding/pem"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/sshd"
)

// newKey makes the key file "extra", and has the bastion take it and, with both, the usual key.
func newKey(options string, both bool, config ...string) func(*user) {
	script := "ssh-keygen -q -f extra " + options + "; cp extra.pub authorized"
	if both {
		script += "; ssh-keygen -y -f .ssh/id_ed25519 >>authorized"
	}
	return all(typed(script), served(append(config, "AuthorizedKeysFile HOME/authorized")...), inHome("IdentityFile HOME/extra"))
}

func withAgent(u *user) { u.Shell = u.With("SSH_AUTH_SOCK=" + u.startAgent()) }

func withAskpass(answer string) func(*user) {
	return func(u *user) {
		expect.OK(u.t, u.sh(`printf '#!/bin/sh\necho %s\n' "$1" >askpass; chmod +x askpass`, answer))
		u.Shell = u.With("SSH_ASKPASS="+u.path("askpass"), "SSH_ASKPASS_REQUIRE=force")
	}
}

func TestLogsInExactlyWhereSSHDoes(t *testing.T) {
	const locked = "-t ed25519 -a 1 -N sesame"
	certified := func(u *user) {
		expect.OK(u.t, u.sh(`ssh-keygen -q -N '' -t ed25519 -f ca; ssh-keygen -q -N '' -t rsa -b 2048 -f extra; ssh-keygen -q -s ca -I test -n "$1" extra.pub`, u.bastion.User))
		served("AuthorizedKeysFile none", "TrustedUserCAKeys HOME/ca.pub")(u)
	}
	agreeWithSSH(t, map[string]setUp{
		"RSA":                        {arrange: newKey("-t rsa -b 2048 -N ''", false)},
		"RSA with one hash":          {arrange: newKey("-t rsa -b 2048 -N ''", false, "PubkeyAcceptedAlgorithms rsa-sha2-256")},
		"ECDSA as PKCS 8":            {arrange: newKey("-t ecdsa -m PKCS8 -N ''", false)},
		"two keys are required":      {arrange: newKey("-t ecdsa -N ''", true, "AuthenticationMethods publickey,publickey")},
		"PubkeyAcceptedAlgorithms":   {arrange: configured("PubkeyAcceptedAlgorithms ecdsa*"), refusal: "PubkeyAcceptedAlgorithms excludes it"},
		"PubkeyAuthentication no":    {arrange: configured("PubkeyAuthentication no"), refusal: "it takes only: publickey"},
		"PreferredAuthentications":   {arrange: configured("PreferredAuthentications password"), refusal: "it takes only: publickey"},
		"a key that others can read": {arrange: typed("chmod 644 .ssh/id_ed25519"), refusal: "chmod 600"},
		"too many keys":              {arrange: all(newKey("-t ecdsa -N ''", true, "MaxAuthTries 1"), typed("sed -i 1d authorized")), refusal: "Too many authentication failures"},
		"passphrase from askpass":    {arrange: all(newKey(locked, false), withAskpass("sesame"))},
		"passphrase of a PEM key":    {arrange: all(newKey("-t ecdsa -m PEM -N sesame", false), typed("rm extra.pub"), withAskpass("sesame"))},
		"wrong passphrase":           {arrange: all(newKey(locked, false), withAskpass("wrong")), refusal: "the passphrase was wrong"},
		"wrong passphrase, next key": {arrange: all(newKey(locked, true), withAskpass("wrong"))},
		"BatchMode":                  {arrange: all(newKey(locked, false), withAskpass("sesame"), configured("BatchMode yes")), refusal: "needs a passphrase"},
		"new host from askpass":      {arrange: all(knownHosts(), withAskpass("yes"), configured("UserKnownHostsFile /dev/null"))},
		"CertificateFile":            {arrange: all(certified, typed("mv extra-cert.pub paper"), inHome("IdentityFile HOME/extra", "CertificateFile HOME/paper"))},
		"certificate in the agent":   {arrange: all(certified, withAgent, typed("ssh-add extra; rm extra*"))},
		"certificate of an agent key": {
			arrange: all(certified, withAgent, typed("ssh-add -k extra; mv extra-cert.pub paper; rm extra*"), inHome("CertificateFile HOME/paper"))},
		"IdentityAgent none": {arrange: all(withAgent, typed("ssh-add .ssh/id_ed25519; rm .ssh/id_ed25519"), configured("IdentityAgent none")), refusal: "no key was found"},
		"IdentityAgent": {arrange: func(u *user) {
			socket := u.startAgent()
			expect.OK(u.t, u.with("SSH_AUTH_SOCK="+socket).sh("ssh-add .ssh/id_ed25519; rm .ssh/id_ed25519"))
			u.sshConfig("IdentityAgent " + socket)
		}},
		"variables and the connection hash": {arrange: func(u *user) {
			u.sshConfig("IdentityFile ${HOME}/%C", "ControlPath "+u.Dir+"/%C")
			expect.OK(u.t, u.sh(`mv .ssh/id_ed25519 "$(ssh -GT bastion | sed -n 's/^controlpath //p')"`))
			u.sshConfig("ControlPath none")
		}},
		// ssh takes ~ from the password file, so the way to this user's folder starts there.
		"tilde": {arrange: all(typed("mv .ssh/id_ed25519 moved"), inHome("IdentityFile ~/../../../../../../..HOME/moved"))},
	})
}

func TestReachesHostsExactlyWhereSSHDoes(t *testing.T) {
	agreeWithSSH(t, map[string]setUp{
		"a ProxyJump chain": {arrange: func(u *user) {
			u.sshConfig("Host bastion", " ProxyJump second,"+u.knownSSHD().Address,
				"Host second", " HostName 127.0.0.1", " Port "+u.knownSSHD().Port, " ProxyJump ssh://"+u.knownSSHD().Address)
		}},
		"a ProxyJump with a space after its comma": {arrange: func(u *user) {
			u.sshConfig("Host bastion", " ProxyJump "+u.knownSSHD().Address+", "+u.knownSSHD().Address)
		}},
		"a gateway that takes its target in the user's name": {arrange: func(u *user) {
			u.knownMock("gate", &sshd.Mock{Config: anyKey(), Network: map[string]string{u.bastion.Address: u.bastion.Address}})
			u.sshConfig("Host bastion", " ProxyJump alice:prod@gate")
		}},
		"Match sessiontype":       {arrange: configured("Match sessiontype shell", " User stranger")},
		"ForkAfterAuthentication": {arrange: configured("ForkAfterAuthentication yes")},
		"a jump host that is not known": {refusal: "not known", arrange: func(u *user) {
			u.sshConfig("Host bastion", " ProxyJump "+u.startSSHD(u.key.Public).Address)
		}},
		"IPv6": {arrange: func(u *user) {
			cable, err := sshd.NewCable(u.t.Context(), "::1", u.bastion.Address)
			if err != nil {
				u.t.Skipf("this machine has no IPv6 loopback: %v", err)
			}
			knownHosts("NAME KEY", "[::1]:"+cable.Port+" KEY")(u)
			u.sshConfig("Host bastion", " ProxyJump "+cable.Address)
		}},
		"ProxyUseFdpass": {arrange: func(u *user) {
			u.write("pass.py", "import socket, sys\ns = socket.create_connection((sys.argv[1], sys.argv[2]))\nsocket.send_fds(socket.socket(fileno=1), [b'0'], [s.fileno()])")
			u.sshConfig("ProxyUseFdpass yes", "ProxyCommand "+clientsBin(u.t)+"/python3 "+u.path("pass.py")+" %h %p")
		}},
		"BindAddress":           {arrange: all(served("AllowUsers *@127.0.0.1"), configured("BindAddress 127.0.0.1"))},
		"BindInterface unknown": {arrange: configured("BindInterface absent0"), refusal: "BindInterface"},
		"a legacy cipher":       {arrange: all(served("Ciphers aes128-cbc"), configured("Ciphers +aes128-cbc"))},
		"but only when asked":   {arrange: served("Ciphers aes128-cbc"), refusal: "cipher algorithm"},
		"no MAC in common":      {arrange: all(served("Ciphers aes128-ctr", "MACs hmac-sha2-256"), configured("MACs umac-128@openssh.com")), refusal: "supported and permitted"},
		"PermitOpen":            {arrange: served("PermitOpen " + closedPort), refusal: "does not allow forwarding"},
		"ControlMaster":         {arrange: func(u *user) { u.startMaster(); expect.OK(u.t, u.sh("rm .ssh/id_ed25519")) }},
		"ControlMaster of a jump host": {arrange: func(u *user) {
			// The jump host takes a key that is gone by the time that the plugin starts.
			key := sshd.NewKey()
			jump := u.startSSHD(key.Public)
			knownHosts("NAME KEY", jump.KnownHostsLine())(u)
			u.sshConfig("Host bastion", " ProxyJump jump", "Host jump", " HostName 127.0.0.1", " Port "+jump.Port, " IdentityFile "+u.write("once", string(key.Private)))
			u.startMasterTo("jump")
			expect.NoError(u.t, os.Remove(u.path("once")))
		}},
		"a ControlPath with no master": {arrange: func(u *user) { u.sshConfig("ControlPath " + u.socketPath()) }},
	})
}

// fidoKeyFile is laid out as ssh-keygen writes a key whose secret is on a token.
func fidoKeyFile() string {
	public, _, _ := ed25519.GenerateKey(nil)
	key := ssh.Marshal(struct{ Type, Key, Application string }{ssh.KeyAlgoSKED25519, string(public), "ssh:"})
	private := slices.Concat(make([]byte, 8), key, ssh.Marshal(struct {
		Flags                     uint8
		Handle, Reserved, Comment string
	}{Flags: 1, Handle: "handle"}))
	for pad := byte(1); len(private)%8 != 0; pad++ {
		private = append(private, pad)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "OPENSSH PRIVATE KEY", Bytes: append([]byte("openssh-key-v1\x00"), ssh.Marshal(struct {
		Cipher, KDF, Options string
		Keys                 uint32
		Public, Private      []byte
	}{"none", "none", "", 1, key, private})...)}))
}

func TestManyPluginsAtOnceAllGetPastMaxStartups(t *testing.T) {
	u := newUser(t)
	served("MaxStartups 10:30:100", "PerSourcePenalties yes")(u) // as sshd comes
	// The deadline is for a machine that is busy with the other tests.
	result := u.sh(`for i in $(seq 50); do kubectl-bastion run --via bastion --ssh-timeout 3m -- echo ran & done; wait`)
	expect.Equal(t, result.Output, strings.Repeat("ran\n", 50))
}

func TestDropBeforeTheLoginIsRetriedUntilTheDeadline(t *testing.T) {
	u := newUser(t)
	served("MaxStartups 1")(u)
	occupier := dial(t, u.bastion.Address)
	expect.Output(t, u.bastion.Log, "Connection from")
	expect.Error(t, u.kubectl("bastion", "run", "--via", "bastion", "--ssh-timeout", roomyTimeout, "--", "true"),
		125, "as a busy sshd does", "ssh -v")
	cable := u.cable()
	process := u.Start(t.Context(), "kubectl", "bastion", "run", "--via", "bastion", "--ssh-timeout", "3m", "--", "true")
	awaitDials(t, cable, 3)
	expect.NoError(t, occupier.Close())
	expect.OK(t, process.Wait())
}

func TestRejectedLoginIsNotRetried(t *testing.T) {
	u := newUser(t)
	served("AuthorizedKeysFile none")(u)
	cable := u.cable()
	expect.Error(t, u.tunnel("bastion"), 125, "was rejected", "ssh-add")
	expect.Equal(t, cable.Dials(), 1)
}

func TestEveryPluginSharesAControlMaster(t *testing.T) {
	forEachPlugin(t, func(t *testing.T, u *user, p plugin) {
		u = u.underRace()
		u.startMaster()
		expect.OK(t, p.run(u, "--via", "bastion"))
		expect.Equal(t, u.loginsTo(u.bastion, api.Address), 1)
		// The master was checked against other files than these.
		p.expectBastionFailure(t, p.run(u, "--via", "bastion", "--ssh-known-hosts", u.write("empty", "")),
			"not known", "--ssh-accept-new")
	})
}
