package machine

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kubectl-belay/belay/internal/rootshell"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/mounts"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/network"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
)

// identifyNetwork records what marks the pod network, before the files that show it are deleted.
func (m *Machine) identifyNetwork(ctx context.Context, facts Facts) error {
	clues := network.Clues{
		Configs:    map[string]string{},
		HasKubelet: facts.HasKubelet,
		Joined:     facts.Credentials.Exist() && len(m.record.Network.Files) == 0,
	}
	var configs, results, pools string
	err := m.conn.Ask(ctx,
		remote.ReadCNIConfigs.With(m.record.Paths.CNIConfig).Into(&configs),
		remote.ListPodCNIResults.With().Into(&results),
		remote.ReadFiles.With("/run/flannel/subnet.env").Into(&clues.FlannelEnv),
		remote.ReadIPSets.With("cali40all-ipam-pools", "cali60all-ipam-pools").Into(&pools))
	if err != nil {
		return err
	}
	for pair := range slices.Chunk(remote.Entries(configs), 2) {
		clues.Configs[pair[0]] = pair[len(pair)-1]
	}
	clues.PodResults = strings.Fields(results)
	m.record.Network = m.record.Network.Merge(network.Identify(clues))
	m.AddPodRanges(strings.ReplaceAll(pools, "\n", ","))
	return nil
}

// AddPodRanges takes CIDR ranges with commas. They tell Calico's BIRD routes from the administrator's.
func (m *Machine) AddPodRanges(list string) {
	m.record.Network = m.record.Network.Merge(network.Identity{Ranges: network.ParseRanges(list)})
}

const networkPrograms = "nft ipset iptables-save iptables-nft-save iptables-legacy-save"

var routeDevice = regexp.MustCompile(` dev (\S+)`)

func (m *Machine) readNetwork(ctx context.Context, table *mounts.Table) (*podNetwork, error) {
	var links, routes4, routes6, sessionRoute, foreign, localnet, nftTables, sets, programs string
	err := m.conn.Ask(ctx,
		remote.ListLinks.With().Into(&links),
		remote.ListRoutes.With("-4").Into(&routes4),
		remote.ListRoutes.With("-6").Into(&routes6),
		remote.PrintSessionRoute.With().Into(&sessionRoute),
		remote.ListForeignNamespaces.With().Into(&foreign),
		remote.ReadUnchosenLocalnet.With().Into(&localnet),
		remote.ListNftTables.With().Into(&nftTables),
		remote.ListIPSets.With().Into(&sets),
		remote.ListPrograms.With(strings.Fields(networkPrograms)...).Into(&programs))
	if err != nil {
		return nil, err
	}
	firewalls, err := m.readFirewalls(ctx, strings.Fields(programs))
	if err != nil {
		return nil, err
	}

	n := &podNetwork{id: m.record.Network}
	if match := routeDevice.FindStringSubmatch(sessionRoute); match != nil {
		n.sessionLink = match[1]
	}
	setsInUse := n.addFirewalls(firewalls, strings.TrimSpace(localnet) == "1")
	n.addNftTables(nftTables)
	n.addSets(sets, setsInUse)
	if err := errors.Join(n.addRoutes("-4", routes4), n.addRoutes("-6", routes6), n.addLinks(links)); err != nil {
		return nil, err
	}
	n.addNamespaces(table, strings.Fields(foreign))
	n.noteMissingPrograms(strings.Fields(programs))
	return n, nil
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
	// A second try gets a set whose last rule the kernel had not yet let go of.
	const tries = 2
	var complaints strings.Builder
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
			return fmt.Errorf("%s %s will not go: %w", first.Kind, first.Name, rootshell.Complaint(complaints.String()))
		}
		results, err := m.conn.Run(ctx, remote.Timeout, n.calls...)
		if err != nil {
			return err
		}
		for _, result := range results {
			complaints.WriteString(result.Stderr)
		}
	}
}
