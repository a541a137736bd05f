package host

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/mounts"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/network"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/shell"
)

// podNetwork is what the pod network has on the machine, in the order that it can be removed.
type podNetwork struct {
	items  []Item
	script shell.Script
	notes  []string
}

func (n *podNetwork) add(kind Kind, name string, script shell.Script) {
	n.items = append(n.items, Item{kind, name})
	if script != "" {
		// One failure spares none of the rest. What is left is read afterwards.
		n.script += "{ " + script + "} || :\n"
	}
}

// firewalls are both back ends, for both families: a machine can have rules in all four.
var firewalls = []string{"iptables-nft", "ip6tables-nft", "iptables-legacy", "ip6tables-legacy", "iptables", "ip6tables"}

const (
	sessionLinkScript = `set -- $1; ip -o route get "${1:-127.0.0.1}" 2>/dev/null | sed -n 's/.* dev \([^ ]*\).*/\1/p'`
	// foreignNamespacesScript names the network namespaces of the processes outside pods.
	foreignNamespacesScript = `grep -Ls kubepods /proc/[0-9]*/cgroup | sed 's,cgroup$,ns/net,' | xargs -r readlink 2>/dev/null || :`
	// localnetScript prints the setting, unless the administrator chose it.
	localnetScript = `grep -qrs '^[^#;]*all.route_localnet' /etc/sysctl.conf /etc/sysctl.d || cat ` + localnetSetting
	// unreadable is how iptables-save marks a table that a newer iptables, such as one in a pod, wrote.
	unreadable      = "is incompatible, use"
	localnetSetting = "/proc/sys/net/ipv4/conf/all/route_localnet"
)

func (h *Host) readNetwork(ctx context.Context, table *mounts.Table) (*podNetwork, error) {
	var addresses, routes4, routes6, sessionLink, foreign, localnet, nftTables, sets, programs string
	questions := []question{
		{`ip -details -json address`, &addresses},
		{`ip -4 -json route`, &routes4},
		{`ip -6 -json route 2>/dev/null || :`, &routes6},
		{sessionLinkScript, &sessionLink},
		{foreignNamespacesScript, &foreign},
		{localnetScript, &localnet},
		{ifInstalled("nft", `nft list tables 2>/dev/null || :`), &nftTables},
		{ifInstalled("ipset", `ipset list -name 2>/dev/null || :`), &sets},
		{`for program in nft ipset iptables-save; do ! command -v $program >/dev/null || echo $program; done`, &programs},
	}
	saved := make([]string, len(firewalls))
	for i, firewall := range firewalls {
		script := ifInstalled(firewall+"-save", shell.Line(`%s-save 2>/dev/null || echo %s`, firewall, unreadable))
		if !strings.Contains(firewall, "-") { // the plain name is a link to one of the others, where they exist
			script = `! command -v iptables-nft-save >/dev/null && ! command -v iptables-legacy-save >/dev/null || exit 0` + "\n" + script
		}
		questions = append(questions, question{script, &saved[i]})
	}
	if err := h.ask(ctx, questions...); err != nil {
		return nil, err
	}
	links, err := network.ParseList[network.Link](addresses)
	if err != nil {
		return nil, err
	}
	n, id := &podNetwork{}, h.Record.Network
	setsInUse := n.addFirewall(id, saved, strings.TrimSpace(localnet) == "1")
	for _, table := range network.NftTables(nftTables) {
		n.add(KindFirewall, "nft table "+table, shell.Line(`nft delete table %s %s`, strings.Fields(table)...))
	}
	for _, set := range network.Sets(sets) {
		if slices.Contains(setsInUse, set) {
			n.notes = append(n.notes, fmt.Sprintf("The IP set %s stays, because a rule of yours uses it.", set))
		} else {
			n.add(KindFirewall, "ipset "+set, shell.Line(`ipset destroy %s`, set))
		}
	}
	for _, family := range [][2]string{{"-4", routes4}, {"-6", routes6}} {
		if err := n.addRoutes(id, family[0], family[1], strings.TrimSpace(sessionLink)); err != nil {
			return nil, err
		}
	}
	n.addLinks(id, links, strings.TrimSpace(sessionLink))
	n.addNamespaces(table, strings.Fields(foreign))
	n.noteMissingPrograms(strings.Fields(programs))
	return n, nil
}

