//go:build loopback

package loopback

import (
	"net"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/shell"
	"github.com/kubectl-belay/belay/test/internal/sshd"
)

const pastedLine = `In another shell:\s+(?:\x1b\[1m)?(export [^\x1b\r\n]+)`

// serve returns once it is serving, with the line to paste.
func (u *user) serve(flags ...string) (process *shell.Process, line string) {
	u.t.Helper()
	process = u.Start(u.t.Context(), append([]string{"kubectl-bastion", "serve"}, flags...)...)
	return process, expect.Output(u.t, process.Output, pastedLine+`\n`)[1]
}

func stop(t *testing.T, serving *shell.Process) {
	t.Helper()
	expect.NoError(t, serving.Signal(syscall.SIGTERM))
	expect.OK(t, serving.Wait())
}

func unusedAddress(t *testing.T) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	expect.NoError(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// These run one after the other: a saved port must stay free between two runs, and another serve could take it.
func TestServe(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]func(*user){
		"keeps its ports, so that a copy of its file keeps working": servesOnTheSamePorts,
		"overwrites only what it wrote":                             overwritesOnlyItsOwn,
		"gives another shell the tunnel, and leaves no credential":  servesAnotherShell,
		"heals, and asks again where the bastion does":              healsWithAPrompt,
		"serves a command in its shell again after a restart":       healsANestedCommand,
		"leaves out a current context that it cannot serve":         leavesOutTheCurrentContext,
	} {
		t.Run(name, func(t *testing.T) { test(newSerialUser(t).underRace()) })
	}
}

func servesOnTheSamePorts(u *user) {
	t := u.t
	east, _ := u.site("east", privateAddress, anyKey())
	west, _ := u.site("west", privateAddress, anyKey())
	first := entry{"real", api.Address, "bastion"}
	u.write(".kube/config", contextsOf(t, first, east, west))
	flags := []string{"--write-kubeconfig", "ide", "-L", echoServer(t)}

	serving, line := u.serve(flags...)
	expect.Equal(t, line, "export KUBECONFIG="+u.path("ide"))
	expect.OK(t, u.sh(line+"; ls -l ide; cp ide copy; kubectl config use-context west; kubectl-bastion get --raw /"),
		"-rw-------", "<west>")
	expect.Error(t, u.sh("kubectl-bastion serve"), 1, "address already in use", "another kubectl bastion serve")
	addresses := regexp.MustCompile(`(?m)127\.0\.0\.1:2\d{4}$`).FindAllString(serving.Output.String(), -1)
	expect.Equal(t, len(addresses), 4)
	expect.Equal(t, exchange(t, addresses[3], "forward"), "FORWARD")
	stop(t, serving)
	expectClosed(t, addresses[0])

	// Another cluster, in another order, moves no port.
	u.write(".kube/config", contextsOf(t, first, entry{"added", "127.0.0.1:4", closedPort}, west, east))
	serving, _ = u.serve(flags...)
	expect.Contains(t, serving.Output.String(), addresses...)
	expect.OK(t, u.sh("mv .kube away; kubectl --kubeconfig copy --context east get --raw /; kubectl --kubeconfig ide get --raw /; mv away .kube"), "<east><west>")
	stop(t, serving)
}

