package network

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func dummyLink(t *testing.T, name string, addresses ...string) []Link {
	listed := `[{"ifindex":7,"ifname":"` + name + `","addr_info":[{"local":"` + strings.Join(addresses, `"},{"local":"`) + `"}]}]`
	links, err := ParseLinks(listed)
	if err != nil {
		t.Fatal(err)
	}
	SetKinds(links, map[string]string{"dummy": "7: " + name + ": <BROADCAST>\n"})
	return links
}

func TestLinkIsOursByItsNameAndItsKindAndABridgeWithARealCardIsSpared(t *testing.T) {
	links, err := ParseLinks(`[{"ifindex":2,"ifname":"cni0"}, {"ifindex":3,"ifname":"eth1","master":"cni0"},
		{"ifindex":14,"ifname":"veth01234567","master":"cni0"}, {"ifindex":5,"ifname":"flannel.1"}, {"ifindex":6,"ifname":"flannel.9"},
		{"ifindex":7,"ifname":"tun-0123456789a"}, {"ifindex":8,"ifname":"tun-office"}]`)
	id := Identity{Bridges: []string{"cni0"}}
	if got := fmt.Sprint(id.KindsToCheck(links)); got != "[ip6tnl ipip veth vxlan bridge]" {
		t.Error(got)
	}
	SetKinds(links, map[string]string{
		"bridge": "2: cni0: <UP>\n6: flannel.9: <UP>\n", "veth": "14: veth01234567@if3: <UP>\n", "vxlan": "5: flannel.1: <UP>\n",
		"ipip": "7: tun-0123456789a@eth1: <UP>\n8: tun-office@NONE: <UP>\n",
	})
	ours, spared := id.Links(links)
	if got := fmt.Sprint(ours, spared, err); got != "[veth01234567 flannel.1 tun-0123456789a] [cni0] <nil>" {
		t.Error(got)
	}
}

func TestEmptyListOfLinksIsAnError(t *testing.T) {
	for _, output := range []string{"", "\n", "[]", "null"} {
		if _, err := ParseLinks(output); err == nil {
			t.Errorf("%q passes for a clean machine", output)
		}
	}
}

func TestKubeProxysIPVSServicesAreToldFromKeepaliveds(t *testing.T) {
	const table = `IP Virtual Server version 1.2.1 (size=4096)
Prot LocalAddress:Port Scheduler Flags
  -> RemoteAddress:Port Forward Weight ActiveConn InActConn
TCP  0A600001:01BB rr
  -> 0AC9000B:192B      Masq    1      0          0
TCP  0AC90064:192B rr
  -> 0AC9000B:192B      Masq    1      0          0
TCP  0A600002:0050 rr
  -> 0AF40002:0050      Masq    1      0          0
FWM  00000001 rr
  -> 0A0A0A0A:0050      Route   1      0          0
TCP  0AC90018:7580 rr
  -> 0AF40002:0050      Masq    1      0          0
TCP  0AC90064:7580 rr
  -> 0AC90015:7580      Route   1      0          0
UDP  0AC90018:1F90 rr
  -> 0AF40009:0050      Masq    0      0          0
TCP  0AC90064:7581 rr
TCP  0AC90064:01BB rr
UDP  [fd00:0000:0000:0000:0000:0000:0000:000a]:0035 rr
`
	// 10.201.0.100 is keepalived's, and a Service's external address on port 443.
	links := dummyLink(t, kubeProxyLink, "10.96.0.1", "10.96.0.2", "fd00::a", "10.201.0.100")
	card, _ := ParseLinks(`[{"addr_info":[{"local":"10.201.0.24","prefixlen":24},{"local":"10.201.0.100","prefixlen":32}]}]`)
	listed := strings.Fields("8080 30080 10.96.0.1,tcp:443 10.96.0.2,tcp:80 fd00::a,udp:53 10.201.0.100,tcp:443")
	got := fmt.Sprint(Services(ParseIPVS(table), append(links, card...), listed))
	if got != "[tcp 10.96.0.1:443 tcp 10.96.0.2:80 tcp 10.201.0.100:443 udp [fd00::a]:53 tcp 10.201.0.24:30080 udp 10.201.0.24:8080] [tcp 10.201.0.100:30081]" {
		t.Error(got)
	}
	// kube-proxy makes a service before it lists it, and may be stopped in between.
	unlisted := slices.DeleteFunc(slices.Clone(listed), func(member string) bool { return member == "10.96.0.1,tcp:443" })
	if _, doubtful := Services(ParseIPVS(table), append(links, card...), unlisted); fmt.Sprint(doubtful) != "[tcp 10.96.0.1:443 tcp 10.201.0.100:30081]" {
		t.Errorf("after half a sync, %v are named", doubtful)
	}
	if ours, doubtful := Services(ParseIPVS(table), card, nil); len(ours)+len(doubtful) > 0 {
		t.Errorf("without kube-proxy, %v would go and %v be named", ours, doubtful)
	}
}

