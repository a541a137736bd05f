//go:build loopback

package loopback

import (
	"fmt"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/shell"
	"github.com/kubectl-belay/belay/test/internal/sshd"
)

// cable puts a breakable network before the bastion.
func (u *user) cable() *sshd.Cable {
	cable, err := sshd.NewCable(u.t.Context(), "127.0.0.1", u.bastion.Address)
	expect.NoError(u.t, err)
	knownHosts(u.read(".ssh/known_hosts"), "[127.0.0.1]:"+cable.Port+" KEY", "")(u)
	u.sshConfig("Host bastion", " Port "+cable.Port)
	return cable
}

func awaitDials(t *testing.T, cable *sshd.Cable, count int) {
	t.Helper()
	expect.Eventually(t, func() error {
		if cable.Dials() < count {
			return fmt.Errorf("only %d dials", cable.Dials())
		}
		return nil
	})
}

func (u *user) startMaster() *shell.Process { return u.startMasterTo("bastion") }

func (u *user) startMasterTo(host string) *shell.Process {
	u.sshConfig("Host "+host, " ControlPath "+u.socketPath())
	master := u.Start(u.t.Context(), "ssh", "-NM", host)
	expect.Eventually(u.t, func() error { return u.sh(`ssh -O check "$1"`, host).Err() })
	return master
}

// session is a long command on a terminal, which asks the cluster each time that it is told to.
type session struct {
	*shell.Terminal
	t     *testing.T
	asked int
}

const askOnRequest = `echo running; while read -r n; do [ "$n" != quit ] || exit 0; kubectl get --raw /readyz; echo " asked $n: $?."; done`

func (u *user) session(flags ...string) *session {
	line := append(append([]string{"kubectl", "bastion", "run", "--via", "bastion"}, flags...), "--", "sh", "-c", askOnRequest)
	return &session{Terminal: u.underRace().OnTerminal(u.t.Context(), line...), t: u.t}
}

func (s *session) await(pattern string) *session {
	s.t.Helper()
	expect.Output(s.t, s.Output, pattern)
	return s
}

func (s *session) begin() {
	s.asked++
	s.Type(fmt.Sprintln(s.asked))
}

func (s *session) succeeded() bool {
	s.t.Helper()
	return expect.Output(s.t, s.Output, fmt.Sprintf(`asked %d: (\d+)\.`, s.asked))[1] == "0"
}

func (s *session) expectReach(want bool) {
	s.t.Helper()
	s.begin()
	if s.succeeded() != want {
		s.t.Fatalf("want success to be %t, in:\n%s", want, s.Output)
	}
}

// quit gives the numbers of lines that say that the link went, and that it is back.
func (s *session) quit() []int {
	s.Type("quit\n")
	output := expect.Exit(s.t, s.Wait(), 0).Output
	return []int{strings.Count(output, "SSH link to bastion is down"), strings.Count(output, "SSH link to bastion is back")}
}

func TestLostLinkHealsOnTheSamePorts(t *testing.T) {
	u := newUser(t)
	cable, echo := u.cable(), echoServer(t)
	s := u.session("--ssh-timeout", "2m", "-L", echo).await("running")
	forward := expect.Output(t, s.Output, `from \S*?(127[\d.:]+)`)[1]
	cable.Cut("")
	s.await("is down").begin()
	awaitDials(t, cable, 4)
	cable.Cut(u.bastion.Address)
	expect.Equal(t, s.succeeded(), true)
	expect.Equal(t, exchange(t, forward, "again"), "AGAIN")
	cable.Cut(u.bastion.Address)
	s.await(`(?s)is back.*is down`)
	expect.Equal(t, exchange(t, forward, "twice"), "TWICE")
	expect.Equal(t, s.quit(), []int{2, 2})
}

func TestKeepalivesFindASilentLink(t *testing.T) {
	u := newUser(t)
	u.sshConfig("ServerAliveInterval 1", "ServerAliveCountMax 15")
	cable := u.cable()
	s := u.session().await("running")
	cable.Silence()
	s.await("it was silent for 15s").expectReach(true)
	expect.Equal(t, s.quit(), []int{1, 1})
}

func TestNewConnectionFindsASilentLinkBeforeTheKeepalives(t *testing.T) {
	u := newUser(t)
	u.sshConfig("ServerAliveInterval 3600")
	cable := u.cable()
	s := u.session("--ssh-timeout", roomyTimeout, "-L", echoServer(t)).await("running")
	cable.Silence()
	expect.Equal(t, exchange(t, expect.Output(t, s.Output, `from \S*?(127[\d.:]+)`)[1], "through"), "THROUGH")
	expect.Equal(t, s.quit(), []int{1, 1})
}

func TestRedialChecksTheHostKeyAgain(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string]string{"recorded": "", "recorded nowhere": "StrictHostKeyChecking no\nUserKnownHostsFile /dev/null"} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			u.sshConfig(settings)
			cable, impostor := u.cable(), u.startSSHD(u.key.Public)
			s := u.session().await("running")
			cable.Cut(impostor.Address)
			s.await("is down").expectReach(false)
			s.await("its host key has changed")
			expect.Lacks(t, impostor.Log.String(), "userauth-request")
			cable.Cut(u.bastion.Address)
			// A refusal is repeated for a moment, with no dial. The first dial after that must heal the link.
			dials, healed := cable.Dials(), false
			expect.Eventually(t, func() error {
				s.begin()
				healed = s.succeeded()
				if cable.Dials() == dials {
					return fmt.Errorf("no dial after the refusal:\n%s", s.Output)
				}
				return nil
			})
			expect.Equal(t, healed, true)
			expect.Equal(t, s.quit(), []int{1, 1})
		})
	}
}

