package network

import (
	"encoding/hex"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// VirtualService is one of IPVS's.
type VirtualService struct {
	// Protocol is tcp, udp or sctp.
	Protocol string
	Address  netip.AddrPort
	servers  []netip.AddrPort
}

func (s VirtualService) String() string { return s.Protocol + " " + s.Address.String() }

// ParseIPVS reads /proc/net/ip_vs, which a machine has even without ipvsadm. It passes over a service that
// is matched by a firewall mark.
func ParseIPVS(table string) []VirtualService {
	var services []VirtualService
	inService := false
	for line := range strings.Lines(table) {
		fields := append(strings.Fields(line), "", "")
		address, isAddress := parseKernelAddress(fields[1])
		switch {
		case fields[0] != "->":
			inService = isAddress
			if inService {
				services = append(services, VirtualService{Protocol: strings.ToLower(fields[0]), Address: address})
			}
		case inService && isAddress:
			last := &services[len(services)-1]
			last.servers = append(last.servers, address)
		}
	}
	return services
}

// kernelAddress is in hexadecimal, as in 0A600001:01BB. One of IPv6 is in brackets, with colons.
var kernelAddress = regexp.MustCompile(`^\[?([0-9A-Fa-f:]+)\]?:([0-9A-F]{4})$`)

func parseKernelAddress(text string) (netip.AddrPort, bool) {
	match := kernelAddress.FindStringSubmatch(text)
	if match == nil {
		return netip.AddrPort{}, false
	}
	bytes, _ := hex.DecodeString(strings.ReplaceAll(match[1], ":", ""))
	address, isAddress := netip.AddrFromSlice(bytes)
	port, _ := strconv.ParseUint(match[2], 16, 16)
	return netip.AddrPortFrom(address, uint16(port)), isAddress
}

// NodePortSets are those in which kube-proxy lists its NodePorts.
func NodePortSets() []string {
	return []string{"KUBE-NODE-PORT-TCP", "KUBE-NODE-PORT-UDP", "KUBE-6-NODE-PORT-TCP", "KUBE-6-NODE-PORT-UDP"}
}

// The default range of NodePorts.
const firstNodePort, lastNodePort = 30000, 32767

// OwnServices picks those of kube-proxy and kube-router. listedPorts are the lines of NodePortSets.
//
// A Service's own addresses are on a dummy link. Its NodePort is on the machine's addresses, as keepalived's
// services are, and is known by its port and by having the Service's servers. NodePorts come first, since
// nothing shows whose they are once the others have gone.
func OwnServices(all []VirtualService, links []Link, listedPorts []string) []VirtualService {
	addresses := addressesOn(links, kubeProxyLink, kubeRouterLink)
	var onLink, others, nodePorts []VirtualService
	endpoints := map[netip.AddrPort]bool{}
	for _, service := range all {
		if !slices.Contains(addresses, service.Address.Addr().String()) {
			others = append(others, service)
			continue
		}
		onLink = append(onLink, service)
		for _, server := range service.servers {
			endpoints[server] = true
		}
	}
	for _, service := range others {
		port := service.Address.Port()
		isListed := slices.Contains(listedPorts, strconv.Itoa(int(port)))
		isLikely := firstNodePort <= port && port <= lastNodePort && len(service.servers) > 0
		hasOtherServer := slices.ContainsFunc(service.servers, func(s netip.AddrPort) bool { return !endpoints[s] })
		if (isListed || isLikely) && !hasOtherServer {
			nodePorts = append(nodePorts, service)
		}
	}
	return append(nodePorts, onLink...)
}
