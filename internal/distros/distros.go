// Package distros lists the distributions of Kubernetes that have a layout of their own.
package distros

// Distribution says how one is recognised, and where it keeps its administrator's kubeconfig.
type Distribution struct {
	Name string
	// VersionTag follows the + in its kubelet's version. It is empty if nothing does.
	VersionTag string
	DataFolder string
	// Units is a pattern for systemctl that matches the units which run it.
	Units           string
	AdminKubeconfig string
}

const microK8sAdmin = "/var/snap/microk8s/current/credentials/client.config"

// All leaves out kubeadm and clusters that were built by hand.
func All() []Distribution {
	return []Distribution{
		{"k3s", "k3s", "/var/lib/rancher/k3s", "k3s*.service", "/etc/rancher/k3s/k3s.yaml"},
		{"RKE2", "rke2", "/var/lib/rancher/rke2", "rke2-*.service", "/etc/rancher/rke2/rke2.yaml"},
		{"k0s", "k0s", "/var/lib/k0s", "k0s*.service", "/var/lib/k0s/pki/admin.conf"},
		{"MicroK8s", "", "/var/snap/microk8s", "snap.microk8s.daemon-kube*.service", microK8sAdmin},
	}
}
