package network

import (
	"regexp"
	"slices"
)

var (
	ownNftTable = regexp.MustCompile(`(?m)^table (ip6? kube-proxy|ip flannel-ipv4|ip6 flannel-ipv6|` +
		`ip6? calico|arp calico-arp|ip6? kube-router-filter-ipv[46])$`)
	// cniNftTable is shared by every user of the CNI plugins on a machine.
	cniNftTable = regexp.MustCompile(`(?m)^table (ip6? cni_hostport|inet cni_plugins_masquerade)$`)
)

// NftTables picks "FAMILY NAME" entries out of `nft list tables`. cniRules is the content of the CNI plugins' tables.
// The spared ones may hold another runtime's rules.
func (id Identity) NftTables(listed, cniRules string) (ours, spared []string) {
	find := func(pattern *regexp.Regexp) (tables []string) {
		for _, match := range pattern.FindAllStringSubmatch(listed, -1) {
			tables = append(tables, match[1])
		}
		return tables
	}
	if id.Shared || id.hasOthersRule(cniRules) {
		return find(ownNftTable), find(cniNftTable)
	}
	return append(find(ownNftTable), find(cniNftTable)...), nil
}

var (
	// A table's or a chain's own comment stands on a line of its own.
	ruleComment = regexp.MustCompile(`(?m)^[ \t]*\S.* comment "(.*)"`)
	// A host port's comment is its sandbox's ID, and that of masquerading names its network.
	podComment = regexp.MustCompile(`^[0-9a-f]{64}$|\bnet: ([^,]+)`)
)

func (id Identity) hasOthersRule(rules string) bool {
	return slices.ContainsFunc(ruleComment.FindAllStringSubmatch(rules, -1), func(comment []string) bool {
		match := podComment.FindStringSubmatch(comment[1])
		return match == nil || match[1] != "" && !slices.Contains(id.Names, match[1])
	})
}

const (
	calicoSets = `cali[46](t\d+|0(all-(ipam-pools|hosts-net|vxlan-net|istio-weps)|masq-ipam-pools|network-ip-pools|` +
		`this-host|dscp-src-net|no-flow-offload|(s|n|svc|svcnoport):\S+))`
	kubeProxySets = `KUBE-(6-)?(LOOP-BACK|CLUSTER-IP|IPVS-IPS|HEALTH-CHECK-NODE-PORT|` +
		`(EXTERNAL-IP|LOAD-BALANCER|NODE-PORT)[A-Z-]*)`
	kubeRouterSets = `(inet6:)?(kube-router-(pod-subnets|node-ips|local-ips|local-pods|svip|svip-prt)|KUBE-(SRC|DST)-[A-Z2-7]{16})`
)

var ownSet = regexp.MustCompile(`(?m)^(` + calicoSets + `|` + kubeProxySets + `|` + kubeRouterSets + `)$`)

// Sets picks names out of `ipset list -name`.
func Sets(listed string) []string { return ownSet.FindAllString(listed, -1) }

// PoolSets are those whose members are Calico's pod ranges, by their older and newer names.
func PoolSets() []string {
	return []string{"cali40all-ipam-pools", "cali60all-ipam-pools", "cali40network-ip-pools", "cali60network-ip-pools"}
}
