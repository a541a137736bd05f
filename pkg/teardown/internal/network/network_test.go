package network

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/kubectl-belay/belay/internal/seeded"
)

// Each group is chains, and the rules that go with them.
var (
	ourGroups = [][]string{
		{":KUBE-SERVICES", ":KUBE-SVC-NPX46M4PTMTKRN6Y", `-A OUTPUT -m comment --comment "kubernetes service portals" -j KUBE-SERVICES`, "-A KUBE-SERVICES -j KUBE-SVC-NPX46M4PTMTKRN6Y"},
		{":KUBE-FIREWALL", "-A INPUT -j KUBE-FIREWALL"},
		{":KUBE-PROXY-FIREWALL", `-A INPUT -m comment --comment "kube-proxy firewall rules" -j KUBE-PROXY-FIREWALL`},
		{":CNI-0afa6eee7a973bbd40b18cb2", `-A POSTROUTING -s 10.244.0.2/32 -m comment --comment "name: \"pods\" id: \"a7\"" -j CNI-0afa6eee7a973bbd40b18cb2`},
		{":FLANNEL-FWD", `-A FORWARD -m comment --comment "flanneld forward" -j FLANNEL-FWD`},
		{":cali-INPUT", ":cali-empty", `-A INPUT -m comment --comment "cali:Cz_u1IQiXIMmKD4c" -j cali-INPUT`, `-A cali-INPUT -m comment --comment "cali:FewJpBykm9iJ-YNH" -g cali-empty`},
		{
			":KUBE-ROUTER-FORWARD", ":KUBE-POD-FW-AAAABBBBCCCCDDDD", ":KUBE-NWPLCY-DEFAULT", "-A KUBE-POD-FW-AAAABBBBCCCCDDDD -j REJECT",
			`-A FORWARD -m comment --comment "kube-router netpol - TEMCG2JMHZYE7H7T" -j KUBE-ROUTER-FORWARD`,
		},
		{":KUBE-ROUTER-HAIRPIN", "-A POSTROUTING -m ipvs --vdir ORIGINAL -j KUBE-ROUTER-HAIRPIN"},
		{`-A FORWARD -i kube-bridge -m comment --comment "allow outbound traffic from pods" -j ACCEPT`},
		{`-A INPUT -m comment --comment "rule to explicitly ACCEPT traffic that comply to network policies" -m mark --mark 0x20000/0x20000 -j ACCEPT`},
		{"-A POSTROUTING -m set --match-set kube-router-pod-subnets src -m set ! --match-set kube-router-node-ips dst -j MASQUERADE --random-fully"},
		{`-A POSTROUTING ! -s 10.244.7.0/24 ! -d 10.244.7.0/24 -m ipvs --vdir ORIGINAL --vmethod MASQ -m comment --comment "" -j SNAT --to-source 10.0.0.7`},
		{`-A PREROUTING -d 10.96.0.10/32 -p udp -m udp --dport 53 -m comment --comment "NodeLocal DNS Cache: skip conntrack" -j NOTRACK`},
		{"-A OUTPUT -s 169.254.25.10/32 -p tcp -m tcp --sport 53 -j NOTRACK", "-A INPUT -d 169.254.25.10/32 -p udp -m udp --dport 53 -j ACCEPT"},
	}
	foreignGroups = [][]string{
		{`-A FORWARD -o br0 -m comment --comment "allow inbound traffic to pods" -j ACCEPT`},
		{"-A POSTROUTING -m ipvs --vdir ORIGINAL --vmethod MASQ -j SNAT --to-source 10.0.0.7"},
		{"-A INPUT -m set --match-set kube-router-pod-subnets src -j ACCEPT"},
		{"-A INPUT -d 10.0.0.53/32 -p udp -m udp --dport 53 -j ACCEPT", "-A INPUT -d 169.254.25.10/32 -p tcp -m tcp --dport 22 -j DROP"},
		{":KUBE-ADMIN", "-A INPUT -j KUBE-ADMIN"},
		{":KUBE-SERVICES-OLD", ":MY-KUBE-FIREWALL", ":KUBE-SVC-MINE"},
		{":cali-fornia", ":cali-co", "-A cali-fornia -j RETURN"},
		{`-A INPUT -m comment --comment "never -j KUBE-SERVICES" -j ACCEPT`},
		{`-A INPUT -m comment --comment "kubernetes api" -p tcp -j ACCEPT`},
		{`-A INPUT -m comment --comment "like \" --comment \"flanneld masq" -j DROP`},
		{`-A INPUT -i cali+ -j LOG --log-prefix "cali:Cz_u1IQiXIMmKD4c"`},
		{":CNI-111111111111111111111111", ":CNI-HOSTPORT-DNAT", `-A POSTROUTING -m comment --comment "name: \"podman\" id: \"b\"" -j CNI-111111111111111111111111`},
	}
)

