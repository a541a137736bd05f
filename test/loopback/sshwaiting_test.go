//go:build loopback

package loopback

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/programs"
	"github.com/kubectl-belay/belay/test/internal/shell"
	"github.com/kubectl-belay/belay/test/internal/sshd"
)

// phone is what a mock's login waits for.
type phone chan struct{}

func (p phone) approve() { close(p) }

func (p phone) await(t *testing.T) {
	select {
	case <-p:
	case <-t.Context().Done():
	}
}

// The plugin tells of the wait only after the short deadline of each, so that line proves that it has passed.
func TestLoginThatWaitsForAPersonOutlastsTheShortDeadline(t *testing.T) {
	u := newUser(t)
	push := make(phone)
	u.behindMock(byChallenge(func(ssh.KeyboardInteractiveChallenge) error {
		push.await(t)
		return nil
	}))
	u.sshConfig("Host browser", " HostName 127.0.0.1", " Port "+u.bastion.Port,
		" ProxyCommand sh -c 'cat opened; exec ssh -W %h:%p ssh://"+u.knownSSHD().Address+"'")
	u.write("direct", adminKubeconfig())
	expect.OK(t, u.sh("mkfifo opened"))

	running := []*shell.Process{u.Start(t.Context(), plugins[0].line("--kubeconfig", "direct", "--via", "browser")...)}
	for _, p := range plugins {
		running = append(running, u.Start(t.Context(), p.line()...))
	}
	for _, process := range running {
		expect.Output(t, process.Output, "Still logging in to")
	}
	push.approve()
	expect.OK(t, u.sh(": >opened"))
	for _, process := range running {
		expect.OK(t, process.Wait())
	}
	// The kubectl that started with the login was ended, and only the second one printed.
	expect.Equal(t, strings.Count(running[1].Wait().Stdout, "Active"), 1)
}

func TestLoginHasADeadlineOfItsOwn(t *testing.T) {
	u := newUser(t)
	u.behindMock(byChallenge(func(ssh.KeyboardInteractiveChallenge) error {
		make(phone).await(t)
		return nil
	}))
	result := u.kubectl("bastion", "--ssh-timeout", "2m", "--ssh-login-timeout", "200ms", "get", "nodes")
	expect.Error(t, result, 125, "did not finish within 200ms", "--ssh-login-timeout")
}

func TestWordsThatTellHowToLogInAreShown(t *testing.T) {
	t.Parallel()
	const words = "Please visit\n  https://login.example.test/\x1b[2Ja1\nand come back"
	const shown = `(?s)\(gate\) Please visit.*\(gate\)   https://login.example.test/\[2Ja1.*\(gate\) and come back`
	afterFIFO := func(u *user) (script string) {
		u.behindMock(anyKey())
		u.write("words", words+"\n")
		expect.OK(u.t, u.sh("mkfifo opened"))
		return "[ -e asked ] || { touch asked; cat words >&2; cat opened; }"
	}
	for name, arrange := range map[string]func(*user, phone){
		"a message with no question, as from Duo": func(u *user, push phone) {
			u.behindMock(byChallenge(func(challenge ssh.KeyboardInteractiveChallenge) error {
				_, err := challenge("", words, nil, nil)
				push.await(u.t)
				return err
			}))
		},
		"a banner, as from Tailscale": func(u *user, push phone) {
			config := ssh.ServerConfig{NoClientAuth: true, BannerCallback: func(ssh.ConnMetadata) string { return words }}
			config.NoClientAuthCallback = func(ssh.ConnMetadata) (*ssh.Permissions, error) {
				push.await(u.t)
				return new(ssh.Permissions), nil
			}
			u.behindMock(config)
		},
		"a ProxyCommand's, as from cloudflared": func(u *user, _ phone) {
			u.sshConfig("Host gate", " ProxyCommand sh -c '"+afterFIFO(u)+"; exec ssh -W %h:%p bastion'")
		},
		"those of a Match exec": func(u *user, _ phone) {
			u.sshConfig(`Match originalhost gate exec "` + afterFIFO(u) + `"`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			u, push := newUser(t), make(phone)
			arrange(u, push)
			process := u.Start(t.Context(), "kubectl-bastion", "run", "--", "echo", "ran")
			expect.Output(t, process.Output, shown)
			push.approve()
			expect.OK(t, u.sh(": >opened"))
			expect.Equal(t, expect.OK(t, process.Wait()), "ran")
		})
	}
}

