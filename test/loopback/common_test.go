//go:build loopback

package loopback

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/shell"
)

// plugin is one of the three, with a job that needs the API server and changes nothing.
type plugin struct {
	name string
	job  []string
	// badInput is its exit status for a mistake on this machine, and noBastion for a failed connection.
	badInput, noBastion int
}

var plugins = []plugin{
	{name: "bastion", job: []string{"--", "get", "namespace", "default"}, badInput: 125, noBastion: 125},
	{name: "kubeconfig-audit", badInput: 2, noBastion: 1},
	{name: "teardown", job: []string{"node", "absent", "--ignore-not-found", "--skip-host", "--dry-run"}, badInput: 2, noBastion: 3},
}

func (p plugin) line(flags ...string) []string {
	if p.name == "teardown" {
		return slices.Concat([]string{"kubectl", p.name}, p.job, flags)
	}
	return slices.Concat([]string{"kubectl", p.name}, flags, p.job)
}

func (p plugin) run(u *user, flags ...string) shell.Result {
	return u.Run(u.t.Context(), p.line(flags...)...)
}

// expectBastionFailure knows that to the audit it is a finding.
func (p plugin) expectBastionFailure(t *testing.T, result shell.Result, cause, hint string) {
	t.Helper()
	if p.name == "kubeconfig-audit" {
		expect.Exit(t, result, p.noBastion, "bastion-failed", cause, hint)
	} else {
		expect.Error(t, result, p.noBastion, cause, hint)
	}
}

func forEachPlugin(t *testing.T, test func(*testing.T, *user, plugin)) {
	t.Parallel()
	for _, p := range plugins {
		t.Run(p.name, func(t *testing.T) { test(t, newUser(t), p) })
	}
}

func TestBastionComesFromTheFlagThenTheFileThenTheVariable(t *testing.T) {
	forEachPlugin(t, func(t *testing.T, u *user, p plugin) {
		fromVariable, saved := u.knownSSHD(), u.knownSSHD()
		u = u.with("KUBECTL_BASTION=" + fromVariable.Address)
		expect.OK(t, p.run(u))
		expect.OK(t, u.kubectl("bastion", "set", saved.Address))
		expect.OK(t, p.run(u))
		expect.OK(t, p.run(u, "--via", "bastion"))
		expect.OK(t, p.run(u, "-J", "bastion"))
		expect.OK(t, p.run(u, "--via", "none"))
		expect.Equal(t, []int{u.loginsTo(fromVariable, api.Address), u.loginsTo(saved, api.Address), u.loginsTo(u.bastion, api.Address)}, []int{1, 1, 2})
	})
}

func TestErrorsSayWhereTheBastionCameFrom(t *testing.T) {
	forEachPlugin(t, func(t *testing.T, u *user, p plugin) {
		const refused, hint = "cannot connect to 127.0.0.1:1: connection refused", "ssh -v -p 1 127.0.0.1"
		p.expectBastionFailure(t, p.run(u, "--via", closedPort), "(from --via): "+refused, hint)
		p.expectBastionFailure(t, p.run(u.with("KUBECTL_BASTION="+closedPort)), "(from $KUBECTL_BASTION): "+refused, hint)
		expect.OK(t, u.kubectl("bastion", "set", closedPort))
		p.expectBastionFailure(t, p.run(u), `(saved for cluster "kubernetes" in ~/.kube/config): `+refused, hint)
	})
}

func TestMalformedBastionIsRefused(t *testing.T) {
	forEachPlugin(t, func(t *testing.T, u *user, p plugin) {
		for _, dest := range []string{"", "-oProxyCommand=touch ran", "a,,b", "host:port", "$(touch ran)"} {
			expect.Error(t, p.run(u, "--via="+dest), p.badInput, "(from --via) is not valid", "[USER@]HOST[:PORT]")
		}
	})
}

