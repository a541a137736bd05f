package kube

import (
	"context"
	"net"
	"strconv"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/internal/kubeapi"
)

// Cluster is what a cluster says of itself.
type Cluster struct {
	UID      string
	CAs      []certs.Pin
	CABundle []byte
	// Kubeadm is zero where it cannot be read.
	Kubeadm KubeadmConfig
}

// KubeadmConfig is a part of kubeadm's ClusterConfiguration.
type KubeadmConfig struct {
	ControlPlaneEndpoint string `yaml:"controlPlaneEndpoint"`
	Etcd                 struct{ Local *struct{} }
	APIServer            struct {
		CertSANs []string `yaml:"certSANs"`
	} `yaml:"apiServer"`
	Networking struct {
		PodSubnet string `yaml:"podSubnet"`
	}
}

// HasStackedEtcd says that kubeadm runs etcd on the control planes.
func (c Cluster) HasStackedEtcd() bool { return c.Kubeadm.Etcd.Local != nil }

// ReadCluster prefers the cluster's own word on its CAs: a kubeconfig may trust a load balancer's, or
// those of several clusters.
func (a API) ReadCluster(ctx context.Context, uid string) Cluster {
	published := a.readSetting(ctx, metav1.NamespacePublic, "kube-root-ca.crt", "ca.crt")
	cluster := Cluster{UID: uid, CABundle: []byte(published)}
	if len(certs.Pins(cluster.CABundle)) == 0 {
		cluster.CABundle = TrustedBy(a.Config)
	}
	cluster.CAs = certs.Pins(cluster.CABundle)
	stored := a.readSetting(ctx, metav1.NamespaceSystem, "kubeadm-config", "ClusterConfiguration")
	_ = yaml.Unmarshal([]byte(stored), &cluster.Kubeadm) // it is only evidence
	return cluster
}

// readSetting gives "" where the ConfigMap cannot be read.
func (a API) readSetting(ctx context.Context, namespace, name, key string) string {
	settings, err := a.Client.CoreV1().ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return ""
	}
	return settings.Data[key]
}

// RunningServers gives the HOST:PORT of each API server that has lately said that it runs.
func (a API) RunningServers(ctx context.Context) ([]string, error) {
	endpointSlices := a.Client.DiscoveryV1().EndpointSlices(metav1.NamespaceDefault)
	slice, err := endpointSlices.Get(ctx, "kubernetes", metav1.GetOptions{})
	if err != nil || len(slice.Ports) == 0 || slice.Ports[0].Port == nil {
		return nil, err
	}
	port := strconv.Itoa(int(*slice.Ports[0].Port))
	var servers []string
	for _, endpoint := range slice.Endpoints {
		for _, address := range endpoint.Addresses {
			servers = append(servers, net.JoinHostPort(address, port))
		}
	}
	return servers, nil
}

// ListAll gives every item of a typed client's List.
func ListAll[Item, List runtime.Object](
	ctx context.Context, list func(context.Context, metav1.ListOptions) (List, error),
) ([]Item, error) {
	var items []Item
	err := kubeapi.EachItem(ctx, list, func(item Item) { items = append(items, item) })
	return items, err
}
