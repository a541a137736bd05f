package network

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Link is an entry of `ip -json address`.
type Link struct {
	Index  int    `json:"ifindex"`
	Name   string `json:"ifname"`
	Master string `json:"master"`
	// Kind is empty unless it is one of KindsToCheck.
	Kind      string `json:"-"`
	Addresses []struct {
		Local       string `json:"local"`
		Bits        int    `json:"prefixlen"`
		IsSecondary bool   `json:"secondary"`
	} `json:"addr_info"`
}

// The dummy links on which these programs keep the addresses that they answer for.
const (
	kubeProxyLink  = "kube-ipvs0"
	kubeRouterLink = "kube-dummy-if"
	dnsCacheLink   = "nodelocaldns"
)

// HoldsSharedAddresses is true of a link that has the same addresses on every node.
func HoldsSharedAddresses(link string) bool { return ownLinks["dummy"].MatchString(link) }

// ownLinks gives, for each kind of link, the names that are reserved for a pod network.
var ownLinks = map[string]*regexp.Regexp{
	"veth":      regexp.MustCompile(`^cali[0-9a-f]{11}$`),
	"vxlan":     regexp.MustCompile(`^(flannel(-v6)?\.\d+|vxlan(-v6)?\.calico)$`),
	"wireguard": regexp.MustCompile(`^(flannel-wg(-v6)?|wireguard\.cali|wg-v6\.cali)$`),
	"ipip":      regexp.MustCompile(`^(flannel\.ipip|kube-tunnel-if|tun-[0-9a-f]{11})$`),
	"ip6tnl":    regexp.MustCompile(`^(kube-tunnel-v6|tun-[0-9a-f]{11})$`),
	"dummy":     regexp.MustCompile(`^(` + kubeProxyLink + `|` + kubeRouterLink + `|` + dnsCacheLink + `)$`),
}

// ParseLinks reads ip's JSON, which has no kinds.
func ParseLinks(output string) ([]Link, error) {
	var links []Link
	if err := json.Unmarshal([]byte(output), &links); err != nil {
		return nil, fmt.Errorf("the output of ip cannot be read: %w", err)
	}
	if len(links) == 0 {
		return nil, errors.New("ip lists no link, not even lo")
	}
	return links, nil
}

// KindsToCheck are those that would make one of the links the pod network's.
func (id Identity) KindsToCheck(links []Link) []string {
	var kinds []string
	for _, kind := range append(slices.Sorted(maps.Keys(ownLinks)), "bridge") {
		wouldBeOurs := func(link Link) bool {
			link.Kind = kind
			return link.isReserved() || link.isPodPort() || id.isBridge(link)
		}
		if slices.ContainsFunc(links, wouldBeOurs) {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

// SetKinds takes, for each kind, what `ip -o link show type` prints.
func SetKinds(links []Link, byKind map[string]string) {
	kinds := map[string]string{}
	for kind, listed := range byKind {
		for line := range strings.Lines(listed) {
			index, _, _ := strings.Cut(line, ":")
			kinds[index] = kind
		}
	}
	for i, link := range links {
		links[i].Kind = kinds[strconv.Itoa(link.Index)]
	}
}

func (id Identity) isBridge(l Link) bool {
	return l.Kind == "bridge" && slices.Contains(id.Bridges, l.Name)
}

var bridgePort = regexp.MustCompile(`^veth[0-9a-f]{8}$`)

func (l Link) isPodPort() bool { return l.Kind == "veth" && bridgePort.MatchString(l.Name) }

func (l Link) isReserved() bool {
	return ownLinks[l.Kind] != nil && ownLinks[l.Kind].MatchString(l.Name)
}

// Links picks the pod network's links. A bridge with a port of any other kind is in someone's use,
// and is given as spared.
func (id Identity) Links(links []Link) (ours, spared []string) {
	for _, link := range links {
		isOthersPort := func(port Link) bool { return port.Master == link.Name && !port.isPodPort() }
		switch {
		case link.isReserved(), link.isPodPort() && slices.Contains(id.Bridges, link.Master):
			ours = append(ours, link.Name)
		case !id.isBridge(link):
		case slices.ContainsFunc(links, isOthersPort):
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
		if isWithin(address.Local, ranges) {
			found = append(found, fmt.Sprintf("%s/%d", address.Local, address.Bits))
		}
	}
	return found
}

// addressesOn gives those of the dummy links with these names.
func addressesOn(links []Link, names ...string) []string {
	var found []string
	for _, link := range links {
		if link.Kind != "dummy" || !slices.Contains(names, link.Name) {
			continue
		}
		for _, address := range link.Addresses {
			found = append(found, address.Local)
		}
	}
	return found
}

// DNSCachePattern matches a line that is no comment, and has the usual address of nodelocaldns, or kubespray's.
const DNSCachePattern = `^[^#]*169\.254\.2[05]\.10\b`

// ResolverFiles are those in which kubespray points the machine itself at that cache.
func ResolverFiles() []string {
	return []string{
		"/etc/resolv.conf", "/etc/systemd/resolved.conf", "/etc/systemd/resolved.conf.d/kubespray.conf",
		"/etc/NetworkManager/conf.d/dns.conf", "/etc/dhcp/dhclient.conf",
	}
}