func TestReasonForADenialIsShown(t *testing.T) {
	u := newUser(t)
	u.behindMock(ssh.ServerConfig{PublicKeyCallback: func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) {
		return nil, &ssh.BannerError{Err: errors.New("denied"), Message: "the policy does not permit you\n"}
	}})
	expect.Exit(t, u.kubectl("bastion", "get", "nodes"), 125, "(gate) the policy does not permit you", "was rejected")
}

func TestCompletionRingsNoPhone(t *testing.T) {
	u := newUser(t)
	var rung atomic.Bool
	u.behindMock(byChallenge(func(ssh.KeyboardInteractiveChallenge) error {
		rung.Store(true)
		return nil
	}))
	u = u.with("BELAY_COMPLETION_TIMEOUT=2m")
	expect.Lacks(t, expect.OK(t, u.sh("kubectl-bastion __complete get namespace ''")), "default")
	expect.Equal(t, rung.Load(), false)
	expect.OK(t, u.sh("kubectl-bastion get namespace"), "default")
}

// withPAM replaces the bastion with Debian's sshd, whose logins go through these lines of pam.d.
func (u *user) withPAM(lines ...string) {
	if _, err := os.Stat("/etc/debian_version"); err != nil {
		u.t.Skip("the sshd that has PAM is Debian's")
	}
	bin, err := programs.Install(u.t.Context(), "debian-sshd")
	expect.NoError(u.t, err)
	wrapper, _ := filepath.Glob(filepath.Dir(bin) + "/usr/lib/*/libpam_wrapper.so")
	u.write("pam/sshd", strings.Join(append(lines, "account required pam_permit.so", "session required pam_permit.so", ""), "\n"))
	variables := []string{"LD_PRELOAD=" + wrapper[0], "PAM_WRAPPER=1", "PAM_WRAPPER_SERVICE_DIR=" + u.path("pam")}
	u.bastion, err = sshd.StartDebian(u.t.Context(), bin, u.t.TempDir(), u.key.Public, variables,
		"UsePAM yes", "KbdInteractiveAuthentication yes", "AuthenticationMethods publickey,keyboard-interactive",
		"Banner "+u.write("banner", "Authorised use only\n"))
	expect.NoError(u.t, err)
	u.t.Cleanup(u.bastion.Stop)
	u.write(".ssh/known_hosts", u.bastion.KnownHostsLine())
	u.sshConfig("Host bastion", " Port "+u.bastion.Port)
}

func TestRealPAMAsksOnceForTheAfternoon(t *testing.T) {
	u := newUser(t)
	// It takes the code 42, and then waits as for a push.
	check := u.write("check", `[ "$(tr -d '\0')" = 42 ] && echo >>`+u.path("pushes")+` && cat `+u.path("approved"))
	expect.OK(t, u.sh("mkfifo approved"))
	u.withPAM("auth optional pam_echo.so Enter the code of your token", "auth required pam_exec.so expose_authtok /bin/sh "+check,
		"auth optional pam_permit.so")
	logIn := func() {
		terminal := u.OnTerminal(t.Context(), "kubectl", "bastion", "--via", "bastion", "get", "namespace", "default")
		expect.Output(t, terminal.Output, `(?s)Authorised use only.*Enter the code of your token.*Password:`)
		terminal.Type("42\n")
		expect.OK(t, u.sh(": >approved"))
		expect.Exit(t, terminal.Wait(), 0, "Active")
	}
	logIn()
	u.persist("bastion")
	logIn()
	for _, p := range plugins {
		expect.OK(t, p.run(u, "--via", "bastion"))
	}
	expect.OK(t, u.sh(`ssh -W "$1" bastion`, api.Address))
	expect.Equal(t, u.read("pushes"), "\n\n")
}

// persist has ssh keep a master for the host, until the test ends.
func (u *user) persist(host string) {
	socket := u.socketPath()
	u.sshConfig("Host "+host, " ControlMaster auto", " ControlPersist 5m", " ControlPath "+socket)
	u.t.Cleanup(func() { _ = u.Command(u.afterTest(), "ssh", "-S", socket, "-O", "exit", host).Run() })
}

