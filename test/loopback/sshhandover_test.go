//go:build loopback

package loopback

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/pki"
	"github.com/kubectl-belay/belay/test/internal/programs"
	"github.com/kubectl-belay/belay/test/internal/sshd"
)

// onlySSHSpeaks is a key exchange that x/crypto lacks.
const onlySSHSpeaks = "KexAlgorithms sntrup761x25519-sha512"

func (u *user) afterTest() context.Context { return context.WithoutCancel(u.t.Context()) }

func (u *user) needsFullRun() {
	if !isFullRun() {
		u.t.Skip("make test-full runs this")
	}
}

func TestHopThatNeedsSSHIsHandedToIt(t *testing.T) {
	agreeWithSSH(t, map[string]setUp{
		"a key exchange": {arrange: served(onlySSHSpeaks)},
		"a MAC, behind a jump": {arrange: all(served("Ciphers aes128-ctr", "MACs umac-128@openssh.com"), func(u *user) {
			u.sshConfig("Host bastion", " ProxyJump "+u.knownSSHD().Address)
		})},
		"a jump that needs it": {arrange: func(u *user) {
			u.sshConfig("Host bastion", " ProxyJump "+u.knownSSHD(onlySSHSpeaks).Address)
		}},
		"through a ProxyCommand": {arrange: all(served(onlySSHSpeaks), func(u *user) {
			u.sshConfig("Host bastion", " ProxyCommand ssh -W %h:%p ssh://"+u.knownSSHD().Address)
		})},
		"a locked PKCS 8 key":      {arrange: all(newKey("-t ecdsa -m PKCS8 -N sesame", false), withAskpass("sesame"))},
		"a key locked by ChaCha20": {arrange: all(newKey("-t ed25519 -a 1 -Z chacha20-poly1305@openssh.com -N sesame", false), withAskpass("sesame"))},
		"an agent's key for one host": {arrange: all(withAgent, typed(
			`ssh-add -H .ssh/known_hosts -h "$2" .ssh/id_ed25519; rm .ssh/id_ed25519`))},
		"forwarding off": {arrange: served(onlySSHSpeaks, "AllowTcpForwarding no"), refusal: "does not allow forwarding"},
	})
}

func TestSSHThatIsHandedAHopChecksItsKey(t *testing.T) {
	u := newUser(t)
	all(served(onlySSHSpeaks), knownHosts())(u)
	check := func(code int, flags ...string) string {
		return expect.Exit(t, u.Run(t.Context(), append([]string{"kubectl-bastion", "check", "--via", "bastion"}, flags...)...), code).Output
	}
	expect.Contains(t, check(1), "host-key-unknown")
	all(knownHosts("NAME OTHER"), configured("StrictHostKeyChecking no"))(u)
	expect.Contains(t, check(1), "host-key-changed", "known_hosts:1")
	expect.Lacks(t, u.bastion.Log.String(), "userauth-request")

	expect.Contains(t, check(0, "--ssh-known-hosts", "my %h hosts", "--ssh-accept-new"), "logged in by your ssh")
	expect.Contains(t, u.read("my %h hosts"), u.bastion.KnownHostsName())
}

func TestHandedHopAsksOnTheTerminalOutlivesCtrlCAndLeavesNothing(t *testing.T) {
	u := newUser(t)
	temp := filepath.Dir(u.socketPath())
	// This ssh records who it is, and is then the real one.
	expect.OK(t, u.sh(`mkdir bin; printf '#!/bin/sh\necho $$ >ssh.pid; exec %s/ssh "$@"\n' "$1" >bin/ssh; chmod +x bin/ssh`, toolsBin))
	newKey("-t ecdsa -m PKCS8 -N sesame", false)(u)
	u = u.with("TMPDIR="+temp, "PATH="+strings.Join([]string{u.path("bin"), pluginsBin, toolsBin, "/usr/bin:/bin"}, ":"))

	terminal := u.OnTerminal(t.Context(), scoped(`trap 'kubectl get namespace default -o name' INT; echo ready; while :; do sleep 0.05 || :; done`)...)
	expect.Output(t, terminal.Output, "Enter passphrase")
	terminal.Type("sesame\n")
	expect.Output(t, terminal.Output, "ready")
	terminal.Type("\x03")
	expect.Output(t, terminal.Output, "namespace/default")
	expect.Equal(t, strings.Count(u.bastion.Log.String(), "Connection from"), 1)

	expect.OK(t, u.sh(`kill -0 "$(cat ssh.pid)"`))
	expect.NoError(t, terminal.Signal(syscall.SIGKILL))
	expect.Equal(t, expect.OK(t, u.sh(`find "$TMPDIR" ! -type d`)), "")
	if runtime.GOOS == "linux" {
		u.awaitEnd("ssh.pid")
	}
}

