package machine

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kubectl-belay/belay/internal/rootshell"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/mounts"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/network"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
)

// identifyNetwork records what marks the pod network, before the files that show it are deleted.
func (m *Machine) identifyNetwork(ctx context.Context, facts Facts) error {
	clues := network.Clues{
		HasKubelet: facts.HasKubelet,
		Joined:     facts.Credentials.Exist() && len(m.record.Network.Files) == 0,
	}
	var configs, results, pools string
	err := m.conn.Ask(ctx,
		remote.ReadCNIConfigs.With(m.record.Paths.CNIConfig).Into(&configs),
		remote.ListPodCNIResults.With().Into(&results),
		remote.ReadFiles.With("/run/flannel/subnet.env").Into(&clues.FlannelEnv),
		remote.ReadIPSets.With(network.PoolSets()...).Into(&pools))
	if err != nil {
		return err
	}
	clues.Configs = remote.Pairs(configs)
	clues.PodResults = strings.Fields(results)
	m.record.Network = m.record.Network.Merge(network.Identify(clues))
	m.AddPodRanges(strings.ReplaceAll(pools, "\n", ","))
	return nil
}

// AddPodRanges takes CIDR ranges with commas. They tell Calico's BIRD routes from the administrator's.
func (m *Machine) AddPodRanges(list string) {
	m.record.Network = m.record.Network.Merge(network.Identity{Ranges: network.ParseRanges(list)})
}

const networkPrograms = "nft ipset ipvsadm iptables-save iptables-nft-save iptables-legacy-save"

// networkOutput is what the machine has printed of its network.
type networkOutput struct {
	links, routes4, routes6, rules4, rules6, sessionRoute, foreignNamespaces        string
	localnet, nftTables, sets, ipvs, pins, configs, remembered, programs, resolvers string
}

func (m *Machine) askAboutNetwork(ctx context.Context) (networkOutput, error) {
	var o networkOutput
	err := m.conn.Ask(ctx,
		remote.ListLinks.With().Into(&o.links),
		remote.ListRoutes.With("-4").Into(&o.routes4),
		remote.ListRoutes.With("-6").Into(&o.routes6),
		remote.ListRoutingRules.With("-4").Into(&o.rules4),
		remote.ListRoutingRules.With("-6").Into(&o.rules6),
		remote.PrintSessionRoute.With().Into(&o.sessionRoute),
		remote.ListForeignNamespaces.With().Into(&o.foreignNamespaces),
		remote.ReadUnchosenLocalnet.With().Into(&o.localnet),
		remote.ListNftTables.With().Into(&o.nftTables),
		remote.ListIPSets.With().Into(&o.sets),
		remote.ReadFiles.With("/proc/net/ip_vs").Into(&o.ipvs),
		remote.ListFolders.With(network.PinFolders()...).Into(&o.pins),
		remote.ReadCNIConfigs.With(m.record.Paths.CNIConfig).Into(&o.configs),
		remote.ReadFiles.With(untilRebootFile).Into(&o.remembered),
		remote.ListFilesWith.With(slices.Concat([]string{network.DNSCachePattern}, network.ResolverFiles())...).
			Into(&o.resolvers),
		remote.ListPrograms.With(strings.Fields(networkPrograms)...).Into(&o.programs))
	return o, err
}

var routeDevice = regexp.MustCompile(` dev (\S+)`)

