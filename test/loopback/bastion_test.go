//go:build loopback

package loopback

import (
	"fmt"
	"net"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/apiserver"
	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/shell"
)

const scopesFolder = ".local/state/belay/scopes"

func scoped(script string) []string {
	return []string{"kubectl", "bastion", "run", "--via", "bastion", "--", "sh", "-ec", script}
}

func (u *user) inScope(script string) shell.Result { return u.Run(u.t.Context(), scoped(script)...) }

func TestNoBastionIsKnown(t *testing.T) {
	u := newUser(t)
	expect.Error(t, u.kubectl("bastion", "--", "get", "nodes"),
		125, `no bastion is known for cluster "kubernetes"`, "kubectl bastion set DEST")
}

func TestCommandDoesNotStartUntilTheServerAnswers(t *testing.T) {
	u := newUser(t)
	u.write(".kube/config", strings.Replace(adminKubeconfig(), api.Address, closedPort, 1))
	expect.Error(t, u.inScope("echo ran"), 125, "cannot reach 127.0.0.1:1: Connection refused", "API server is up")
}

func TestUnsupportedClusterIsRefusedFirst(t *testing.T) {
	u := newUser(t)
	u.write(".kube/config", strings.Replace(adminKubeconfig(), "https://", "http://", 1))
	expect.Error(t, u.inScope("echo ran"), 125, "only https is tunnelled", ".kube/config:5")
	u.write(".kube/config", strings.Replace(adminKubeconfig(), "    server:", "    proxy-url: http://127.0.0.1:1\n    server:", 1))
	expect.Error(t, u.inScope("echo ran"), 125, "proxy-url of its own", "--via none")
}

func TestExitStatusIsTheCommands(t *testing.T) {
	u := newUser(t)
	expect.Equal(t, expect.Exit(t, u.inScope("exit 7"), 7).Output, "")
	expect.Exit(t, u.inScope("kill -TERM $$"), 128+int(syscall.SIGTERM))
	expect.Exit(t, u.kubectl("bastion", "--via", "bastion", "--", "get", "pod", "absent"), 1, "NotFound")
	expect.Error(t, u.kubectl("bastion", "run", "--via", "bastion", "--", "no-such-program"),
		127, "was not found", "PATH")
	expect.Error(t, u.kubectl("bastion", "run", "--via", "bastion", "--", u.write("text", "")),
		126, "cannot run: permission denied", "executable")
}

func TestStdinReachesKubectl(t *testing.T) {
	u := newUser(t)
	u.Shell = u.Feeding("{apiVersion: v1, kind: ConfigMap, metadata: {name: from-stdin}}")
	expect.OK(t, u.kubectl("bastion", "--via", "bastion", "--", "create", "--dry-run=server", "-f", "-"),
		"configmap/from-stdin created")
}

func TestWithoutACommandRunOpensTheShell(t *testing.T) {
	u := newUser(t)
	terminal := u.With("SHELL=/bin/sh").OnTerminal(t.Context(), "kubectl", "bastion", "run", "--via", "bastion")
	expect.Output(t, terminal.Output, "Type exit")
	terminal.Type("kubectl get namespace default -o name; stty size; exit 4\n")
	expect.Exit(t, terminal.Wait(), 4, "namespace/default", "24 80")
}

func TestCommandGetsItsVariables(t *testing.T) {
	u := newUser(t)
	got := map[string]string{}
	for line := range strings.SplitSeq(expect.OK(t, u.inScope("env")), "\n") {
		name, value, _ := strings.Cut(line, "=")
		got[name] = value
	}
	overlay, proxy := got["KUBECTL_BASTION_OVERLAY"], got["KUBECTL_BASTION_PROXY"]
	expect.Contains(t, overlay, u.path(scopesFolder))
	expect.Contains(t, proxy, "http://127.0.0.1:")
	for name, want := range map[string]string{
		"KUBECONFIG":              overlay + ":" + u.path(".kube/config") + ":" + overlay,
		"KUBECTL_BASTION_CONTEXT": currentContext, "K8S_AUTH_CONTEXT": currentContext,
		"K8S_AUTH_PROXY": proxy, "KUBE_PROXY_URL": proxy, "HTTPS_PROXY": "",
	} {
		expect.Equal(t, name+"="+got[name], name+"="+want)
	}
}

