package network

import (
	"encoding/json"
	"regexp"
	"slices"
)

// Cilium, and Calico in its eBPF mode, attach programs to the machine's own network cards. To remove their parts
// in the wrong order cuts the machine off, so they are only named.
var (
	bpfLink  = regexp.MustCompile(`^(cilium_\w+|lxc[0-9a-f]{12}|lxc_health|bpf(in|out)\.cali)$`)
	bpfChain = regexp.MustCompile(`^(OLD_)?CILIUM_\w+$`)
	bpfPin   = regexp.MustCompile(`^(cilium|calico|(cilium|cali)_\w+)$`)
)

// IsBPFLink says that a link goes only with a reboot.
func IsBPFLink(name string) bool { return bpfLink.MatchString(name) }

// IsBPFChain says the same of an iptables chain.
func IsBPFChain(name string) bool { return bpfChain.MatchString(name) }

// PinFolders are where those plugins pin their programs and maps.
func PinFolders() []string { return []string{"/sys/fs/bpf", "/sys/fs/bpf/tc/globals"} }

// IsBPFPin takes a name in one of PinFolders.
func IsBPFPin(name string) bool { return bpfPin.MatchString(name) }

// knownPlugins leave nothing, or only what this package recognises.
var knownPlugins = []string{
	"bridge", "ptp", "macvlan", "ipvlan", "loopback", "flannel", "calico", "cilium-cni", "multus", "multus-shim",
}

// UnknownPlugins takes the CNI configuration files by name. It gives the pod network's plugins whose state may be
// anywhere. Those later in a chain only adjust what the first has made.
func (id Identity) UnknownPlugins(configs map[string]string) []string {
	var unknown []string
	for _, file := range id.Files {
		var c config
		if json.Unmarshal([]byte(configs[file]), &c) != nil {
			continue
		}
		first := append(c.Plugins, c.plugin)[0].Type
		if first != "" && !slices.Contains(knownPlugins, first) {
			unknown = union(unknown, []string{first})
		}
	}
	return unknown
}
