//go:build lab

package lab_test

import (
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
)

func TestLastControlPlaneAndStrangeHostsAreLeftAsTheyWere(t *testing.T) {
	withWorkers(t)
	before := fingerprint(t, "cp1") + fingerprint(t, "node1")
	expect.Error(t, teardown(t, "node", "cp1", "--yes", "--force"), 3, "last-control-plane: cp1 is the last control plane", "kubectl teardown cluster")
	expect.Error(t, teardown(t, "node", "cp1", "node1", "--yes", "--skip-host", "--allow", "endpoint-loss"), 3, "last-control-plane", "kubectl teardown cluster")
	expect.Error(t, teardown(t, "host", "cp1", "--yes"), 3, "cluster-alive: cp1 is the node cp1", "kubectl teardown node cp1")

	t.Log("what k3s has left does not count beside a kubelet, but its unit does")
	afterwards(t, "node1", "rm -r /var/lib/rancher")
	for _, left := range []string{"mkdir -p /var/lib/rancher/k3s/data", "touch /var/lib/rancher/k3s/data/.lock"} {
		on(t, "node1", left)
		expect.OK(t, teardown(t, "node", "node1", "--dry-run"))
	}
	on(t, "node1", "systemd-run --quiet --collect --unit k3s-agent sleep infinity")
	afterwards(t, "node1", "systemctl stop k3s-agent")
	expect.Error(t, teardown(t, "node", "node1", "--yes"), 3, "unsupported-host: node1 cannot be cleaned: it runs k3s", "--skip-host")

	on(t, "node2", "echo 'Defaults requiretty' >/etc/sudoers.d/tty")
	afterwards(t, "node2", "rm /etc/sudoers.d/tty")
	expect.Error(t, teardown(t, "verify", "node2"), 3, "its sudo is set to requiretty", "!requiretty")
	expect.Equal(t, fingerprint(t, "cp1")+fingerprint(t, "node1"), before)
}

func TestWrongMachineIsRefused(t *testing.T) {
	withWorkers(t)
	before := fingerprint(t, "node1") + fingerprint(t, "node2")
	onNode2 := []string{"node", "node1", "--yes", "--ssh-host", "node2"}
	expect.Error(t, teardown(t, onNode2...), 3, "identity-mismatch: node2 is not node1's machine: its machine ID", "--ssh-host node1=DEST")
	expect.Error(t, teardown(t, "node", "node1", "--yes", "--ssh-host", "node1=10.201.0.22:1"), 3, "host-unreachable: SSH to 10.201.0.22:1", "--skip-host")
	expect.Error(t, teardown(t, "node", "node1", "--yes", "--ssh-user", "stranger"), 3, "the login as stranger was rejected", "--ssh-identity")
	expect.Equal(t, fingerprint(t, "node1")+fingerprint(t, "node2"), before)

	// A clone made before the join has the same machine ID.
	on(t, "node2", "echo $1 >/run/cloned; mount --bind /run/cloned /etc/machine-id", on(t, "node1", "cat /etc/machine-id"))
	afterwards(t, "node2", "umount /etc/machine-id")
	expect.Error(t, teardown(t, onNode2...), 3, "its kubelet's certificate is another node's", "--ssh-host")
}

func TestMachineIsReachedAtItsInternalIPThroughTheBastion(t *testing.T) {
	withWorkers(t)
	expect.NoError(t, lab.WriteFile("plain-ssh-config", "User ops\n"))
	plan := teardown(t, "node", "node1", "--dry-run", "--verbose", "--ssh-config", "plain-ssh-config", "--via", "10.200.0.1")
	expect.OK(t, plan, "Plan for node1, at 10.201.0.21:", "kubelet kubelet.service")
	// Inside a bastion command, the route and its ssh_config come from there.
	nested := lab.Workstation.Script(t.Context(), "kubectl bastion run --ssh-config plain-ssh-config --via 10.200.0.1 -- kubectl teardown node node1 --dry-run --verbose")
	expect.OK(t, nested, "Plan for node1, at 10.201.0.21:", "kubelet kubelet.service")
}

func TestSudoPasswordIsAskedForOnce(t *testing.T) {
	withWorkers(t)
	for _, host := range []string{"node1", "node2"} {
		on(t, host, `echo 'ops:touch /tmp/ran' | chpasswd; echo 'ops ALL=(ALL) ALL' >/etc/sudoers.d/ops`)
		afterwards(t, host, `echo 'ops ALL=(ALL) NOPASSWD:ALL' >/etc/sudoers.d/ops`)
	}
	expect.Error(t, teardown(t, "node", "node1", "--yes"), 3, "forbidden: node1: the login cannot become root: sudo needs a password", "terminal")
	typing := func(password string, args ...string) (string, int) {
		terminal := workstation().OnTerminal(t.Context(), append([]string{"kubectl", "teardown", "node", "--yes"}, args...)...)
		expect.Output(t, terminal.Output, "Password for sudo on node")
		terminal.Type(password + "\n")
		result := terminal.Wait()
		return result.Output, result.Code
	}
	output, code := typing("wrong", "node1")
	expect.Contains(t, output, "sudo rejected the password")
	expect.Equal(t, code, 3)
	output, code = typing("touch /tmp/ran", "node1", "node2", "--trace")
	expect.Contains(t, output, "torn down and verified", "trace: node2: take_claim", "trace: node1: delete_inside /etc/kubernetes ")
	expect.Lacks(t, output, "/tmp/ran", "BEGIN", "LS0tLS1")
	expect.Equal(t, []int{code, strings.Count(output, "Password for")}, []int{0, 1})
	on(t, "node1", "[ ! -e /tmp/ran ]")
}