func TestOverlayIsPrivateAndHoldsNoCredentials(t *testing.T) {
	u := newUser(t)
	overlay := expect.OK(t, u.inScope(`ls -l "$KUBECTL_BASTION_OVERLAY"; cat "$KUBECTL_BASTION_OVERLAY"`))
	expect.Contains(t, overlay, "-rw-------", "server: "+api.URL(), "proxy-url: http://127.0.0.1:", "certificate-authority-data")
	expect.Lacks(t, overlay, "client-", "insecure")
	expect.Equal(t, u.read(".kube/config"), adminKubeconfig())
	expect.Equal(t, expect.OK(t, u.sh("ls -A "+scopesFolder)), "")
}

func TestWhatIsSavedIntoTheOverlayIsKept(t *testing.T) {
	u := newUser(t)
	expect.Equal(t, expect.Exit(t, u.inScope("kubectl config set-context --current --namespace shop"), 0).Stderr, "")
	result := expect.Exit(t, u.inScope("kubectl config set-credentials new --token precious"), 0, "warning:", "a copy is in ~/.local/state/belay/kept/")
	expect.Lacks(t, result.Output, "precious")
	expect.OK(t, u.sh("cat .local/state/belay/kept/*"), "precious")
	expect.Equal(t, u.read(".kube/config"), adminKubeconfig())
}

func TestKubectlsOwnFlagsSelectWhatIsTunnelled(t *testing.T) {
	u := newUser(t)
	gate := u.behindMock(anyKey())
	u.write("other", strings.ReplaceAll(u.read(".kube/config"), "kubernetes", "other"))
	u.write(".kube/config", adminKubeconfig())
	both := u.with("KUBECONFIG=.kube/config:other")
	for _, flag := range [][]string{{"--kubeconfig", "other"}, {"--context=other-admin@other"}, {"--cluster", "other"}} {
		expect.OK(t, both.kubectl(append([]string{"bastion", "--", "get", "--raw", "/api"}, flag...)...))
	}
	expect.Equal(t, gate.Logins.Load(), 3)
}

func TestKubectlCannotGoRoundTheTunnel(t *testing.T) {
	u := newUser(t)
	for _, args := range [][]string{{"--", "get", "nodes", "--server", api.URL()}, {"--", "get", "nodes", "-s" + api.URL()}, {"-s", api.URL(), "--", "get", "nodes"}} {
		expect.Error(t, u.kubectl(append([]string{"bastion", "--via", "bastion"}, args...)...),
			125, "--server would take kubectl round the tunnel", "--context")
	}
}

func TestFlagsBeforeTheDashReachKubectl(t *testing.T) {
	u := newUser(t).with("KUBECTL_BASTION=bastion")
	expect.OK(t, u.kubectl("bastion", "--as", "alice", "--", "auth", "whoami"), "alice")
	expect.Exit(t, u.kubectl("bastion", "-n", "shop", "--", "get", "pods"), 0, "in shop namespace")
	expect.Exit(t, u.kubectl("bastion", "run", "-n", "shop", "--", "kubectl", "get", "pods"), 0, "in shop namespace")
	result := u.kubectl("bastion", "run", "--token", apiserver.AdminToken, "--", "true")
	expect.Error(t, result, 125, "--token cannot be handed on", "kubeconfig")
	expect.Lacks(t, result.Output, apiserver.AdminToken)
}

func TestConfigRunsOnTheUsersFilesWithNoTunnel(t *testing.T) {
	u := newUser(t)
	expect.OK(t, u.kubectl("bastion", "--via", closedPort, "--", "config", "set-context", "--current", "--namespace", "shop"))
	expect.Contains(t, u.read(".kube/config"), "namespace: shop")
	expect.Lacks(t, expect.OK(t, u.inScope("kubectl bastion -- config view")), "proxy-url")
}

// cleanUpOn is a command that still needs the cluster after a signal.
const cleanUpOn = `trap 'echo "got it"; kubectl get namespace default -o name; exit 9' %s; echo ready; while :; do sleep 0.05 || :; done`

