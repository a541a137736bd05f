package distros

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestNodeShowsItsDistributionAndWhetherItMayHoldTheDatastore(t *testing.T) {
	type marks = map[string]string
	for _, test := range []struct {
		version, image      string
		labels, annotations marks
		want                Distribution
		isServer            bool
	}{
		{version: "v1.34.1", image: "Debian"},
		{version: "v1.34.1+other"},
		{version: "v1.34.1+k3s1", want: K3s},
		{annotations: marks{"k3s.io/node-args": `["agent","--node-name","server"]`}, want: K3s},
		{annotations: marks{"k3s.io/node-args": `["server"]`}, want: K3s, isServer: true},
		{version: "v1.34.1+rke2r1", annotations: marks{"rke2.io/node-args": "damaged"}, want: RKE2},
		{version: "v1.34.1+rke2r1", annotations: marks{"etcd.rke2.cattle.io/node-name": "a-1"}, want: RKE2, isServer: true},
		{version: "v1.34.1+k0s", want: K0s},
		{labels: marks{k0sRoleLabel: "control-plane"}, want: K0s, isServer: true},
		{labels: marks{microK8sLabel: "true", microK8sWorkerLabel: ""}, want: MicroK8s},
		{labels: marks{microK8sLabel: "true"}, want: MicroK8s, isServer: true},
		{labels: marks{microK8sServerLabel: "", microK8sWorkerLabel: ""}, want: MicroK8s, isServer: true},
		{image: "Talos (v1.11.0)", want: Talos},
		{image: "Talos (v1.11.0)", annotations: marks{talosLabels: `["node-role.kubernetes.io/control-plane"]`}, want: Talos, isServer: true},
	} {
		node := &corev1.Node{}
		node.Labels, node.Annotations = test.labels, test.annotations
		node.Status.NodeInfo = corev1.NodeSystemInfo{KubeletVersion: test.version, OSImage: test.image}
		if OfNode(node) != test.want || IsServer(node) != test.isServer {
			t.Errorf("%+v is taken for %q, and for a server: %t", test, OfNode(node).Name, IsServer(node))
		}
	}
}