func save(lines []string) Table {
	text := "# Generated\n*nat\n:INPUT DROP [0:0]\n"
	for _, line := range lines {
		if strings.HasPrefix(line, ":") {
			line += " - [0:0]"
		}
		text = strings.Join([]string{text, line, "\n"}, "")
	}
	return ParseTables(text + "COMMIT\n")[0]
}

func TestFilterTakesAllOfOursAndNoneOfTheRest(t *testing.T) {
	someOf := func(t *rapid.T, groups [][]string) []string {
		return slices.Concat(rapid.Permutation(groups).Draw(t, "groups")[:rapid.IntRange(0, len(groups)).Draw(t, "count")]...)
	}
	dnsCache := dummyLink(t, dnsCacheLink, "169.254.25.10")
	seeded.Check(t, func(t *rapid.T) {
		ours, foreign := someOf(t, ourGroups), someOf(t, foreignGroups)
		lines := rapid.Permutation(slices.Concat(ours, foreign)).Draw(t, "lines")
		restore := strings.Split(Identity{Names: []string{"pods"}}.Filter(save(lines), dnsCache).Restore(), "\n")
		left := slices.DeleteFunc(slices.Clone(lines), func(line string) bool {
			if chain, isChain := strings.CutPrefix(line, ":"); isChain {
				return slices.Contains(restore, "-X "+chain)
			}
			return slices.Contains(restore, "-D"+line[2:]) || slices.Contains(restore, "-F "+strings.Fields(line)[1])
		})
		want := slices.DeleteFunc(lines, func(line string) bool { return slices.Contains(ours, line) })
		if !slices.Equal(left, want) {
			t.Fatal(cmp.Diff(want, left))
		}
	})
}

func TestChainThatTheAdministratorUsesIsOnlyEmptied(t *testing.T) {
	lines := []string{":KUBE-MARK-MASQ", "-A POSTROUTING -m set --match-set cali40this-host src -j KUBE-MARK-MASQ", "-A KUBE-MARK-MASQ -j MARK"}
	if got := (Identity{}).Filter(save(lines), nil).Restore(); got != "*nat\n-F KUBE-MARK-MASQ\nCOMMIT\n" {
		t.Errorf("got %q", got)
	}
	if again := (Identity{}).Filter(save(lines[:2]), nil); !again.IsEmpty() || !slices.Equal(again.SetsInUse, []string{"cali40this-host"}) {
		t.Errorf("once empty, it should be done with: %+v", again)
	}
}

func TestPodNetworkIsToldFromOtherCNIUsers(t *testing.T) {
	const own = `{"name":"own","type":"bridge","bridge":"br-pods","isGateway":true}`
	for name, test := range map[string]struct {
		clues Clues
		want  string
	}{
		"the first file of a node":   {Clues{Joined: true, Configs: map[string]string{"1": own, "2": `{"name":"b","type":"macvlan"}`}}, "1 / cni0 br-pods"},
		"not once it is no node":     {Clues{Configs: map[string]string{"1": own}}, " / cni0"},
		"unless a pod has used it":   {Clues{Configs: map[string]string{"1": own}, PodResults: []string{"own-" + strings.Repeat("a", 64) + "-eth0"}}, "1 / cni0 br-pods"},
		"never a borrowed bridge":    {Clues{Joined: true, Configs: map[string]string{"1": `{"name":"a","type":"bridge","bridge":"br0"}`}}, "1 / cni0"},
		"never Podman's, even first": {Clues{Joined: true, Configs: map[string]string{"1": `{"name":"podman","plugins":[{"type":"bridge"}]}`}}, " / "},
	} {
		test.clues.HasKubelet = true
		id := Identify(test.clues)
		if got := strings.Join(id.Files, " ") + " / " + strings.Join(id.Bridges, " "); got != test.want {
			t.Errorf("%s: got %q", name, got)
		}
	}
	if id := Identify(Clues{Configs: map[string]string{"1": `{"name":"a","type":"bridge"}`}}); len(id.Files)+len(id.Bridges) > 0 {
		t.Errorf("a machine that never was a node has %+v", id)
	}
}