func (n *podNetwork) addFirewall(id network.Identity, saved []string, localnet bool) (setsInUse []string) {
	for i, firewall := range firewalls {
		if strings.Contains(saved[i], unreadable) {
			n.notes = append(n.notes, fmt.Sprintf("%s-save cannot read every table, so rules may remain there. A reboot removes them.", firewall))
		}
		for _, table := range network.ParseTables(saved[i]) {
			removal := id.Filter(table)
			where := firewall + " -t " + table.Name
			setsInUse = append(setsInUse, removal.SetsInUse...)
			// kube-proxy sets this, and KUBE-FIREWALL is all that then keeps neighbours from 127.0.0.1.
			if localnet && slices.Contains(removal.Chains, "KUBE-FIREWALL") {
				n.add(KindSetting, "net.ipv4.conf.all.route_localnet=1", "echo 0 >"+localnetSetting+"\n")
				localnet = false
			}
			for _, rule := range removal.Rules {
				n.add(KindFirewall, where+" -A "+rule.Text, "")
			}
			for _, chain := range slices.Concat(removal.Chains, removal.Emptied) {
				n.add(KindFirewall, where+" chain "+chain, "")
			}
			for _, chain := range removal.Pinned {
				n.notes = append(n.notes, fmt.Sprintf("The chain %s (%s) stays, empty, because a rule of yours leads to it.", chain, where))
			}
			if !removal.IsEmpty() {
				n.script += shell.Line(`printf '%%s' %s | %s-restore --noflush --wait || :`, removal.Restore(), firewall)
			}
		}
	}
	return setsInUse
}

func (n *podNetwork) addRoutes(id network.Identity, family, listed, sessionLink string) error {
	routes, err := network.ParseList[network.Route](listed)
	for _, route := range routes {
		if selector := route.Selector(); id.Owns(route) && (route.Device != sessionLink || !isOverlay(sessionLink)) {
			n.add(KindRoute, strings.Join(selector, " "), shell.Batched(shell.Script("ip "+family+" route del"), selector))
		}
	}
	return err
}

func isOverlay(link string) bool {
	return link == calicoTunnel || strings.HasPrefix(link, "flannel") || strings.Contains(link, "cali")
}

const calicoTunnel = "tunl0"

func (n *podNetwork) addLinks(id network.Identity, links []network.Link, sessionLink string) {
	ours, spared := id.Links(links)
	for _, name := range ours {
		if name == sessionLink {
			n.notes = append(n.notes, fmt.Sprintf("The link %s stays, because it carries this SSH session. A reboot removes it.", name))
		} else {
			n.add(KindLink, name, shell.Line(`ip link delete dev %s`, name))
		}
	}
	for _, name := range spared {
		n.notes = append(n.notes, fmt.Sprintf("The bridge %s stays, because something other than a pod is attached to it.", name))
	}
	for _, link := range links {
		switch {
		case link.Name == calicoTunnel && link.Name != sessionLink: // the kernel's own: it cannot be deleted, and others may use it
			for _, address := range link.AddressesIn(id.Ranges) {
				n.add(KindLink, address+" on "+calicoTunnel, shell.Line(`ip address del %s dev %s`, address, calicoTunnel))
			}
		case link.Name == "cilium_host":
			n.notes = append(n.notes, "Cilium's programs and links stay, since removing them in the wrong order cuts the machine off. "+
				"Reboot it, or run `cilium-dbg post-uninstall-cleanup`.")
		case link.Name == "kube-ipvs0":
			n.notes = append(n.notes, "kube-proxy's IPVS services stay. Reboot the machine or, if nothing else uses IPVS, run `ipvsadm --clear`.")
		}
	}
}

var podNamespace = regexp.MustCompile(`^/(?:var/)?run/netns/(cni-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})$`)

// addNamespaces spares one that holds a process of no pod, since Podman names its own alike.
func (n *podNetwork) addNamespaces(table *mounts.Table, foreign []string) {
	for _, m := range table.Mounts {
		match := podNamespace.FindStringSubmatch(m.Point)
		if match != nil && !slices.Contains(foreign, m.Root) && !slices.Contains(n.items, Item{KindNamespace, match[1]}) {
			n.add(KindNamespace, match[1], shell.Line(`ip netns delete %s`, match[1]))
		}
	}
}

func (n *podNetwork) noteMissingPrograms(installed []string) {
	hasCalico := slices.ContainsFunc(n.items, func(item Item) bool { return strings.Contains(item.Name, "chain cali-") })
	for _, need := range []struct {
		program, what string
		matters       bool
	}{{"iptables-save", "iptables rules", true}, {"nft", "nftables tables", true}, {"ipset", "IP sets of Calico's", hasCalico}} {
		if need.matters && !slices.Contains(installed, need.program) {
			n.notes = append(n.notes, fmt.Sprintf("The machine lacks %s, so any %s were not seen. A reboot removes them.", need.program, need.what))
		}
	}
}

// CleanNetwork removes the pod network and kube-proxy's rules. The containers must have stopped.
func (h *Host) CleanNetwork(ctx context.Context) error {
	complaints := ""
	for tries := 0; ; tries++ {
		tree, err := h.readTree(ctx)
		if err != nil {
			return err
		}
		n, err := h.readNetwork(ctx, tree.Table)
		if err != nil || len(n.items) == 0 {
			return err
		}
		// A second try gets a set whose last rule the kernel had not yet let go of.
		if tries == 2 {
			return fmt.Errorf("%s will not go: %w", n.items[0], shell.Result{Stderr: complaints}.Err())
		}
		if complaints, err = h.shell.Do(ctx, "exec 2>&1\n"+n.script); err != nil {
			return err
		}
	}
}
