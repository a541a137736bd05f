package model

// Kind is a kind of thing that Kubernetes has on a machine.
type Kind string

// The kinds, in the order that they are removed.
const (
	KindKubelet     Kind = "kubelet"
	KindUnit        Kind = "unit"
	KindContainer   Kind = "container"
	KindSandbox     Kind = "sandbox-record"
	KindShim        Kind = "shim"
	KindCgroup      Kind = "cgroup"
	KindLoopDevice  Kind = "loop-device"
	KindMount       Kind = "mount"
	KindPath        Kind = "path"
	KindIPVSService Kind = "ipvs-service"
	KindRoutingRule Kind = "routing-rule"
	KindSetting     Kind = "setting"
	KindFirewall    Kind = "firewall"
	KindRoute       Kind = "route"
	KindLink        Kind = "link"
	KindNamespace   Kind = "namespace"
)

// The kinds that only a reboot removes.
const (
	// KindBPF is a pinned program or map.
	KindBPF Kind = "bpf-object"
	// KindPlugin stands for whatever a network plugin that Belay does not know has left.
	KindPlugin Kind = "network-plugin"
)

// KindMember is an etcd member that has outlived its Node. It is in the cluster, and stops its machine from joining.
const KindMember Kind = "etcd-member"

// Item is one such thing.
type Item struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
}

// Kept is a path that stays.
type Kept struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// Leftovers is what Kubernetes still has on a machine.
type Leftovers struct {
	Items []Item `json:"leftovers"`
	// UntilReboot are those of the Items that only a reboot removes safely.
	UntilReboot []Item `json:"untilReboot,omitempty"`
	// Notes say what Belay does not remove, and what to do about it.
	Notes []string `json:"notes"`
}
