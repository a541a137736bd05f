// Package endpoint finds which control planes an address of the API leads to.
package endpoint

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/kube"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/program"
)

const (
	// samples make it unlikely that a load balancer picks the same server for all by chance.
	samples       = 12
	sampleTimeout = 3 * time.Second
)

// Tracer has two kinds of evidence. A name shows all that it leads to, but only to a machine that can
// resolve it. The certificates that answer show through a load balancer, NAT or a local forward.
type Tracer struct {
	Access        model.Access
	Cluster       kube.Cluster
	ControlPlanes []inventory.Node
	// Resolve gives a name's addresses as a machine sees them.
	Resolve func(ctx context.Context, m inventory.Machine, name string) []string
}

// Server traces the kubeconfig's server.
func (t Tracer) Server(ctx context.Context) inventory.Endpoint {
	config := t.Access.Config
	address := kube.Address(config)
	leadsTo := t.trace(ctx, address, &http.Transport{DialContext: config.Dial, Proxy: config.Proxy})
	return inventory.Endpoint{What: "the kubeconfig's server", Address: address, LeadsTo: leadsTo}
}

// All traces the kubeconfig's server, and then the cluster's control-plane endpoint if that is another.
func (t Tracer) All(ctx context.Context) []inventory.Endpoint {
	server := t.Server(ctx)
	address := t.Cluster.Kubeadm.ControlPlaneEndpoint
	if inventory.HostOf(address) == address {
		address = net.JoinHostPort(address, "6443")
	}
	if t.Cluster.Kubeadm.ControlPlaneEndpoint == "" || address == server.Address {
		return []inventory.Endpoint{server}
	}
	leadsTo := t.trace(ctx, address, &http.Transport{DialContext: t.Access.Dial})
	shared := inventory.Endpoint{What: "the cluster's control-plane endpoint", Address: address, LeadsTo: leadsTo}
	return []inventory.Endpoint{server, shared}
}

func (t Tracer) trace(ctx context.Context, address string, transport *http.Transport) []string {
	leadsTo := t.ownersOf(slices.DeleteFunc(t.resolve(ctx, inventory.HostOf(address)), program.IsLoopback))
	for _, certificate := range t.sample(ctx, address, transport) {
		leadsTo = append(leadsTo, t.holderOf(certificate)...)
	}
	return slices.Compact(slices.Sorted(slices.Values(leadsTo)))
}

func (t Tracer) ownersOf(hosts []string) []string {
	var names []string
	for _, n := range t.ControlPlanes {
		if slices.ContainsFunc(hosts, n.IsAt) {
			names = append(names, n.Name)
		}
	}
	return names
}

// holderOf gives the one control plane that a certificate is for, or none.
func (t Tracer) holderOf(certificate *x509.Certificate) []string {
	names := slices.Clone(certificate.DNSNames)
	for _, address := range certificate.IPAddresses {
		names = append(names, address.String())
	}
	// Every server's certificate has these, though they may be one machine's.
	kubeadm := t.Cluster.Kubeadm
	inAll := append(slices.Clone(kubeadm.APIServer.CertSANs), inventory.HostOf(kubeadm.ControlPlaneEndpoint))
	owners := t.ownersOf(slices.DeleteFunc(names, func(name string) bool { return slices.Contains(inAll, name) }))
	if len(owners) != 1 {
		return nil
	}
	return owners
}

// resolve asks a machine, since a private name means nothing on the workstation.
func (t Tracer) resolve(ctx context.Context, name string) []string {
	if net.ParseIP(name) != nil || program.IsLoopback(name) {
		return []string{name}
	}
	for _, n := range t.ControlPlanes {
		if n.Machine.Surveyed {
			return append(t.Resolve(ctx, n.Machine, name), name)
		}
	}
	return []string{name}
}

// sample connects several times, and sends no credentials.
func (t Tracer) sample(ctx context.Context, address string, transport *http.Transport) []*x509.Certificate {
	ctx, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(t.Cluster.CABundle)
	transport.DisableKeepAlives = true
	transport.TLSClientConfig = &tls.Config{RootCAs: roots, ServerName: kube.ServiceName, MinVersion: tls.VersionTLS12}

	seen := make([]*x509.Certificate, samples)
	var group sync.WaitGroup
	for i := range seen {
		group.Go(func() {
			request, err := http.NewRequestWithContext(ctx, http.MethodHead, "https://"+address+"/livez/ping", nil)
			if err != nil {
				return
			}
			response, err := transport.RoundTrip(request)
			if err != nil {
				return
			}
			_ = response.Body.Close()
			seen[i] = response.TLS.PeerCertificates[0]
		})
	}
	group.Wait()
	return slices.DeleteFunc(seen, func(certificate *x509.Certificate) bool { return certificate == nil })
}
