package endpoint

import (
	"crypto/x509"
	"slices"
	"testing"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
)

func TestNameThatEveryCertificateHasShowsNoControlPlane(t *testing.T) {
	tracer := Tracer{ControlPlanes: []inventory.Node{{Name: "cp1"}, {Name: "cp2"}}}
	ofCp2 := &x509.Certificate{DNSNames: []string{"cp2", "cp1", "kubernetes"}}
	if got := tracer.holderOf(ofCp2); len(got) > 0 {
		t.Errorf("a certificate with both names is %q's", got)
	}
	tracer.Cluster.Kubeadm.APIServer.CertSANs = []string{"cp1"}
	if got := tracer.holderOf(ofCp2); !slices.Equal(got, []string{"cp2"}) {
		t.Errorf("with cp1 among the certSANs, it is %q's", got)
	}
}
