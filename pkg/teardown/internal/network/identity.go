// Package network tells the pod network's links, routes and firewall rules from the
// administrator's, by their structure. It only decides: every function is pure.
package network

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Identity is what marks the pod network on one machine. It is recorded before the files that
// it was read from are deleted.
type Identity struct {
	// Files are CNI configuration files, and Names their networks.
	Files   []string       `json:"files"`
	Names   []string       `json:"names"`
	Bridges []string       `json:"bridges"`
	Ranges  []netip.Prefix `json:"ranges"`
	// FlannelRanges are those in which flannel owns every route.
	FlannelRanges []netip.Prefix `json:"flannelRanges"`
	// Shared says that another program, such as Podman, uses CNI on this machine.
	Shared bool `json:"shared"`
}

// Merge gives the marks of both.
func (id Identity) Merge(other Identity) Identity {
	return Identity{
		Files: union(id.Files, other.Files), Names: union(id.Names, other.Names), Bridges: union(id.Bridges, other.Bridges),
		Ranges: union(id.Ranges, other.Ranges), FlannelRanges: union(id.FlannelRanges, other.FlannelRanges), Shared: id.Shared || other.Shared,
	}
}

func union[T comparable](lists ...[]T) []T {
	var all []T
	for _, item := range slices.Concat(lists...) {
		if !slices.Contains(all, item) {
			all = append(all, item)
		}
	}
	return all
}

// Clues are what Identify reads.
type Clues struct {
	// Configs holds the CNI configuration folder's files by name.
	Configs map[string]string
	// PodResults are the names of CNI's cached results that were made for a pod.
	PodResults []string
	// FlannelEnv is flannel's subnet.env.
	FlannelEnv string
	// Joined says that the machine is a node now, so the runtime's first configuration is the pods'.
	Joined bool
	// HasKubelet says that it is, or has been, a node, so the default bridge is the pods'.
	HasKubelet bool
}

const defaultBridge = "cni0"

// kubernetesOnly are the plugins that serve nothing but pods.
var kubernetesOnly = []string{"flannel", "calico", "cilium-cni", "weave-net", "antrea", "multus", "multus-shim", "kube-ovn"}

type plugin struct {
	Type, Bridge                string
	IsGateway, IsDefaultGateway bool
}

type config struct {
	plugin
	Name, NerdctlID string
	Plugins         []plugin
}

func (c config) isAnotherRuntimes() bool {
	return c.NerdctlID != "" || c.Name == "podman" || slices.ContainsFunc(c.Plugins, func(p plugin) bool {
		return strings.HasPrefix(p.Bridge, "cni-podman") || strings.HasPrefix(p.Bridge, "nerdctl")
	})
}

var (
	resultName   = regexp.MustCompile(`^(.+)-[0-9a-f]{64}-`)
	flannelRange = regexp.MustCompile(`(?m)^FLANNEL_(?:IPV6_)?NETWORK=(\S+)`)
)

// Identify finds the pod network among a machine's CNI networks.
func Identify(clues Clues) Identity {
	id := Identity{Names: []string{"cbr0", "k8s-pod-network"}}
	if clues.HasKubelet {
		id.Bridges = []string{defaultBridge}
	}
	for _, result := range clues.PodResults {
		if match := resultName.FindStringSubmatch(path.Base(result)); match != nil {
			id.Names = union(id.Names, match[1:])
		}
	}
	for _, match := range flannelRange.FindAllStringSubmatch(clues.FlannelEnv, -1) {
		id.FlannelRanges = append(id.FlannelRanges, ParseRanges(match[1])...)
	}
	var othersBridges []string
	for i, file := range slices.Sorted(maps.Keys(clues.Configs)) {
		var c config
		if json.Unmarshal([]byte(clues.Configs[file]), &c) != nil {
			continue
		}
		c.Plugins = append(c.Plugins, c.plugin)
		var bridges []string
		for _, p := range c.Plugins {
			// Without a gateway, the plugin only borrows a bridge of the administrator's.
			if bridge := cmp.Or(p.Bridge, defaultBridge); p.Type == "bridge" && (p.IsGateway || p.IsDefaultGateway || bridge == defaultBridge) {
				bridges = append(bridges, bridge)
			}
		}
		forPods := i == 0 && clues.Joined || slices.Contains(id.Names, c.Name) || clues.HasKubelet && slices.Contains(bridges, defaultBridge) ||
			slices.ContainsFunc(c.Plugins, func(p plugin) bool { return slices.Contains(kubernetesOnly, p.Type) })
		if forPods && !c.isAnotherRuntimes() {
			found := Identity{Names: []string{c.Name}, Bridges: bridges}
			// CRI-O's package brings this network's file, and no join would write it again.
			if c.Name != "crio" {
				found.Files = []string{file}
			}
			id = id.Merge(found)
			continue
		}
		id.Shared, othersBridges = id.Shared || c.Type != "loopback", append(othersBridges, bridges...)
		id.Names = slices.DeleteFunc(id.Names, func(name string) bool { return name == c.Name })
	}
	id.Bridges = slices.DeleteFunc(id.Bridges, func(bridge string) bool { return slices.Contains(othersBridges, bridge) })
	return id
}

// ParseRanges reads a comma-separated list of CIDR ranges, and passes over what is not one.
func ParseRanges(list string) []netip.Prefix {
	var ranges []netip.Prefix
	for text := range strings.SplitSeq(list, ",") {
		if prefix, err := netip.ParsePrefix(strings.TrimSpace(text)); err == nil && prefix.Bits() > 0 {
			ranges = append(ranges, prefix.Masked())
		}
	}
	return ranges
}