func TestSavedBastionStaysData(t *testing.T) {
	forEachPlugin(t, func(t *testing.T, u *user, p plugin) {
		u.sshConfig("Host *", "  ProxyCommand echo %h %r")
		for _, dest := range []string{"-oProxyCommand=touch ran", "x;touch ran", "`touch ran`@host"} {
			extension := fmt.Sprintf("    extensions: [{name: belay/bastion, extension: {version: 1, via: %q}}]\n    server:", dest)
			u.write(".kube/config", strings.Replace(adminKubeconfig(), "    server:", extension, 1))
			result := p.run(u)
			expect.Contains(t, result.Output, "is not valid", "saved for cluster")
			expect.Lacks(t, expect.OK(t, u.sh("ls")), "ran")
			if result.Code == 0 {
				t.Fatal(result)
			}
		}
	})
}

func TestBadKubeconfigIsNamed(t *testing.T) {
	forEachPlugin(t, func(t *testing.T, u *user, p plugin) {
		expect.Error(t, p.run(u, "--context", "typo"), p.badInput, `no context named "typo"`, currentContext)
		expect.Error(t, p.run(u, "--kubeconfig", "absent"), p.badInput, "no kubeconfig was found at absent", "--kubeconfig FILE")

		// client-go's own message for this file prints the key.
		_, users, _ := strings.Cut(adminKubeconfig(), "users:\n")
		u.write(".kube/config", adminKubeconfig()+users)
		const cause = `the name "kubernetes-admin" is defined twice, on lines 15 and 19`
		result := p.run(u, "--via", "bastion")
		if p.name == "kubeconfig-audit" {
			expect.Exit(t, result, 1, "file-invalid", cause)
		} else {
			expect.Error(t, result, p.badInput, cause, "~/.kube/config")
		}
		if len(result.Output) > 400 {
			t.Errorf("too long to hold no key: %s", result)
		}

		expect.OK(t, u.sh("rm .kube/config"))
		expect.Error(t, p.run(u), p.badInput, "no kubeconfig was found", "$KUBECONFIG")
	})
}

func TestKubectlFlagsChooseTheCluster(t *testing.T) {
	forEachPlugin(t, func(t *testing.T, u *user, p plugin) {
		u.write("other", strings.ReplaceAll(adminKubeconfig(), "kubernetes", "other"))
		u.write(".kube/config", strings.Replace(adminKubeconfig(), api.Address, closedPort, 1))
		both := u.with("KUBECTL_BASTION=bastion", "KUBECONFIG="+u.path(".kube/config")+":absent:"+u.path("other"))
		if result := p.run(both); result.Code == 0 {
			t.Fatalf("the current context should fail: %s", result)
		}
		expect.OK(t, p.run(both, "--kubeconfig", "other"))
		expect.OK(t, p.run(both, "--context", "other-admin@other"))
		expect.OK(t, p.run(both, "--cluster", "other", "--user", "other-admin", "-n", "default", "--request-timeout", "1m"))
	})
}

func TestPluginInsideABastionCommandKeepsItsRoute(t *testing.T) {
	forEachPlugin(t, func(t *testing.T, u *user, p plugin) {
		u = u.underRace()
		expect.OK(t, u.kubectl("bastion", "set", closedPort))
		expect.OK(t, u.kubectl(append([]string{"bastion", "run", "--via", "bastion", "--"}, p.line()...)...))
		expect.Equal(t, u.loginsTo(u.bastion, api.Address), 1)
	})
}

func TestColourIsForTerminalsOnly(t *testing.T) {
	forEachPlugin(t, func(t *testing.T, u *user, p plugin) {
		line := p.line("--context", "typo")
		expect.Contains(t, u.OnTerminal(t.Context(), line...).Wait().Output, "\x1b[31merror:")
		expect.Lacks(t, u.With("NO_COLOR=1").OnTerminal(t.Context(), line...).Wait().Output, "\x1b[31m", "\x1b[1m")
		expect.Lacks(t, u.With("TERM=xterm").Run(t.Context(), line...).Output, "\x1b")
	})
}
