//go:build lab

package lab_test

import (
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	labs "github.com/kubectl-belay/belay/test/internal/lab"
	"github.com/kubectl-belay/belay/test/internal/pki"
)

func staleKubeconfig(t *testing.T, name string) (content string, read func() string) {
	content = "# kept\n" + strings.ReplaceAll(pki.FromEarlierCluster(labs.Server), "kubernetes-admin@kubernetes", "prod")
	expect.NoError(t, lab.WriteFile(name, content))
	return content, func() string { return expect.Exit(t, workstation().Run(t.Context(), "cat", name), 0).Stdout }
}

func TestFixFromHostMendsAnEarlierClustersKubeconfig(t *testing.T) {
	stale, read := staleKubeconfig(t, "from-host.conf")
	fix := func(flags ...string) []string {
		return append([]string{"kubeconfig-audit", "fix", "from-host.conf", "--yes", "--timeout=1m"}, flags...)
	}
	expect.Exit(t, kubectl(t, fix("--from-host", "node1")...), 1, "node1 has no /etc/kubernetes/admin.conf")
	// Only the bastion's key is known here, so cp1 cannot be a source of trust.
	expect.OK(t, workstation().Script(t.Context(), "grep -v cp1 .ssh/known_hosts >without-cp1"))
	expect.Exit(t, kubectl(t, fix("--from-host", "cp1", "--ssh-known-hosts", "without-cp1")...), 1, "host key is not known", "--ssh-accept-new")
	expect.Equal(t, read(), stale)

	result := expect.Exit(t, kubectl(t, fix("--from-host", "cp1")...), 0, `take the client certificate of "kubernetes-admin"`)
	t.Log(result.Output)
	expect.Lacks(t, result.Output, "LS0tLS1")
	expect.Contains(t, read(), "# kept\n", "name: prod\n")
	expect.OK(t, kubectl(t, "bastion", "--kubeconfig", "from-host.conf", "--", "get", "nodes"), "cp1")
	expect.OK(t, kubectl(t, "kubeconfig-audit", "undo", "from-host.conf", "--yes"))
	expect.Equal(t, read(), stale)
}

func TestFixFromHostMakesNoViewerTheAdministrator(t *testing.T) {
	ca := pki.NewCA("kubernetes")
	viewer := pki.Kubeconfig(labs.Server, ca, ca.Issue(pki.Request{Name: "alice", Groups: []string{"viewers"}}))
	expect.NoError(t, lab.WriteFile("viewer.conf", viewer))
	fix := []string{"kubeconfig-audit", "fix", "viewer.conf", "--yes", "--timeout=1m", "--from-host", "cp1"}
	expect.Exit(t, kubectl(t, fix...), 1, "alice", "kubernetes-admin", "--allow-identity-change")
	expect.Equal(t, onWorkstation(t, "cat viewer.conf"), strings.TrimSpace(viewer))
	expect.OK(t, kubectl(t, append(fix, "--allow-identity-change")...))
	expect.OK(t, kubectl(t, "bastion", "--kubeconfig", "viewer.conf", "--", "auth", "whoami"), "kubernetes-admin")
}

func TestFixTakesKubeadmsOwnPin(t *testing.T) {
	staleKubeconfig(t, "pinned.conf")
	words := strings.Fields(on(t, "cp1", "kubeadm token create --print-join-command --ttl 1m"))
	pin := words[len(words)-1]
	t.Log(expect.Exit(t, kubectl(t, "kubeconfig-audit", "pinned.conf", "--timeout=1m"), 1, "ca-mismatch", "live   "+pin[:15]).Output)
	expect.Exit(t, kubectl(t, "kubeconfig-audit", "fix", "pinned.conf", "--yes", "--timeout=1m", "--ca-hash", pin), 1, "the credential is still rejected")
	expect.Exit(t, kubectl(t, "kubeconfig-audit", "pinned.conf", "--timeout=1m"), 1, "client-cert-rejected")
}

func TestRenewFromHostKeepsAViewerAfterARebuild(t *testing.T) {
	ca := pki.NewCA("kubernetes")
	viewer := pki.Kubeconfig(labs.Server, ca, ca.Issue(pki.Request{Name: "alice", Groups: []string{"viewers"}}))
	expect.NoError(t, lab.WriteFile("renewed.conf", viewer))
	renew := kubectl(t, "kubeconfig-audit", "renew", "renewed.conf", "--yes", "--timeout=1m", "--from-host", "cp1")
	t.Log(expect.OK(t, renew, `the name "alice" and the groups ["viewers"]`, "take the CA", "is done"))
	whoami := kubectl(t, "bastion", "--kubeconfig", "renewed.conf", "--", "auth", "whoami")
	expect.Lacks(t, expect.OK(t, whoami, "alice", "viewers"), "admin")
	admin(t, "delete", "csr", "--field-selector=spec.signerName=kubernetes.io/kube-apiserver-client")
}

func TestImportFromHostTakesASudoPasswordAndSavesTheBastion(t *testing.T) {
	on(t, "cp1", `echo 'ops:open sesame' | chpasswd; echo 'ops ALL=(ALL) ALL' >/etc/sudoers.d/ops`)
	afterwards(t, "cp1", `echo 'ops ALL=(ALL) NOPASSWD:ALL' >/etc/sudoers.d/ops`)
	add := []string{"kubeconfig-audit", "import", "--from-host", "cp1", "--kubeconfig", "imported/config", "--yes", "--timeout=1m"}
	expect.Error(t, kubectl(t, add...), 1, "sudo needs a password", "on a terminal")
	for _, says := range []string{`save the bastion "bastion"`, "already"} {
		terminal := workstation().OnTerminal(t.Context(), append([]string{"kubectl"}, add...)...)
		expect.Output(t, terminal.Output, "Password for sudo on cp1")
		terminal.Type("open sesame\n")
		expect.Exit(t, terminal.Wait(), 0, says)
	}
	// This shell has no $KUBECTL_BASTION, so only the saved one can lead there.
	nodes := lab.Workstation.Run(t.Context(), "kubectl", "bastion", "--kubeconfig", "imported/config", "--", "get", "nodes")
	expect.OK(t, nodes, "cp1")
}