func overwritesOnlyItsOwn(u *user) {
	t := u.t
	cable := u.cable()
	u.write(".kube/config", withBastion(adminKubeconfig(), "bastion"))
	serving, _ := u.serve("--write-kubeconfig", "own", "--mode", "proxy")
	expect.OK(t, u.sh("kubectl --kubeconfig own get namespace default; grep proxy-url own"))
	stop(t, serving)

	expect.OK(t, u.sh(`cp own copied; ln -s own link; : >empty; echo notes >text; mkdir folder
		kubectl --kubeconfig own config set-credentials new --token precious`))
	before := expect.OK(t, u.sh("cksum .kube/config own copied empty text"))
	for _, file := range []string{".kube/config", "copied", "link", "empty", "text", "folder"} {
		expect.Error(t, u.sh(`kubectl-bastion serve --write-kubeconfig "$1"`, file),
			1, "serve did not write it", "does not exist yet")
	}
	expect.Error(t, u.sh("kubectl-bastion serve --write-kubeconfig own"), 1, "has been edited", "rm "+u.path("own"))
	expect.Error(t, u.sh("kubectl-bastion serve --write-kubeconfig absent/file"),
		1, "no such file", "a folder of your own")
	expect.Error(t, u.sh("kubectl-bastion serve --write-kubeconfig -"), 2, "never printed", "name a file")
	expect.Equal(t, expect.OK(t, u.sh("cksum .kube/config own copied empty text")), before)
	expect.Equal(t, cable.Dials(), 1)
}

func servesAnotherShell(u *user) {
	t := u.t
	gate := u.behindMock(anyKey())
	u.write(".kube/config", contextsOf(t, entry{"down", "127.0.0.1:4", closedPort}, entry{"far", privateAddress, "gate"}))
	serving, line := u.serve()
	expect.Output(t, serving.Output, "warning: .*connection refused")
	expect.Exit(t, u.sh(line+"; kubectl --context down get --raw /"), 1, "tls: internal error")
	expect.OK(t, u.sh(line+"; kubectl config use-context far; kubectl get namespace default; kubectl-bastion run -- true"), "Active")
	expect.Equal(t, gate.Logins.Load(), 1)
	expect.NoError(t, serving.Signal(syscall.SIGKILL))
	serving.Wait()

	// Neither a kill nor a stop moves that shell to another cluster.
	for range 2 {
		serving, again := u.serve()
		expect.Equal(t, again, line)
		expect.Equal(t, expect.OK(t, u.sh(line+"; kubectl config current-context")), "far")
		expect.Contains(t, serving.Output.String(), "other shells stay in context far")
		stop(t, serving)
	}
	u.write(".kube/config", contextsOf(t, entry{"down", "127.0.0.1:4", closedPort}, entry{"near", privateAddress, "gate"}))
	serving, _ = u.serve()
	expect.Exit(t, u.sh(line+"; kubectl config current-context"), 1)
	expect.Contains(t, serving.Output.String(), "other shells have no current context")
	stop(t, serving)
	expect.Error(t, u.sh("kubectl-bastion serve -L 15432:127.0.0.1:4"),
		1, "would follow your current context", "give --context NAME")
	expect.Equal(t, expect.OK(t, u.sh("find "+scopesFolder+" -type f -size +0")), "")
	expect.Error(t, u.sh("kubectl-bastion serve --single-context"), 1, "connection refused", "ssh -v")
}

// The two clusters have one address, and the restart selects the other, so a command could be led astray.
func healsANestedCommand(u *user) {
	t := u.t
	east, eastGate := u.site("east", privateAddress, anyKey())
	west, westGate := u.site("west", privateAddress, anyKey())
	u.write(".kube/config", contextsOf(t, east, west))
	serving, line := u.serve("--context", "east")
	const ask = `while read -r round; do echo "$round: $(kubectl get --raw / 2>&1)"; done`
	nested := map[string]*shell.Terminal{}
	for _, name := range []string{"east", "west"} {
		const run = `; exec kubectl-bastion run --context "$0" --single-context -- sh -c "$1"`
		nested[name] = u.OnTerminal(t.Context(), "sh", "-ec", line+run, name, ask)
	}
	expectAnswers := func(round, pattern string) {
		for name, command := range nested {
			command.Type(round + "\n")
			answer := expect.Output(t, command.Output, round+`: (.*)\n`)[1]
			expect.Contains(t, answer, strings.ReplaceAll(pattern, "NAME", name))
		}
	}
	expectAnswers("before", "<NAME>")
	stop(t, serving)
	expectAnswers("stopped", "kubectl bastion serve is not running")
	serving, _ = u.serve("--context", "west")
	expectAnswers("after", "<NAME>")
	expect.Equal(t, []int32{eastGate.Logins.Load(), westGate.Logins.Load()}, []int32{2, 2})
	for _, command := range nested {
		command.Type("\x04")
		expect.Exit(t, command.Wait(), 0)
	}
	stop(t, serving)
}

