package machine

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/mounts"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/network"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
)

// podNetwork is what the pod network has on the machine, and the calls that remove it, in their order.
type podNetwork struct {
	id network.Identity
	// sessionLink carries the SSH session.
	sessionLink string
	links       []network.Link
	// sets are the pod network's, and programs those of networkPrograms that are installed.
	sets, programs []string
	// remembered is what an earlier teardown has left until the next reboot.
	remembered []model.Item

	untilReboot []model.Item
	items       []model.Item
	calls       []remote.Call
	notes       []string
}

func (n *podNetwork) add(kind model.Kind, name string) {
	n.items = append(n.items, model.Item{Kind: kind, Name: name})
}

// remove adds to the last call where it can, so that the calls do not grow with the pods.
func (n *podNetwork) remove(act remote.Act, args ...string) {
	last := len(n.calls) - 1
	if last >= 0 && n.calls[last].Function == string(act) {
		n.calls[last].Args = append(n.calls[last].Args, args...)
	} else {
		n.calls = append(n.calls, act.With(args...))
	}
}

func (n *podNetwork) note(text string) { n.notes = append(n.notes, text) }

func (n *podNetwork) addFirewalls(firewalls []firewall, routesLocalnet bool) (setsInUse []string) {
	for _, f := range firewalls {
		if f.incomplete {
			n.note(f.program + "-save cannot read every table, so rules may remain there. A reboot removes them.")
		}
		for _, table := range network.ParseTables(f.saved) {
			removal := n.id.Filter(table, n.links)
			setsInUse = append(setsInUse, removal.SetsInUse...)
			// kube-proxy sets this, and KUBE-FIREWALL is all that then keeps neighbours from 127.0.0.1.
			if routesLocalnet && slices.Contains(removal.Chains, "KUBE-FIREWALL") {
				n.add(model.KindSetting, "net.ipv4.conf.all.route_localnet=1")
				n.remove(remote.ClearLocalnet)
				routesLocalnet = false
			}
			n.addRules(f.program, removal)
		}
	}
	return setsInUse
}

func (n *podNetwork) addRules(program string, removal network.Removal) {
	where := program + " -t " + removal.Table
	for _, rule := range removal.Rules {
		n.add(model.KindFirewall, where+" -A "+rule.Text)
	}
	for _, chain := range slices.Concat(removal.Chains, removal.Emptied) {
		n.add(model.KindFirewall, where+" chain "+chain)
	}
	for _, chain := range removal.Pinned {
		n.note(fmt.Sprintf("The chain %s (%s) stays, empty, because a rule of yours leads to it.", chain, where))
	}
	if !removal.IsEmpty() {
		n.calls = append(n.calls, remote.RestoreFirewall.With(program, removal.Restore()))
	}
}

func (n *podNetwork) addIPVS(all []network.VirtualService, listed []string) {
	ours, doubtful := network.Services(all, n.links, listed)
	if len(ours) > 0 && !slices.Contains(n.programs, "ipvsadm") {
		n.note("The machine lacks ipvsadm, so only a reboot removes the IPVS services.")
		doubtful = append(doubtful, ours...)
		ours = nil
	}
	for _, service := range ours {
		n.add(model.KindIPVSService, service.String())
		n.remove(remote.DeleteIPVSServices, "--"+service.Protocol+"-service", service.Address.String())
	}
	for _, service := range doubtful {
		n.leave(model.KindIPVSService, service.String())
	}
	for _, service := range all {
		item := model.Item{Kind: model.KindIPVSService, Name: service.String()}
		if slices.Contains(n.remembered, item) && !slices.Contains(n.items, item) {
			n.leave(item.Kind, item.Name)
		}
	}
}

func (n *podNetwork) addRoutingRules(family, listed string) {
	for _, rule := range n.id.RoutingRules(listed) {
		n.add(model.KindRoutingRule, rule.Text)
		n.remove(remote.DeleteRoutingRules, family, rule.Priority, rule.Table)
	}
}

func (n *podNetwork) addNftTables(listed, cniRules string) {
	ours, spared := n.id.NftTables(listed, cniRules)
	for _, table := range ours {
		n.add(model.KindFirewall, "nft table "+table)
		n.remove(remote.DeleteNftTables, strings.Fields(table)...)
	}
	for _, table := range spared {
		n.note("The nft table " + table + " stays, because another runtime on the machine uses CNI too. " +
			"A reboot removes the pods' rules from it.")
	}
}

func (n *podNetwork) addSets(inUse []string) {
	for _, set := range n.sets {
		if slices.Contains(inUse, set) {
			n.note("The IP set " + set + " stays, because a rule of yours uses it.")
			continue
		}
		n.add(model.KindFirewall, "ipset "+set)
		n.remove(remote.DeleteIPSets, set)
	}
}

const calicoTunnel = "tunl0"

func isOverlay(link string) bool {
	return link == calicoTunnel || strings.HasPrefix(link, "flannel") || strings.Contains(link, "cali")
}

func (n *podNetwork) addRoutes(family, listed string) error {
	routes, err := network.ParseRoutes(listed)
	for _, route := range routes {
		carriesSession := route.Device == n.sessionLink && isOverlay(n.sessionLink)
		if n.id.Owns(route) && !carriesSession {
			selector := strings.Join(route.Selector(), " ")
			n.add(model.KindRoute, selector)
			n.remove(remote.DeleteRoutes, family, selector)
		}
	}
	return err
}

func (n *podNetwork) addLinks() {
	ours, spared := n.id.Links(n.links)
	for _, name := range ours {
		if name == n.sessionLink {
			n.leave(model.KindLink, name)
			n.note("The link " + name + " stays, because it carries this SSH session.")
			continue
		}
		n.add(model.KindLink, name)
		n.remove(remote.DeleteLinks, name)
	}
	for _, name := range spared {
		n.note("The bridge " + name + " stays, because something other than a pod is attached to it.")
	}
	for _, link := range n.links {
		// It is the kernel's own: it cannot be deleted, and others may use it.
		if link.Name != calicoTunnel || link.Name == n.sessionLink {
			continue
		}
		for _, address := range link.AddressesIn(n.id.Ranges) {
			n.add(model.KindLink, address+" on "+calicoTunnel)
			n.remove(remote.DeleteAddresses, address, calicoTunnel)
		}
	}
}

var podNamespace = regexp.MustCompile(`^/(?:var/)?run/netns/(cni-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})$`)

// addNamespaces spares one that holds a process of no pod, since Podman names its own alike.
func (n *podNetwork) addNamespaces(table *mounts.Table, foreign []string) {
	for _, mount := range table.Mounts {
		match := podNamespace.FindStringSubmatch(mount.Point)
		if match == nil || slices.Contains(foreign, mount.Root) {
			continue
		}
		if !slices.Contains(n.items, model.Item{Kind: model.KindNamespace, Name: match[1]}) {
			n.add(model.KindNamespace, match[1])
			n.remove(remote.DeleteNamespaces, match[1])
		}
	}
}

func (n *podNetwork) noteMissingPrograms() {
	needs := func(program, what string) {
		if !slices.Contains(n.programs, program) {
			n.note(fmt.Sprintf("The machine lacks %s, so any %s were not seen. A reboot removes them.", program, what))
		}
	}
	needs("iptables-save", "iptables rules")
	needs("nft", "nftables tables")
}