func TestRedialNeverPrompts(t *testing.T) {
	t.Parallel()
	const lock = "ssh-keygen -p -a 1 -N sesame -f .ssh/id_ed25519"
	t.Run("for what was answered at the start", func(t *testing.T) {
		u := newUser(t)
		cable := u.cable()
		all(typed(lock), configured("UserKnownHostsFile /dev/null"))(u)
		s := u.session()
		s.await(`\[y/N\]`).Type("y\n")
		s.await("Passphrase for").Type("sesame\n")
		s.await("running")
		cable.Cut(u.bastion.Address)
		s.await("is down").expectReach(true)
	})
	t.Run("for a key that has since been locked", func(t *testing.T) {
		u := newUser(t)
		cable, s := u.cable(), u.session().await("running")
		typed(lock)(u)
		cable.Cut(u.bastion.Address)
		s.await("is down").expectReach(false)
		expect.Lacks(t, s.await("needs a passphrase").Output.String(), "Passphrase for")
	})
	t.Run("from a ProxyCommand", func(t *testing.T) {
		u := newUser(t)
		cable, jump := u.cable(), u.knownSSHD()
		u.sshConfig("Host bastion", " ProxyCommand ssh -W %h:%p ssh://"+jump.Address)
		s := u.session("--ssh-timeout", roomyTimeout).await("running")
		typed(lock)(u)
		cable.Cut(u.bastion.Address)
		s.await("is down").expectReach(false)
		expect.Lacks(t, s.await("its ProxyCommand failed").Output.String(), "passphrase for")
	})
}

func TestControlMasterIsSharedAndSurvivesARefusedTarget(t *testing.T) {
	u := newUser(t)
	master := u.startMaster()
	expect.Error(t, u.kubectl("bastion", "run", "--via", "bastion", "-L", closedPort, "--", "true"),
		125, "your ControlMaster does not say which", "listens")
	s := u.session("-L", echoServer(t)).await("running")
	s.expectReach(true)
	large := strings.Repeat("x", 8<<20)
	expect.Equal(t, len(exchange(t, expect.Output(t, s.Output, `from \S*?(127[\d.:]+)`)[1], large)), len(large))
	expect.Equal(t, u.loginsTo(u.bastion, api.Address), 1)

	expect.NoError(t, master.Signal(syscall.SIGTERM))
	s.await("is down").expectReach(true)
	expect.Equal(t, s.quit(), []int{1, 1})
}

func TestSilentControlMasterIsLeftForALoginOfOurOwn(t *testing.T) {
	u := newUser(t)
	cable := u.cable()
	u.startMaster()
	s := u.session("--ssh-timeout", roomyTimeout, "-L", echoServer(t)).await("running")
	cable.Silence()
	expect.Equal(t, exchange(t, expect.Output(t, s.Output, `from \S*?(127[\d.:]+)`)[1], "through"), "THROUGH")
	expect.Equal(t, s.quit(), []int{1, 1})
}

func TestCtrlZAndFgKeepTheTunnel(t *testing.T) {
	u := newUser(t)
	// The script reads the terminal only after fg. It may stop later than the plugin, and would take a key meant for bash.
	const script = "mkfifo resumed; echo waiting; cat resumed; " + askOnRequest
	s := &session{Terminal: u.With("PS1=prompt>", "SCRIPT="+script).OnTerminal(t.Context(), "bash", "--norc", "-i"), t: t}
	s.await("prompt>").Type(`kubectl bastion run --via bastion -- sh -c "$SCRIPT"` + "\n")
	s.await("waiting").Type("\x1a")
	s.await(`(?s)Stopped.*prompt>`).Type("fg; exit\n")
	s.await(`(?s)fg; exit.*kubectl bastion`)
	expect.OK(t, u.sh("echo >resumed"))
	s.await("running").expectReach(true)
	expect.Equal(t, s.quit(), []int{0, 0})
}

func TestKillLeavesNoForwardAndNoHelper(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux ends a helper that ignores the end of its input")
	}
	u := newUser(t)
	u.sshConfig("Host bastion", ` ProxyCommand sh -c 'echo $$ >helper; ssh -W %h:%p ssh://`+u.knownSSHD().Address+`; exec sleep 300'`)
	process := u.Start(t.Context(), "kubectl", "bastion", "run", "--via", "bastion", "-L", "A="+echoServer(t), "--", "sh", "-c", `echo "at $A_ADDR."; exec sleep 300`)
	address := expect.Output(t, process.Output, `at (\S+)\.`)[1]
	running := func() error { return u.sh(`grep -qs 'State:.[^Z]' "/proc/$(cat helper)/status"`).Err() }
	expect.NoError(t, running())
	expect.NoError(t, process.Signal(syscall.SIGKILL))
	process.Wait()
	expectClosed(t, address)
	expect.Eventually(t, func() error {
		if running() == nil {
			return fmt.Errorf("the helper %s is still running", u.read("helper"))
		}
		return nil
	})
}