func TestHandedHopIsNotLentTheAgent(t *testing.T) {
	u := newUser(t)
	all(served(onlySSHSpeaks), configured("ForwardAgent yes"))(u)
	// This ssh records what the real one makes of a master's arguments.
	const spy = `#!/bin/sh\n[ "$1" != -N ] || %s/ssh -G "$@" >settings\nexec %s/ssh "$@"\n`
	expect.OK(t, u.sh(`mkdir bin; printf "$1" "$2" "$2" >bin/ssh; chmod +x bin/ssh`, spy, toolsBin))
	u = u.with("PATH=" + strings.Join([]string{u.path("bin"), pluginsBin, toolsBin, "/usr/bin:/bin"}, ":"))
	expect.OK(t, u.Run(t.Context(), scoped("true")...))
	expect.Contains(t, u.read("settings"), "forwardagent no")
}

func TestHandedHopHeals(t *testing.T) {
	u := newUser(t)
	served(onlySSHSpeaks)(u)
	cable, echo := u.cable(), echoServer(t)
	s := u.session("-L", echo).await("running")
	cable.Cut(u.bastion.Address)
	s.await("is down").expectReach(true)
	large := strings.Repeat("x", 4<<20)
	expect.Equal(t, len(exchange(t, expect.Output(t, s.Output, `from \S*?(127[\d.:]+)`)[1], large)), len(large))
	expect.Equal(t, s.quit(), []int{1, 1})
	// Only the first login had to find out that ssh was needed.
	expect.Equal(t, cable.Dials(), 3)
}

func TestMachineBehindTheBastionIsHandedToSSHToo(t *testing.T) {
	u := newUser(t)
	commands := make(chan string, 100)
	u.knownMock("cp1", &sshd.Mock{Config: anyKey(), Answer: func(command string) string {
		commands <- command
		return "--- belay: the file follows ---\n" + adminKubeconfig()
	}})
	expect.OK(t, u.sh("ssh-keygen -q -f locked -t ecdsa -m PKCS8 -N sesame"))
	withAskpass("sesame")(u)
	u.write(".kube/config", withBastion(pki.FromEarlierCluster(api.URL()), "bastion"))

	expect.OK(t, u.kubectl("kubeconfig-audit", "fix", "--from-host", "cp1", "--ssh-identity", "locked", "--yes"))
	expect.OK(t, u.kubectl("bastion", "get", "namespace", "default"))
	expect.Contains(t, <-commands, "admin.conf")
	for len(commands) > 0 {
		<-commands
	}
	// The mock is no machine, so this gets only as far as its first command.
	result := u.kubectl("teardown", "verify", "cp1", "--ssh-identity", "locked")
	if len(commands) == 0 {
		t.Fatalf("no command reached the machine: %s", result)
	}
}

func TestPassphraseGoesToTheAgentWhereSSHWouldPutItThere(t *testing.T) {
	u := newUser(t)
	all(withAgent, typed("ssh-keygen -p -a 1 -N sesame -f .ssh/id_ed25519"), configured("AddKeysToAgent yes"))(u)
	unasked := *u
	withAskpass("sesame")(u)
	expect.OK(t, u.sh("kubectl-bastion run --via bastion -- true"))
	expect.Lacks(t, expect.OK(t, unasked.sh("kubectl-bastion check --via bastion")), "by your ssh")
}

