package network

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// VirtualService is one of IPVS's.
type VirtualService struct {
	// Protocol is tcp, udp or sctp. It is fwmark for a service that has a mark in place of an Address.
	Protocol string
	Address  netip.AddrPort
	mark     string
	// servers leaves out those of weight 0, which are on their way out.
	servers []netip.AddrPort
}

func (s VirtualService) String() string { return s.Protocol + " " + cmp.Or(s.mark, s.Address.String()) }

// ParseIPVS reads /proc/net/ip_vs, which a machine has even without ipvsadm.
func ParseIPVS(table string) []VirtualService {
	var services []VirtualService
	for line := range strings.Lines(table) {
		fields := append(strings.Fields(line), "", "", "", "")
		address, isAddress := parseKernelAddress(fields[1])
		switch {
		case fields[0] == "FWM":
			services = append(services, VirtualService{Protocol: "fwmark", mark: "0x" + fields[1]})
		case !isAddress:
		case fields[0] != "->":
			services = append(services, VirtualService{Protocol: strings.ToLower(fields[0]), Address: address})
		case len(services) > 0 && fields[3] != "0":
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

// ServiceSets are those in which kube-proxy lists its addresses and its NodePorts.
func ServiceSets() []string {
	var sets []string
	for name := range strings.FieldsSeq("CLUSTER-IP EXTERNAL-IP EXTERNAL-IP-LOCAL LOAD-BALANCER NODE-PORT-TCP NODE-PORT-UDP") {
		sets = append(sets, "KUBE-"+name, "KUBE-6-"+name)
	}
	return sets
}

// The default range of NodePorts.
const firstNodePort, lastNodePort = 30000, 32767

// Services picks those of kube-proxy and kube-router. listed are the members of ServiceSets. The doubtful ones may
// be keepalived's or the administrator's, and so are left for a reboot.
//
// A Service's own addresses are on a dummy link, though a virtual IP may be there too. Its NodePort is on the
// machine's addresses, and is known by its port and by having the Service's servers.
func Services(all []VirtualService, links []Link, listed []string) (ours, doubtful []VirtualService) {
	proxys, routers := addressesOn(links, kubeProxyLink), addressesOn(links, kubeRouterLink)
	if len(proxys)+len(routers) == 0 {
		return nil, nil
	}
	listedAddresses := map[string]bool{}
	for _, member := range listed {
		address, _, _ := strings.Cut(member, ",")
		listedAddresses[address] = true
	}
	var others []VirtualService
	endpoints := map[netip.AddrPort]bool{}
	for _, service := range all {
		address := service.Address.Addr().String()
		member := fmt.Sprintf("%s,%s:%d", address, service.Protocol, service.Address.Port())
		switch {
		case slices.Contains(routers, address), slices.Contains(proxys, address) && slices.Contains(listed, member):
			ours = append(ours, service)
			for _, server := range service.servers {
				endpoints[server] = true
			}
		// kube-proxy makes a service before it lists it, and may have been stopped in between.
		case slices.Contains(proxys, address) && !listedAddresses[address], service.mark != "" && len(routers) > 0:
			doubtful = append(doubtful, service)
		default:
			others = append(others, service)
		}
	}
	for _, service := range others {
		hasOtherServer := slices.ContainsFunc(service.servers, func(s netip.AddrPort) bool { return !endpoints[s] })
		switch {
		case !service.isOnNodePort(listed):
		case hasOtherServer && isOwnAddress(links, service.Address.Addr()):
			doubtful = append(doubtful, service)
		case hasOtherServer:
		case len(service.servers) > 0 || isOwnAddress(links, service.Address.Addr()):
			ours = append(ours, service)
		default:
			doubtful = append(doubtful, service)
		}
	}
	return ours, doubtful
}

func (s VirtualService) isOnNodePort(listed []string) bool {
	port := s.Address.Port()
	return firstNodePort <= port && port <= lastNodePort || slices.Contains(listed, strconv.Itoa(int(port)))
}

// isOwnAddress is false of a virtual IP, which is on another machine, or is a single or a secondary address here.
func isOwnAddress(links []Link, wanted netip.Addr) bool {
	for _, link := range links {
		for _, address := range link.Addresses {
			isPrimary := address.Bits < wanted.BitLen() && !address.IsSecondary
			if address.Local == wanted.String() && link.Kind != "dummy" && (isPrimary || link.isReserved()) {
				return true
			}
		}
	}
	return false
}
