//go:build lab

package lab_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/programs"
	"github.com/kubectl-belay/belay/test/internal/workload"
)

// networkState leaves out counters, and the built-in chains that accept: using a table makes those.
const networkState = `for firewall in iptables-nft iptables-legacy ip6tables-nft ip6tables-legacy; do
	$firewall-save | sed 's/ \[.*//' | grep -vE '^(#|\*|COMMIT|:[A-Z]+ ACCEPT)' || :
done
nft list tables | grep -vE 'ip6? (filter|nat|mangle)$'; ipset list -name; ip route; ip -o link | cut -d: -f2 | cut -d@ -f1; ls /run/netns /etc/cni/net.d /var/lib/cni/networks/*
cat /proc/sys/net/ipv4/conf/all/route_localnet; ctr -n mine tasks list`

func readFile(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	expect.NoError(t, err)
	return string(content)
}

// runKubeProxy runs the real program until check shows its rules, and leaves them behind as a killed pod would.
func runKubeProxy(t *testing.T, mode, check string) {
	on(t, "node1", `systemd-run --quiet --collect --unit kube-proxy /root/kube-proxy --kubeconfig /root/proxy.conf --conntrack-max-per-core=0 --proxy-mode $1`, mode)
	expect.Eventually(t, func() error { return lab.On("node1").Script(t.Context(), check).Err() })
	on(t, "node1", "systemctl stop kube-proxy")
}

func installKubeProxy(t *testing.T) {
	bin, err := programs.Install(t.Context(), "cluster")
	expect.NoError(t, err)
	expect.OK(t, lab.On("node1").Feeding(readFile(t, filepath.Join(bin, "kube-proxy"))).Run(t.Context(), "install", "/dev/stdin", "/root/kube-proxy"))
	apply(t, "{apiVersion: v1, kind: ServiceAccount, metadata: {name: kube-proxy}}\n---\n"+
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: kube-proxy}, "+
		"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: 'system:node-proxier'}, subjects: [{kind: ServiceAccount, name: kube-proxy, namespace: default}]}")
	on(t, "node1", `cat >/root/proxy.conf <<-END
		current-context: c
		contexts: [{name: c, context: {cluster: c, user: u}}]
		clusters: [{name: c, cluster: {server: "https://api.lab.internal:6443", certificate-authority: /etc/kubernetes/pki/ca.crt}}]
		users: [{name: u, user: {token: $1}}]
		END`, admin(t, "create", "token", "kube-proxy"))
}

func TestPodNetworkGoesAndTheAdministratorsStaysIdentical(t *testing.T) {
	withWorkers(t)
	installKubeProxy(t)
	expect.OK(t, teardown(t, "node", "node1", "--yes"))
	t.Cleanup(func() {
		ctx := context.WithoutCancel(t.Context())
		expect.OK(t, lab.On("node1").Script(ctx, "rm -r /etc/cni/net.d/87-podman-bridge.conflist /var/lib/cni/networks/podman; ctr -n mine tasks delete -f survivor; ctr -n mine containers delete survivor"))
		expect.OK(t, lab.Do(ctx, "stop", "node1"))
		expect.OK(t, lab.Do(ctx, "start", "node1"))
	})
	on(t, "node1", readFile(t, "testdata/administrator.sh"))
	before := on(t, "node1", networkState)
	expect.Contains(t, before, ":INPUT DROP", "RUNNING")

	for mode, check := range map[string]string{"iptables": "iptables-save | grep -q '^-A KUBE-SEP-'", "nftables": "nft list table ip kube-proxy | grep -q endpoint-"} {
		join(t, "node1")
		expect.OK(t, lab.Apply(t.Context(), workload.Controller("DaemonSet", "resident", "", "containers: ["+workload.Idle()+"]")))
		admin(t, "rollout", "status", "--timeout", "3m", "daemonset/resident")
		runKubeProxy(t, mode, check)
		on(t, "node1", readFile(t, "testdata/flannel-and-calico.sh"))

		expect.Lacks(t, expect.OK(t, teardown(t, "node", "node1", "--yes")), "note:")
		expect.Equal(t, on(t, "node1", networkState), before)
		on(t, "cp1", emptyCluster)
	}

	on(t, "node1", "ip link add cilium_host type veth peer name cilium_net")
	expect.OK(t, teardown(t, "verify", "node1"), "note: Cilium's programs and links stay", "Reboot it")
}
