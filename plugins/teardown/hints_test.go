package teardown

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/internal/rootshell"
	"github.com/kubectl-belay/belay/pkg/teardown"
	"github.com/kubectl-belay/belay/plugins/internal/kubeflags"
)

func TestHintAfterAStopFitsItsCause(t *testing.T) {
	for _, c := range []struct {
		step        teardown.Step
		cause       error
		want, never string
	}{
		{teardown.StepUnmount, rootshell.ErrConnectionLost, "once SSH reaches the machine again", "mount"},
		{teardown.StepUnmount, errors.New("it has lost its claim"), "run the same command", "mount"},
		{teardown.StepContainers, rootshell.ErrConnectionLost, "once SSH reaches the machine again", "--timeout"},
		{teardown.StepContainers, rootshell.ErrTooSlow, "containerd does not answer", "--timeout"},
		{teardown.StepContainers, teardown.ErrTimedOut, "a longer --timeout", "containerd"},
	} {
		got := resumeHint(&teardown.StoppedError{Step: c.step, Err: fmt.Errorf("wrapped: %w", c.cause)}, job{})
		if !strings.Contains(got, c.want) || strings.Contains(got, c.never) {
			t.Errorf("%v at %s: %s", c.cause, c.step, got)
		}
	}
}

func TestHintedCommandGetsALoginOnlyWhereItMeansTheSameHost(t *testing.T) {
	w := way{
		cluster: []kubeflags.Given{{Name: "context", Value: "my prod"}},
		login:   []kubeflags.Given{{Name: "ssh-user", Value: "ops"}}, hasBastion: true,
	}
	for hint, want := range map[string]string{
		"kubectl teardown node a.b; or not":      "kubectl teardown node a.b --context 'my prod' --ssh-user ops; or not",
		"kubectl teardown node cp3 --skip-host":  "kubectl teardown node cp3 --skip-host --context 'my prod'",
		"kubectl teardown node a --context c":    "kubectl teardown node a --ssh-user ops --context c",
		"kubectl get nodes":                      "kubectl bastion --context 'my prod' -- get nodes",
		"kubectl kubeconfig-audit names a cause": "kubectl kubeconfig-audit --context 'my prod' names a cause",
	} {
		if got := w.complete(hint); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
