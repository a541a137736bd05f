package network

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Link is an entry of `ip -details -json address`.
type Link struct {
	Name   string `json:"ifname"`
	Master string `json:"master"`
	Info   struct {
		Kind string `json:"info_kind"`
	} `json:"linkinfo"`
	Addresses []struct {
		Local string `json:"local"`
		Bits  int    `json:"prefixlen"`
	} `json:"addr_info"`
}

// KernelRoute is an entry of `ip -json route`.
type KernelRoute struct {
	Type        string `json:"type"`
	Destination string `json:"dst"`
	Gateway     string `json:"gateway"`
	Device      string `json:"dev"`
	Protocol    string `json:"protocol"`
	Metric      int    `json:"metric"`
}

// ParseList reads ip's JSON, which is empty text for an empty list.
func ParseList[Entry Link | KernelRoute](output string) ([]Entry, error) {
	var entries []Entry
	if strings.TrimSpace(output) == "" {
		return nil, nil
	}
	if err := json.Unmarshal([]byte(output), &entries); err != nil {
		return nil, fmt.Errorf("the output of ip cannot be read: %w", err)
	}
	return entries, nil
}

// ownLinks gives, for each kind of link, the names that are reserved for a pod network.
var ownLinks = map[string]*regexp.Regexp{
	"veth":      regexp.MustCompile(`^cali[0-9a-f]{11}$`),
	"vxlan":     regexp.MustCompile(`^(flannel(-v6)?\.\d+|vxlan(-v6)?\.calico)$`),
	"wireguard": regexp.MustCompile(`^(flannel-wg(-v6)?|wireguard\.cali|wg-v6\.cali)$`),
	"ipip":      regexp.MustCompile(`^flannel\.ipip$`),
	"dummy":     regexp.MustCompile(`^kube-ipvs0$`),
}

var bridgePort = regexp.MustCompile(`^veth[0-9a-f]{8}$`)

// Links picks the pod network's links. A bridge with a port of any other kind is in someone's use,
// and is given as spared.
func (id Identity) Links(links []Link) (ours, spared []string) {
	isPodPort := func(l Link) bool { return l.Info.Kind == "veth" && bridgePort.MatchString(l.Name) }
	for _, link := range links {
		switch reserved := ownLinks[link.Info.Kind]; {
		case reserved != nil && reserved.MatchString(link.Name), isPodPort(link) && slices.Contains(id.Bridges, link.Master):
			ours = append(ours, link.Name)
		case link.Info.Kind != "bridge" || !slices.Contains(id.Bridges, link.Name):
		case slices.ContainsFunc(links, func(port Link) bool { return port.Master == link.Name && !isPodPort(port) }):
			spared = append(spared, link.Name)
		default:
			ours = append(ours, link.Name)
		}
	}
	return ours, spared
}

// AddressesIn gives the link's addresses, as ADDRESS/BITS, that lie in one of the ranges.
func (l Link) AddressesIn(ranges []netip.Prefix) []string {
	var found []string
	for _, address := range l.Addresses {
		if (KernelRoute{Destination: address.Local}).isWithin(ranges) {
			found = append(found, fmt.Sprintf("%s/%d", address.Local, address.Bits))
		}
	}
	return found
}

// Owns says whether flannel or Calico made the route. One on a link of theirs goes with the link.
func (id Identity) Owns(route KernelRoute) bool {
	const felix = "80"
	switch route.Protocol {
	case felix:
		return true
	case "bird": // the administrator may run BIRD too
		return route.isWithin(id.Ranges)
	case "", "boot":
		return route.isWithin(id.FlannelRanges)
	}
	return false
}

func (r KernelRoute) isWithin(ranges []netip.Prefix) bool {
	destination, err := netip.ParsePrefix(r.Destination)
	if address, single := netip.ParseAddr(r.Destination); single == nil {
		destination, err = address.Prefix(address.BitLen())
	}
	return err == nil && slices.ContainsFunc(ranges, func(within netip.Prefix) bool {
		return within.Bits() <= destination.Bits() && within.Contains(destination.Addr())
	})
}

// Selector gives the words that make `ip route del` match this route and no other.
func (r KernelRoute) Selector() []string {
	words := slices.DeleteFunc([]string{r.Type, r.Destination}, func(word string) bool { return word == "" })
	for _, option := range [][2]string{{"via", r.Gateway}, {"dev", r.Device}, {"proto", r.Protocol}, {"metric", strconv.Itoa(r.Metric)}} {
		if option[1] != "" && option[1] != "0" {
			words = append(words, option[:]...)
		}
	}
	return words
}

var (
	ownNftTable = regexp.MustCompile(`(?m)^table (ip6? kube-proxy|ip flannel-ipv4|ip6 flannel-ipv6|ip6? calico)$`)
	ownSet      = regexp.MustCompile(`(?m)^(cali[46](0(all-(ipam-pools|hosts-net|vxlan-net)|masq-ipam-pools|network-ip-pools|this-host|(s|n|svc|svcnoport):\S+)|t\d+)|` +
		`KUBE-(6-)?(LOOP-BACK|CLUSTER-IP|IPVS-IPS|HEALTH-CHECK-NODE-PORT|(EXTERNAL-IP|LOAD-BALANCER|NODE-PORT)[A-Z-]*))$`)
)

// NftTables picks "FAMILY NAME" entries out of `nft list tables`.
func NftTables(listed string) []string {
	var tables []string
	for _, match := range ownNftTable.FindAllStringSubmatch(listed, -1) {
		tables = append(tables, match[1])
	}
	return tables
}

// Sets picks names out of `ipset list -name`.
func Sets(listed string) []string { return ownSet.FindAllString(listed, -1) }
