package model

// Kind is a kind of thing that Kubernetes has on a machine.
type Kind string

// The kinds, in the order that they are removed.
const (
	KindKubelet   Kind = "kubelet"
	KindUnit      Kind = "unit"
	KindContainer Kind = "container"
	KindCgroup    Kind = "cgroup"
	KindMount     Kind = "mount"
	KindPath      Kind = "path"
	KindSetting   Kind = "setting"
	KindFirewall  Kind = "firewall"
	KindRoute     Kind = "route"
	KindLink      Kind = "link"
	KindNamespace Kind = "namespace"
)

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
	// Notes say what Belay does not remove, and what to do about it.
	Notes []string `json:"notes"`
}
