//go:build loopback

package loopback

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/kubectl-belay/belay/test/internal/expect"
)

func TestKubectlNeedsNoDash(t *testing.T) {
	u := newUser(t)
	expect.OK(t, u.kubectl("bastion", "get", "namespace", "default", "-o", "name", "--via", "bastion"),
		"namespace/default")
	expect.OK(t, u.kubectl("bastion", "-J", "bastion", "kubeconfig-audit"))
	expect.Equal(t, u.loginsTo(u.bastion, api.Address), 2)
	expect.OK(t, u.with("BELAY_COMPLETION_TIMEOUT=2m").sh("kubectl-bastion __complete desc"), "describe")
	expect.Exit(t, u.kubectl("bastion", "-J", "bastion", "newer-verb"), 1, `unknown command "newer-verb"`)
}

var ownLines = regexp.MustCompile(`(?m)^(error: the bastion|hint: |Still logging in).*\n`)

func TestFailedTunnelLeavesNoTraceOfKubectl(t *testing.T) {
	u := newUser(t)
	// The login ends only after a later kubectl has run twice, so one that could act has had the time.
	verdict := make(chan struct{})
	u.behindMock(ssh.ServerConfig{PublicKeyCallback: func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) {
		<-verdict
		return nil, errors.New("no")
	}})
	u.write("plugin", asUser(u.read(".kube/config"),
		"{exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: touch, args: [ran]}}"))
	lines := []string{
		"get nodes", "get nodes -o no-such-format", "get -f -", "apply -f -", "get nodes -v 9", "get --help",
		"get nodes --profile cpu --profile-output ran", "--kubeconfig plugin get nodes",
	}
	var waits []func() (result string)
	for _, line := range lines {
		process := u.Feeding("input").Start(t.Context(), "sh", "-c", "kubectl-bastion "+line+`; echo "$? $(cat)"`)
		waits = append(waits, func() string {
			result := process.Wait()
			said := ownLines.ReplaceAllString(result.Stderr, "")
			return fmt.Sprintf("%s: %s, %d errors, and %q", line, strings.TrimSpace(result.Stdout), strings.Count(result.Stderr, "error: "), said)
		})
	}
	expect.OK(t, u.sh("kubectl version --client; kubectl version --client"))
	close(verdict)
	for i, wait := range waits {
		expect.Equal(t, wait(), lines[i]+`: 125 input, 1 errors, and ""`)
	}
	expect.Lacks(t, expect.OK(t, u.sh("ls")), "ran")
}

func TestKubectlStartsDuringTheLogin(t *testing.T) {
	u := newUser(t)
	started := make(phone)
	u.behindMock(byChallenge(func(ssh.KeyboardInteractiveChallenge) error {
		started.await(t)
		return nil
	}))
	process := u.Start(t.Context(), "sh", "-c", `echo "$$."; exec kubectl-bastion get pod absent`)
	plugin := expect.Output(t, process.Output, `(\d+)\.`)[1]
	expect.Eventually(t, func() error { return u.sh(`ps -A -o ppid=,args= | grep -q "^ *$1 kubectl get pod"`, plugin).Err() })
	started.approve()
	expect.Equal(t, strings.Count(expect.Exit(t, process.Wait(), 1).Stderr, `pods "absent" not found`), 1)
}
