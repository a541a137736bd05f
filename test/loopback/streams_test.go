//go:build loopback

package loopback

import (
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/pki"
	"github.com/kubectl-belay/belay/test/internal/shell"
)

type stream string

const (
	stdout stream = "stdout"
	stderr stream = "stderr"
)

// withBrokenPipe runs a script, one of whose streams is a pipe that nobody reads any more.
func (u *user) withBrokenPipe(broken stream, script string) shell.Result {
	reader, writer, err := os.Pipe()
	expect.NoError(u.t, err)
	defer writer.Close()
	expect.NoError(u.t, reader.Close())

	var other strings.Builder
	command := u.Command(u.t.Context(), "sh", "-c", script)
	command.Stdout, command.Stderr = writer, &other
	if broken == stderr {
		command.Stdout, command.Stderr = &other, writer
	}
	_ = command.Run() // the status says it
	return shell.Result{Args: []string{script}, Code: command.ProcessState.ExitCode(), Output: other.String()}
}

func TestOutputThatCannotBeWrittenIsAnError(t *testing.T) {
	u := newUser(t)
	for line, status := range map[string]int{
		"bastion list -o json":        1,
		"bastion check --via bastion": 1,
		"bastion --help":              125,
		"kubeconfig-audit -o json":    2,
		"kubeconfig-audit":            2,
		"kubeconfig-audit --version":  2,
		"teardown help node":          1,
		"teardown node absent --ignore-not-found --skip-host --dry-run -o json": 1,
	} {
		const cause = "error: cannot write to the standard output: "
		if runtime.GOOS == "linux" {
			expect.Exit(t, u.sh("kubectl "+line+" >/dev/full"), status, cause+"no space left on device")
		}
		expect.Exit(t, u.withBrokenPipe(stdout, "kubectl "+line), status, cause+"broken pipe")
	}
}

func TestLostOutputKeepsTheStatusOfACommandThatFailed(t *testing.T) {
	u := newUser(t)
	result := u.withBrokenPipe(stdout, "kubectl teardown node absent --skip-host --yes -o json")
	expect.Exit(t, result, 3, "cannot write to the standard output")
}

func TestBastionOutlivesABrokenStderrAndCleansUp(t *testing.T) {
	u := newUser(t).with("HELM_KUBECONTEXT=warned-of")
	const run = "kubectl bastion run --via bastion --flatten -- "
	expect.Exit(t, u.withBrokenPipe(stderr, run+"kubectl get namespace default"), 0, "Active")
	// This one is warned of after the command, too.
	expect.Exit(t, u.withBrokenPipe(stderr, run+"kubectl config set-credentials new --token kept"), 0)
	expect.Exit(t, u.withBrokenPipe(stderr, run+"no-such-program"), 127)
	expect.Exit(t, u.sh(run+"true 2>&-"), 0)
	expect.Equal(t, expect.OK(t, u.sh("ls -A "+scopesFolder)), "")
}

func TestCommandStillDiesOfABrokenPipe(t *testing.T) {
	u := newUser(t)
	result := u.withBrokenPipe(stdout, "kubectl bastion run --via bastion -- yes")
	expect.Equal(t, expect.Exit(t, result, 128+int(syscall.SIGPIPE)).Output, "")
}

func TestTeardownFinishesWhicheverStreamIsBroken(t *testing.T) {
	u := newUser(t)
	for broken, status := range map[stream]int{stderr: 0, stdout: 1} {
		name := "broken-" + string(broken)
		doomed := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
		_, err := api.Client.CoreV1().Nodes().Create(t.Context(), doomed, metav1.CreateOptions{})
		expect.NoError(t, err)
		expect.Exit(t, u.withBrokenPipe(broken, "kubectl teardown node --skip-host --yes "+name), status)
		expect.Exit(t, u.kubectl("get", "node", name), 1, "NotFound")
	}
}

func TestRepairFinishesWhicheverStreamIsBroken(t *testing.T) {
	u := newUser(t)
	u.write("fresh", adminKubeconfig())
	for broken, status := range map[stream]int{stderr: 0, stdout: 2} {
		u.write(".kube/config", pki.FromEarlierCluster(api.URL()))
		expect.Exit(t, u.withBrokenPipe(broken, "kubectl kubeconfig-audit fix --from fresh --yes"), status)
		expect.OK(t, u.kubectl("get", "namespace", "default"), "Active")
	}
}