func TestRoutesAndTablesCountOnlyWhereKubeRouterHasRun(t *testing.T) {
	const listed = "0:\tfrom all lookup 255\n32764:\tfrom 10.244.7.0/24 lookup 77\n32765:\tfrom all lookup 770\n" +
		"9:\tfrom 192.168.5.10 lookup 78\n10:\tfrom all fwmark 0x1 lookup 78\n"
	routed, other := Identity{}.Seeing([]string{"kube-router-node-ips"}), Identity{}.Seeing([]string{"KUBE-CLUSTER-IP"})
	if got := routed.RoutingRules(listed); !slices.Equal(got, []RoutingRule{{"from 10.244.7.0/24 lookup 77", "32764", "77"}}) {
		t.Errorf("got %v", got)
	}
	route := KernelRoute{Destination: "10.244.7.0/24", Protocol: "17"}
	if len(other.RoutingRules(listed)) > 0 || other.Owns(route) || !routed.Owns(route) || routed.Owns(KernelRoute{Destination: "default", Protocol: "17"}) {
		t.Error("a route is taken for another's")
	}
}

func TestCNITablesStayWhereAnotherRuntimeUsesThem(t *testing.T) {
	const listed = "table ip cni_hostport\ntable arp calico-arp\ntable inet cni_plugins_masquerade\ntable ip mine\n"
	const gone, spared = "[arp calico-arp ip cni_hostport inet cni_plugins_masquerade] []", "[arp calico-arp] [ip cni_hostport inet cni_plugins_masquerade]"
	pods := "\tcomment \"CNI portmap plugin\"\n\t\ttcp dport 80 dnat to 10.244.0.2:80 comment \"" + strings.Repeat("a", 64) + "\"\n" +
		"\t\tmasquerade comment \"1-2, net: cbr0, if: eth0, id: a\"\n"
	for rules, want := range map[string]string{
		pods: gone,
		pods + "\t\tmasquerade comment \"1-2, net: nomad, if: eth0, id: b\"\n": spared,
		pods + "\t\tdnat to 172.26.64.2:80 comment \"5c5f0b6e-nomad\"\n":       spared,
	} {
		if got := fmt.Sprint(Identity{Names: []string{"cbr0"}}.NftTables(listed, rules)); got != want {
			t.Errorf("%s gives %s", rules, got)
		}
	}
	if got := fmt.Sprint(Identity{Shared: true}.NftTables(listed, "")); got != spared {
		t.Error(got)
	}
}

func TestOnlyThePodNetworksFirstPluginCanBeUnknown(t *testing.T) {
	configs := map[string]string{
		"1": `{"plugins":[{"type":"antrea"},{"type":"portmap"}]}`, "2": `{"type":"weave-net"}`,
		"3": `{"plugins":[{"type":"calico"},{"type":"istio-cni"}]}`, "another's": `{"type":"netavark"}`,
	}
	got := Identity{Files: []string{"1", "2", "3", "deleted"}}.UnknownPlugins(configs)
	if !slices.Equal(got, []string{"antrea", "weave-net"}) {
		t.Errorf("got %v", got)
	}
}
