//go:build loopback

package loopback

import (
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
)

func TestHelpIsTheSameOnATerminal(t *testing.T) {
	forEachPlugin(t, func(t *testing.T, u *user, p plugin) {
		piped := expect.OK(t, u.kubectl(p.name, "--help"), "Usage:\n  kubectl "+p.name)
		onTerminal := u.OnTerminal(t.Context(), "kubectl", p.name, "--help").Wait().Output
		expect.Equal(t, strings.TrimSpace(strings.ReplaceAll(onTerminal, "\r", "")), piped)
	})
}

func TestCausesBreakBetweenWordsOnATerminalOnly(t *testing.T) {
	u := newUser(t)
	for command, broken := range map[string]string{"bastion check": ":1:\r\n    connection refused", "kubeconfig-audit": "cannot\r\n    connect to"} {
		line := strings.Fields("kubectl " + command + " --via " + closedPort)
		expect.Contains(t, u.Run(t.Context(), line...).Stdout, "cannot connect to 127.0.0.1:1: connection refused")
		expect.Contains(t, u.OnTerminal(t.Context(), line...).Wait().Output, broken)
	}
}
