// Package distros lists the distributions of Kubernetes that have a layout of their own.
package distros

// Distribution says how one is recognised, and where it keeps its administrator's kubeconfig.
// The zero value stands for kubeadm and for clusters that were built by hand.
type Distribution struct {
	Name string
	// Program runs its nodes, and follows the + in its kubelet's version. It is empty where there is no such program.
	Program    string
	DataFolder string
	// Units is a pattern for systemctl that matches the units which run it.
	Units           string
	AdminKubeconfig string
	// HasNodePassword says that a node must show the same password each time that it joins under a name.
	HasNodePassword bool
}

// The distributions. A machine of Talos has neither systemd nor SSH, so only its Node shows it.
var (
	K3s = Distribution{
		Name: "k3s", Program: "k3s", DataFolder: "/var/lib/rancher/k3s", Units: "k3s*.service",
		AdminKubeconfig: "/etc/rancher/k3s/k3s.yaml", HasNodePassword: true,
	}
	RKE2 = Distribution{
		Name: "RKE2", Program: "rke2", DataFolder: "/var/lib/rancher/rke2", Units: "rke2-*.service",
		AdminKubeconfig: "/etc/rancher/rke2/rke2.yaml", HasNodePassword: true,
	}
	K0s = Distribution{
		Name: "k0s", Program: "k0s", DataFolder: "/var/lib/k0s", Units: "k0s*.service",
		AdminKubeconfig: "/var/lib/k0s/pki/admin.conf",
	}
	MicroK8s = Distribution{
		Name: "MicroK8s", DataFolder: "/var/snap/microk8s", Units: "snap.microk8s.daemon-kube*.service",
		AdminKubeconfig: "/var/snap/microk8s/current/credentials/client.config",
	}
	Talos = Distribution{Name: "Talos"}
)

// All gives those whose machines can be logged in to.
func All() []Distribution { return []Distribution{K3s, RKE2, K0s, MicroK8s} }

// Named gives the zero Distribution for any other name than those of All.
func Named(name string) Distribution {
	for _, d := range All() {
		if d.Name == name {
			return d
		}
	}
	return Distribution{}
}