func leavesOutTheCurrentContext(u *user) {
	t := u.t
	far, _ := u.site("far", privateAddress, anyKey())
	u.write("far", contextsOf(t, far))
	u = u.with("KUBECONFIG=current:far")
	current := withBastion(adminKubeconfig(), "bastion")
	for cause, kubeconfig := range map[string]string{
		"auth-provider":    asUser(current, "{auth-provider: {name: oidc, config: {refresh-token: once}}}"),
		"only https":       strings.Replace(current, "https://", "http://", 1),
		`"a b" (saved for`: withBastion(adminKubeconfig(), "a b"),
	} {
		u.write("current", kubeconfig)
		serving, line := u.serve()
		expect.OK(t, u.sh(line+"; kubectl --context far get --raw /"), "<far>")
		stop(t, serving)
		expect.Contains(t, serving.Output.String(), "context "+currentContext+" is left out", cause)
		expect.Error(t, u.sh(`kubectl-bastion serve --context "$1"`, currentContext), 1, cause, "")
	}
}

func healsWithAPrompt(u *user) {
	t := u.t
	gate := u.behindMock(byCode())
	cable, err := sshd.NewCable(t.Context(), "127.0.0.1", gate.Address)
	expect.NoError(t, err)
	u.sshConfig("Host gate", " Port "+cable.Port, " HostKeyAlias gate")
	u.write(".ssh/known_hosts", u.read(".ssh/known_hosts")+"gate "+gate.HostKey.Public+"\n")

	terminal := u.OnTerminal(t.Context(), "kubectl-bastion", "serve")
	expect.Output(t, terminal.Output, "Code:")
	terminal.Type("42\n")
	line := expect.Output(t, terminal.Output, pastedLine+`[\x1b\r]`)[1]
	cable.Cut(gate.Address)
	expect.Output(t, terminal.Output, "is down")
	client := u.Start(t.Context(), "sh", "-ec", line+"; kubectl get namespace default")
	expect.Output(t, terminal.Output, `(?s)is down.*Code:`)
	terminal.Type("42\n")
	expect.OK(t, client.Wait(), "Active")
	terminal.Type("\x03")
	expect.Equal(t, strings.Count(expect.Exit(t, terminal.Wait(), 0).Output, "is back"), 1)
}

// A stopped process sees the clock jump, as after a sleep. The keepalives here would take hours.
func TestLinkIsTestedWhenTheComputerWakes(t *testing.T) {
	u := newUser(t)
	u.needsFullRun()
	u.sshConfig("ServerAliveInterval 3600")
	cable := u.cable()
	process, got := u.hold("$A_ADDR", "--ssh-timeout", roomyTimeout, "-L", "A="+echoServer(t))
	expect.NoError(t, process.Signal(syscall.SIGSTOP))
	cable.Silence()
	expect.OK(t, u.sh("sleep 12")) // the sleep is the subject
	expect.NoError(t, process.Signal(syscall.SIGCONT))
	expect.Output(t, process.Output, "is down")
	expect.Equal(t, exchange(t, got[0], "awake"), "AWAKE")
}

func TestManualsSystemdUnitIsValid(t *testing.T) {
	u := newUser(t)
	if u.sh("command -v systemd-analyze").Code != 0 {
		t.Skip("there is no systemd here")
	}
	unit := strings.ReplaceAll(recipe(t, "A tunnel that starts with your session")[0], "%h/.krew/bin", pluginsBin)
	result := u.with("XDG_RUNTIME_DIR="+u.Dir).sh(`systemd-analyze --user verify "$1"`, u.write("bastion.service", unit))
	expect.Lacks(t, expect.Exit(t, result, 0).Output, "bastion.service")
}