func TestSignalsReachTheCommandAndTheTunnelOutlivesThem(t *testing.T) {
	u := newUser(t)
	for name, signal := range map[string]syscall.Signal{"INT": syscall.SIGINT, "TERM": syscall.SIGTERM, "HUP": syscall.SIGHUP} {
		process := u.Start(t.Context(), scoped(fmt.Sprintf(cleanUpOn, name))...)
		expect.Output(t, process.Output, "ready")
		expect.NoError(t, process.Signal(signal))
		expect.Exit(t, process.Wait(), 9, "namespace/default")
	}
}

func TestCtrlCReachesTheCommandOnce(t *testing.T) {
	u := newUser(t)
	u.sshConfig("Host bastion", " ProxyCommand ssh -W %h:%p ssh://"+u.knownSSHD().Address)
	terminal := u.OnTerminal(t.Context(), scoped(fmt.Sprintf(cleanUpOn, "INT"))...)
	expect.Output(t, terminal.Output, "ready")
	terminal.Type("\x03")
	result := expect.Exit(t, terminal.Wait(), 9, "namespace/default")
	expect.Equal(t, strings.Count(result.Output, "got it"), 1)
}

func TestKillLeavesNoPortAndTheNextRunSweeps(t *testing.T) {
	u := newUser(t)
	process := u.Start(t.Context(), scoped(`echo "$KUBECTL_BASTION_PROXY $$."; exec sleep 300 >/dev/null 2>&1`)...)
	match := expect.Output(t, process.Output, `http://(\S+) (\d+)\.`)
	expect.OK(t, u.inScope("true"))
	expect.Contains(t, expect.OK(t, u.sh("ls "+scopesFolder)), ".kubeconfig")

	expect.NoError(t, process.Signal(syscall.SIGKILL))
	process.Wait()
	if conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", match[1]); err == nil {
		_ = conn.Close()
		t.Fatal("the port is still open")
	}
	if runtime.GOOS == "linux" {
		expect.Eventually(t, func() error { return u.sh(`! grep -qs 'State:.[^Z]' /proc/$1/status`, match[2]).Err() })
	}
	expect.OK(t, u.inScope("true"))
	expect.Equal(t, expect.OK(t, u.sh("ls -A "+scopesFolder)), "")
}

func TestScopeInsideAScopeKeepsTheChosenContext(t *testing.T) {
	u := newUser(t)
	u.write("other", strings.ReplaceAll(adminKubeconfig(), "kubernetes", "other"))
	inner := `echo "$KUBECTL_BASTION_CONTEXT"; [ "$KUBECTL_BASTION_PROXY" = "$0" ] && kubectl get pods`
	result := u.with("KUBECONFIG=.kube/config:other").kubectl("bastion", "run", "--via", "bastion", "--context", "other-admin@other", "-n", "shop",
		"--", "sh", "-c", `cd /; kubectl bastion run -- sh -c "$0" "$KUBECTL_BASTION_PROXY"`, inner)
	expect.Exit(t, result, 0, "other-admin@other", "in shop namespace")
}

func TestKubercDefaultCannotOverrideAGivenContext(t *testing.T) {
	u := newUser(t)
	u.write("other", strings.ReplaceAll(strings.Replace(adminKubeconfig(), api.Address, closedPort, 1), "kubernetes", "other"))
	u.write(".kube/kuberc", "apiVersion: kubectl.config.k8s.io/v1beta1\nkind: Preference\ndefaults: [{command: get, options: [{name: context, default: other-admin@other}]}]\n")
	u = u.with("KUBECONFIG=.kube/config:other")
	expect.Exit(t, u.kubectl("get", "namespace", "default"), 1, closedPort)
	expect.OK(t, u.kubectl("bastion", "--via", "bastion", "--context", currentContext, "--", "get", "namespace", "default"))
}

func TestVariableThatLeadsRoundTheTunnelGetsAWarning(t *testing.T) {
	expect.OK(t, newUser(t).with("HELM_KUBECONTEXT=other").inScope("true"), "warning: $HELM_KUBECONTEXT is set")
}

func TestWaitingProxyCommandIsQuotedAtTheDeadline(t *testing.T) {
	u := newUser(t)
	u.sshConfig("Host bastion", " ProxyCommand sh -c 'echo open your browser >&2; exec sleep 60'")
	result := u.kubectl("bastion", "run", "--via", "bastion", "--ssh-timeout", roomyTimeout, "--", "true")
	expect.Exit(t, result, 125, "its ProxyCommand said: open your browser", "allow longer with --ssh-timeout")
}