func (m *Machine) readNetwork(ctx context.Context, table *mounts.Table) (*podNetwork, error) {
	o, err := m.askAboutNetwork(ctx)
	if err != nil {
		return nil, err
	}
	n := &podNetwork{programs: strings.Fields(o.programs), sets: network.Sets(o.sets)}
	n.id = m.record.Network.Seeing(n.sets)
	if match := routeDevice.FindStringSubmatch(o.sessionRoute); match != nil {
		n.sessionLink = match[1]
	}
	n.links, err = m.readLinks(ctx, n.id, o.links)
	if err != nil {
		return nil, err
	}
	n.remembered, err = parseUntilReboot(o.remembered)
	if err != nil {
		return nil, err
	}
	firewalls, err := m.readFirewalls(ctx, n.programs)
	if err != nil {
		return nil, err
	}
	services := network.ParseIPVS(o.ipvs)
	var details []remote.Question
	var serviceSets, cniRules string
	if len(services) > 0 {
		details = append(details, remote.ReadIPSets.With(network.ServiceSets()...).Into(&serviceSets))
	}
	if strings.Contains(o.nftTables, " cni_") {
		details = append(details, remote.ReadCNINftTables.With().Into(&cniRules))
	}
	if err := m.conn.Ask(ctx, details...); err != nil {
		return nil, err
	}

	// What is known by a set or a link goes before those do.
	n.addIPVS(services, strings.Fields(serviceSets))
	n.addRoutingRules("-4", o.rules4)
	n.addRoutingRules("-6", o.rules6)
	setsInUse := n.addFirewalls(firewalls, strings.TrimSpace(o.localnet) == "1")
	n.addNftTables(o.nftTables, cniRules)
	n.addSets(setsInUse)
	if err := errors.Join(n.addRoutes("-4", o.routes4), n.addRoutes("-6", o.routes6)); err != nil {
		return nil, err
	}
	n.addLinks()
	n.addNamespaces(table, strings.Fields(o.foreignNamespaces))
	n.leaveBPF(firewalls, parseListings(o.pins))
	n.leaveUnknownPlugins(remote.Pairs(o.configs))
	n.leaveUnseenSets()
	for _, file := range remote.Entries(o.resolvers) {
		n.note(file + " sends the machine's own name look-ups to the cluster's DNS cache, which goes with the node. " +
			"Point it at another server.")
	}
	n.noteMissingPrograms()
	return n, nil
}

func (m *Machine) readLinks(ctx context.Context, id network.Identity, listed string) ([]network.Link, error) {
	links, err := network.ParseLinks(listed)
	if err != nil {
		return nil, err
	}
	byKind, err := m.conn.Do(ctx, remote.ListLinksOfKinds.With(id.KindsToCheck(links)...))
	network.SetKinds(links, remote.Pairs(byKind))
	return links, err
}

// firewall is what one back end of iptables has saved for one family.
type firewall struct {
	program, saved string
	incomplete     bool
}

// readFirewalls reads both back ends, for both families: a machine can have rules in all four.
func (m *Machine) readFirewalls(ctx context.Context, installed []string) ([]firewall, error) {
	programs := []string{"iptables-nft", "ip6tables-nft", "iptables-legacy", "ip6tables-legacy"}
	// The plain names are links to the others, where those exist.
	if !slices.Contains(installed, "iptables-nft-save") && !slices.Contains(installed, "iptables-legacy-save") {
		programs = []string{"iptables", "ip6tables"}
	}
	calls := make([]remote.Call, len(programs))
	for i, program := range programs {
		calls[i] = remote.SaveFirewall.With(program)
	}
	results, err := m.conn.Run(ctx, remote.Timeout, calls...)
	firewalls := make([]firewall, len(results))
	for i, result := range results {
		// This is how iptables-save marks a table that a newer iptables, such as one in a pod, has written.
		incomplete := result.Err() != nil || strings.Contains(result.Stdout, "is incompatible, use")
		firewalls[i] = firewall{programs[i], result.Stdout, incomplete}
	}
	return firewalls, err
}

// CleanNetwork removes the pod network and kube-proxy's rules. The containers must have stopped.
func (m *Machine) CleanNetwork(ctx context.Context) error {
	// IPVS may take the first try, and the last gets a set whose last rule the kernel had not yet let go of.
	const tries = 3
	var complaints string
	for try := 0; ; try++ {
		tree, err := m.readTree(ctx)
		if err != nil {
			return err
		}
		n, err := m.readNetwork(ctx, tree.Table)
		if err != nil || len(n.items) == 0 {
			return err
		}
		if try == tries {
			first := n.items[0]
			return fmt.Errorf("%s %s cannot be removed: %w", first.Kind, first.Name, rootshell.Complaint(complaints))
		}
		// The links and the sets are all that shows whose those services are, so they stay until the services have gone.
		if n.items[0].Kind == model.KindIPVSService {
			n.calls = n.calls[:1]
		}
		results, err := m.conn.Run(ctx, remote.Timeout, n.calls...)
		if err != nil {
			return err
		}
		complaints += complaintsOf(results)
	}
}
