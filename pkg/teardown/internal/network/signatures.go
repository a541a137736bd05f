package network

import (
	"regexp"
	"slices"
	"strings"
)

const (
	hash            = `[A-Z2-7]{16}`
	kubeProxyChains = `KUBE-(SERVICES|EXTERNAL-SERVICES|NODEPORTS|POSTROUTING|MARK-MASQ|MARK-DROP|FORWARD|FIREWALL|` +
		`PROXY-FIREWALL|PROXY-CANARY|KUBELET-CANARY|IPTABLES-HINT|LOAD-BALANCER|NODE-PORT|SOURCE-RANGES-FIREWALL|` +
		`IPVS-FILTER|IPVS-OUT-FILTER|(SVC|SVL|SEP|FW|EXT|XLB)-` + hash + `)`
	kubeRouterChains = `KUBE-(ROUTER-(INPUT|FORWARD|OUTPUT|SERVICES|HAIRPIN)|POD-FW-` + hash + `|NWPLCY-[A-Z2-7]+)`
)

var (
	kubernetesChain = regexp.MustCompile(`^(` + kubeProxyChains + `|` + kubeRouterChains + `|FLANNEL-(FWD|POSTRTG))$`)
	containerChain  = regexp.MustCompile(`^CNI-([0-9a-f]{24}|(DN|SN)-[0-9a-f]{21})$`)
	hostPortChain   = regexp.MustCompile(`^CNI-HOSTPORT-(DNAT|SETMARK|MASQ)$`)

	// signature is the comment of a rule that flannel, Calico or the DNS cache wrote, wherever it stands.
	signature = regexp.MustCompile(`^(flanneld (masq|forward)|cali:[\w-]{16}|` +
		`NodeLocal DNS Cache: (skip conntrack|allow DNS traffic))$`)
	calicoSignature  = regexp.MustCompile(`^cali:[\w-]{16}$`)
	containerComment = regexp.MustCompile(`^(?:[ds]nat )?name: "(.*)" id: ".*"$`)
	hookComment      = regexp.MustCompile(`^(kubernetes [a-z -]+|kube-proxy firewall rules|` +
		`CNI portfwd requiring masquerade|kube-router netpol - ` + hash + `|` +
		`handle traffic to IPVS service IPs in custom chain)$`)
)

// plainHooks are the options of the jumps that their owners make with no comment.
var plainHooks = map[string]string{
	"KUBE-FIREWALL":       "",
	"CNI-HOSTPORT-DNAT":   "-m addrtype --dst-type LOCAL",
	"KUBE-ROUTER-HAIRPIN": "-m ipvs --vdir ORIGINAL",
}

// isHook says whether a jump to one of our chains is the one that the chain's owner made.
func (r Rule) isHook(inCustomChain bool) bool {
	if r.hasComment(containerComment) {
		return true
	}
	options, hasPlainHook := plainHooks[r.target]
	plain := hasPlainHook && len(r.comments) == 0 && strings.Join(r.options, " ") == options
	return !inCustomChain && (plain || r.hasComment(hookComment))
}

// kubeRouterOwn are the rules that kube-router puts in the built-in chains, and that lead to no chain of its own.
var kubeRouterOwn = regexp.MustCompile(`^(` + strings.Join([]string{
	`FORWARD -i kube-bridge -m comment --comment "allow outbound traffic from pods" -j ACCEPT`,
	`FORWARD -o kube-bridge -m comment --comment "allow inbound traffic to pods" -j ACCEPT`,
	`FORWARD .*"allow outbound node port traffic on node interface with which node ip is associated".*`,
	`\w+ .*"rule to explicitly ACCEPT traffic that comply to network policies".*`,
	`POSTROUTING -m set --match-set (inet6:)?kube-router-pod-subnets src .*-j MASQUERADE.*`,
	`POSTROUTING .*-m ipvs --vdir ORIGINAL --vmethod MASQ -m comment --comment "" -j SNAT .*`,
}, "|") + `)$`)

func (r Rule) isKubeRouters() bool { return kubeRouterOwn.MatchString(r.Text) }

// dnsCacheRule is one of an older nodelocaldns, which wrote no comment.
var dnsCacheRule = regexp.MustCompile(`^\w+ -[sd] (\S+)/(?:32|128) -p (?:tcp -m tcp|udp -m udp) --[sd]port (?:53|8080) ` +
	`-j (?:ACCEPT|NOTRACK|CT --notrack)$`)

func (r Rule) isForDNSCache(addresses []string) bool {
	match := dnsCacheRule.FindStringSubmatch(r.Text)
	return match != nil && slices.Contains(addresses, match[1])
}

func (id Identity) ownChains(table Table) map[string]bool {
	forPod, unsigned, calico := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, rule := range table.Rules {
		for _, comment := range rule.comments {
			if match := containerComment.FindStringSubmatch(comment); match != nil && slices.Contains(id.Names, match[1]) {
				forPod[rule.chain], forPod[rule.target] = true, true
			}
		}
		if rule.hasComment(calicoSignature) {
			calico[rule.chain], calico[rule.target] = true, true
		} else {
			unsigned[rule.chain] = true
		}
	}
	// Every CNI user on the machine shares the host port chains.
	isAnothers := func(chain string) bool { return containerChain.MatchString(chain) && !forPod[chain] }
	shared := id.Shared || slices.ContainsFunc(table.Chains, isAnothers)
	ours := map[string]bool{}
	for _, chain := range table.Chains {
		ours[chain] = kubernetesChain.MatchString(chain) ||
			containerChain.MatchString(chain) && forPod[chain] ||
			hostPortChain.MatchString(chain) && !shared ||
			strings.HasPrefix(chain, "cali-") && calico[chain] && !unsigned[chain]
	}
	return ours
}