func TestWhatSSHCannotDoEitherIsNamed(t *testing.T) {
	u := newUser(t)
	expect.OK(t, u.sh(`ssh-keygen -y -f "$1"`, u.write(".ssh/id_ed25519", fidoKeyFile())), ssh.KeyAlgoSKED25519)
	expect.Exit(t, u.tunnel("bastion"), 125, "id_ed25519 is a FIDO key", "ssh said:", "Permission denied")
	// Only ssh offers such a key.
	expect.Output(t, u.bastion.Log, "userauth_pubkey.*"+ssh.KeyAlgoSKED25519)

	expect.NoError(t, os.Symlink(filepath.Join(toolsBin, "kubectl"), u.path("kubectl")))
	result := u.with("PATH=" + pluginsBin + ":" + u.Dir).tunnel(u.bastion.User + "@" + u.bastion.Address)
	expect.Error(t, result, 125, "a FIDO key", "install an OpenSSH")
}

func TestRealPKCS11Token(t *testing.T) {
	u := newUser(t)
	u.needsFullRun()
	bin, err := programs.Install(t.Context(), "pkcs11")
	expect.NoError(t, err)
	modules, _ := filepath.Glob(filepath.Dir(bin) + "/usr/lib/*/softhsm/libsofthsm2.so")
	u = u.with("SOFTHSM2_CONF=" + u.write("softhsm.conf", "directories.tokendir = "+u.path("tokens")+"\n"))
	expect.OK(t, u.sh(`mkdir tokens; rm .ssh/id_ed25519; ssh-keygen -q -t rsa -b 2048 -m PKCS8 -N '' -f token
		"$1" --module "$2" --init-token --free --label ssh --pin 1234 --so-pin 1234
		"$1" --module "$2" --import token --token ssh --label key --id 01 --pin 1234; rm token`, filepath.Dir(bin)+"/usr/bin/softhsm2-util", modules[0]))
	all(served("AuthorizedKeysFile HOME/token.pub"), configured("PKCS11Provider "+modules[0]), withAskpass("1234"))(u)
	expect.OK(t, u.tunnel("bastion"))
}

func TestRealKerberos(t *testing.T) {
	u := newUser(t)
	u.needsFullRun()
	u.write("krb5.conf", fmt.Sprintf(`[libdefaults]
default_realm = BELAY.TEST
dns_lookup_kdc = false
dns_canonicalize_hostname = false
qualify_shortname = ""
default_ccache_name = %[1]s/tickets
default_keytab_name = %[1]s/keytab
[realms]
BELAY.TEST = {
  kdc = %[2]s
  kdc_listen = %[2]s
  kdc_tcp_listen = %[2]s
  database_name = %[1]s/principals
  key_stash_file = %[1]s/stash
}
`, u.Dir, unusedAddress(t)))
	variables := []string{"KRB5_CONFIG=" + u.path("krb5.conf"), "KRB5_KDC_PROFILE=" + u.path("krb5.conf"), "KRB5RCACHETYPE=none"}
	u = u.with(variables...).with("PATH=" + strings.Join([]string{pluginsBin, toolsBin, clusterBin, clusterBin + "/../sbin", "/usr/bin:/bin"}, ":"))
	expect.OK(t, u.sh(`kdb5_util create -s -P master; kadmin.local addprinc -pw sesame "$1"
		kadmin.local addprinc -randkey host/127.0.0.1; kadmin.local ktadd host/127.0.0.1`, u.bastion.User))
	u.Start(t.Context(), "krb5kdc", "-n")
	expect.Eventually(t, func() error { return u.sh(`echo sesame | kinit "$1"`, u.bastion.User).Err() })

	server, err := sshd.StartWith(t.Context(), clusterBin, t.TempDir(), "", variables,
		"GSSAPIAuthentication yes", "GSSAPIStrictAcceptorCheck no", "PasswordAuthentication yes")
	expect.NoError(t, err)
	t.Cleanup(server.Stop)
	u.write(".ssh/known_hosts", server.KnownHostsLine())
	u.sshConfig("Port "+server.Port, "GSSAPIAuthentication yes")
	expect.OK(t, u.tunnel("bastion"))
	expect.Output(t, server.Log, "Accepted gssapi-with-mic")
	expect.OK(t, u.sh("kdestroy"))
	expect.Error(t, u.tunnel("bastion"), 125, "it takes Kerberos", "")
}