func TestControlPersistStartsAMasterBehindAJumpAndReplacesADeadOne(t *testing.T) {
	u := newUser(t)
	jump := u.knownSSHD()
	u.persist("bastion")
	expect.OK(t, u.with("BELAY_COMPLETION_TIMEOUT=2m").sh("kubectl-bastion __complete --via bastion get namespace ''"),
		"default")
	expect.Exit(t, u.sh("ssh -O check bastion"), 255)

	run := "kubectl-bastion run --via " + jump.Address + ",bastion -- true"
	expect.OK(t, u.sh(run+"; "+run))
	expect.Equal(t, []int{u.loginsTo(jump, u.bastion.Address), u.loginsTo(u.bastion, api.Address)}, []int{1, 2})
	expect.OK(t, u.sh(`kill -9 "$(ssh -O check bastion 2>&1 | tr -dc 0-9)"; `+run+"; ssh -O check bastion"))
}

func TestOnePushServesManyCommandsEvenWithNoTerminal(t *testing.T) {
	u := newUser(t)
	gate := u.behindMock(byChallenge(func(challenge ssh.KeyboardInteractiveChallenge) error {
		_, err := challenge("", "Pushed", nil, nil)
		return err
	}))
	u.persist("gate")
	expect.OK(t, u.sh("kubectl-bastion run -- true; kubectl-bastion run -- true"))
	expect.Equal(t, gate.Logins.Load(), 1)
}

// Each question that gets no answer may count towards locking the account.
func TestHostThatAsksIsNotTriedAgainWithNobodyToAsk(t *testing.T) {
	u := newUser(t)
	var asked atomic.Int32
	first, _ := u.site("first", "127.0.0.1:2", anyKey())
	asks, _ := u.site("asks", "127.0.0.1:3", byChallenge(func(challenge ssh.KeyboardInteractiveChallenge) error {
		asked.Add(1)
		_, _ = challenge("", "", []string{"Password:"}, []bool{false})
		return errors.New("wrong")
	}))
	u.write(".kube/config", contextsOf(t, first, asks))
	u.sshConfig(`Match originalhost to-asks exec "echo >>tries"`)
	const untilTriedAgain = `until [ "$(wc -l <tries)" -ge 2 ]; do kubectl --context asks get --raw / || :; done`
	u.write("tries", "")
	expect.OK(t, u.kubectl("bastion", "run", "--", "sh", "-c", untilTriedAgain), "there is nobody to ask")
	expect.Equal(t, asked.Load(), 1)
}

func TestControlPersistLetsNoChangedKeyPass(t *testing.T) {
	u := newUser(t)
	u.persist("bastion")
	all(knownHosts("NAME OTHER"), configured("StrictHostKeyChecking no"))(u)
	expect.Error(t, u.tunnel("bastion"), 125, "its host key has changed", "ssh-keygen")
	expect.Lacks(t, u.bastion.Log.String(), "userauth-request")
}

// catchingCtrlC runs a program as gcloud runs: whatever it inherited, an interrupt ends it.
const catchingCtrlC = `perl -e '$SIG{INT} = "DEFAULT"; exec @ARGV' `

func TestCtrlCSparesAProxyCommandThatAskedOnTheTerminal(t *testing.T) {
	u := newUser(t)
	u.knownMock("jump", &sshd.Mock{Config: byCode(), Network: map[string]string{u.bastion.Address: u.bastion.Address}})
	u.sshConfig("Host bastion", " ProxyCommand "+catchingCtrlC+"ssh -W %h:%p jump")
	terminal := u.OnTerminal(t.Context(), scoped(`echo ready; read -r line; echo "read $line"
		trap 'kubectl get namespace default -o name; exit 9' INT; echo waiting; while :; do sleep 0.05 || :; done`)...)
	expect.Output(t, terminal.Output, "Code:")
	terminal.Type("42\n")
	expect.Output(t, terminal.Output, "ready")
	terminal.Type("this\n")
	expect.Output(t, terminal.Output, `(?s)read this.*waiting`)
	terminal.Type("\x03")
	expect.Lacks(t, expect.Exit(t, terminal.Wait(), 9, "namespace/default").Output, "is down")

	terminal = u.OnTerminal(t.Context(), scoped("echo ran")...)
	expect.Output(t, terminal.Output, "Code:")
	// ssh acts on a signal that comes between its prompt and its read only once that read has ended.
	terminal.Type("\x03\n")
	expect.Lacks(t, expect.Exit(t, terminal.Wait(), 130).Output, "ran")

	// Inside $(...), bash has a program ignore the signal by which it would ask for the terminal.
	terminal = u.OnTerminal(t.Context(), "bash", "--norc", "-ic", `echo "got $(kubectl-bastion run --via bastion -- echo it)"`)
	expect.Output(t, terminal.Output, "Code:")
	terminal.Type("42\n")
	expect.Exit(t, terminal.Wait(), 0, "got it")
}
