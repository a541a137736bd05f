//go:build lab

package lab_test

import (
	"context"
	"os"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/workload"
)

// networkState leaves out counters, and the built-in chains that accept: using a table makes those.
const networkState = `for firewall in iptables-nft iptables-legacy ip6tables-nft ip6tables-legacy; do
	$firewall-save | sed 's/ \[.*//' | grep -vE '^(#|\*|COMMIT|:[A-Z]+ ACCEPT)' || :
done
nft list tables | grep -vE 'ip6? (filter|nat|mangle)$'; ipset list -name; ip rule; ip route show table all | grep -v fe80::; ip -o link | cut -d: -f2 | cut -d@ -f1; ls /run/netns /etc/cni/net.d /var/lib/cni/networks/*
cat /proc/sys/net/ipv4/conf/all/route_localnet; ctr -n mine tasks list`

func readFile(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	expect.NoError(t, err)
	return string(content)
}

// runKubeProxy runs the real program until check shows its rules, and leaves them behind as a killed pod would.
func runKubeProxy(t *testing.T, host, mode, check string) {
	on(t, host, `systemd-run --quiet --collect --unit proxy kube-proxy --kubeconfig /root/proxy.conf --conntrack-max-per-core=0 \
		--ipvs-exclude-cidrs $2/32 --proxy-mode $1`, mode, virtualIP)
	expect.Eventually(t, func() error { return lab.On(host).Script(t.Context(), check).Err() })
	on(t, host, "systemctl stop proxy")
}

// virtualIP is one that keepalived may have.
const virtualIP = "10.201.0.100"

func authoriseKubeProxy(t *testing.T, host string) {
	apply(t, "{apiVersion: v1, kind: ServiceAccount, metadata: {name: kube-proxy}}\n---\n"+
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: kube-proxy}, "+
		"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: 'system:node-proxier'}, subjects: [{kind: ServiceAccount, name: kube-proxy, namespace: default}]}")
	on(t, host, `cat >/root/proxy.conf <<-END
		current-context: c
		contexts: [{name: c, context: {cluster: c, user: u}}]
		clusters: [{name: c, cluster: {server: "https://api.lab.internal:6443", certificate-authority: /etc/kubernetes/pki/ca.crt}}]
		users: [{name: u, user: {token: $1}}]
		END`, admin(t, "create", "token", "kube-proxy"))
}

// ubuntusIP stands in for one that writes a bare word into the details of each VXLAN link.
const ubuntusIP = `#!/bin/bash
set -o pipefail
/usr/sbin/ip "$@" | sed 's/"info_kind":"vxlan"/&fan-map /'
`

func TestPodNetworkGoesAndTheAdministratorsStaysIdentical(t *testing.T) {
	withWorkers(t)
	authoriseKubeProxy(t, "node1")
	expect.OK(t, teardown(t, "node", "node1", "--yes"))
	t.Cleanup(func() {
		ctx := context.WithoutCancel(t.Context())
		expect.OK(t, lab.On("node1").Script(ctx, "rm -r /usr/local/sbin/ip /etc/cni/net.d/87-podman-bridge.conflist /var/lib/cni/networks/podman; ctr -n mine tasks delete -f survivor; ctr -n mine containers delete survivor"))
		expect.OK(t, lab.Do(ctx, "stop", "node1"))
		expect.OK(t, lab.Do(ctx, "start", "node1"))
	})
	on(t, "node1", readFile(t, "testdata/administrator.sh"))
	expect.OK(t, lab.On("node1").Feeding(ubuntusIP).Run(t.Context(), "install", "/dev/stdin", "/usr/local/sbin/ip"))
	before := on(t, "node1", networkState)
	expect.Contains(t, before, ":INPUT DROP", "RUNNING")

	for mode, check := range map[string]string{"iptables": "iptables-save | grep -q '^-A KUBE-SEP-'", "nftables": "nft list table ip kube-proxy | grep -q endpoint-"} {
		join(t, "node1")
		expect.OK(t, lab.Apply(t.Context(), workload.Controller("DaemonSet", "resident", "", "containers: ["+workload.Idle()+"]")))
		admin(t, "rollout", "status", "--timeout", "3m", "daemonset/resident")
		runKubeProxy(t, "node1", mode, check)
		on(t, "node1", readFile(t, "testdata/flannel-and-calico.sh")+readFile(t, "testdata/kube-router.sh"))

		expect.Lacks(t, expect.OK(t, teardown(t, "node", "node1", "--yes")), "note:")
		expect.Equal(t, on(t, "node1", networkState), before)
		on(t, "cp1", emptyCluster)
	}
}

// unsafeToRemove is what Cilium and Calico's eBPF mode leave, and the configuration of a plugin that Belay does not know.
const unsafeToRemove = `ip link add cilium_host type veth peer name cilium_net; ip link add bpfin.cali type veth peer name bpfout.cali
iptables -t mangle -N CILIUM_PRE_mangle
mountpoint -q /sys/fs/bpf || mount -t bpf bpf /sys/fs/bpf; mkdir /sys/fs/bpf/cilium
echo '{"cniVersion":"0.3.0","name":"antrea","plugins":[{"type":"antrea"}]}' >/etc/cni/net.d/10-antrea.conflist`

// hostPortTables are those of the CNI plugins on a machine without iptables.
const hostPortTables = "nft add table ip cni_hostport; nft add table inet cni_plugins_masquerade"

func TestWhatOnlyARebootRemovesIsNamedUntilTheHintedRebootHasRemovedIt(t *testing.T) {
	withWorkers(t)
	const bootID = "cat /proc/sys/kernel/random/boot_id"
	before := on(t, "node1", unsafeToRemove+"\n"+hostPortTables+"\n"+bootID)

	result := teardown(t, "node", "node1", "--yes")
	expect.OK(t, result, "! node1 is torn down, but its machine must reboot before it joins again", "link cilium_host", "link bpfin.cali",
		"and 1 BPF object, 1 network plugin", "note: Cilium's programs and links stay", "does not know the network plugin antrea")
	expect.Lacks(t, result.Output, "✓", "can join again")
	expect.Equal(t, on(t, "node1", "ls /etc/cni/net.d; nft list tables | grep cni_ || :"), "")
	expect.OK(t, teardown(t, "host", "node1", "--yes"), "! node1 is clean, except for what only a reboot removes", "link cilium_host")

	expect.Exit(t, teardown(t, "verify", "bastion", "node1"), 1, "✓ bastion has nothing", "✗ node1 still has",
		"chain CILIUM_PRE_mangle", "/sys/fs/bpf/cilium", "antrea", "kubectl teardown host node1 --via bastion --reboot")
	several := expect.JSON[struct{ Machines []verifyDocument }](t, expect.Exit(t, teardown(t, "verify", "node3", "node1", quickly, "-o", "json"), 3))
	expect.Equal(t, len(several.Machines[0].Leftovers), 0)
	expect.Equal(t, len(several.Machines[1].Leftovers), 7)
	expect.Equal(t, on(t, "node1", bootID), before)

	hinted := commandAfter(t, result.Stdout, "To reboot it and verify it: ")
	expect.OK(t, lab.Workstation.Script(t.Context(), hinted+" --yes"), "node1: rebooting", "✓ node1 is torn down and verified")
	after := on(t, "node1", bootID)
	if after == before {
		t.Error("it has not rebooted")
	}
	expectClean(t, "node1")
	expect.OK(t, lab.Workstation.Script(t.Context(), hinted+" --yes"), "nothing of Kubernetes left")
	expect.Equal(t, on(t, "node1", bootID), after)
}
