package tunnel

import (
	"bytes"
	"context"
	"crypto/x509"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// listenForProxies starts the proxy in either mode: Terraform, forwards to pods and plugins inside the scope use it.
func (s *Scope) listenForProxies(tunnelled []*cluster) (err error) {
	admitted := s.admitted(tunnelled)
	own := s.clusters[0]
	outer := s.options.Outer
	if outer != nil && outer.lendsProxy() && len(admitted) == 1 && own.dial != nil && !s.options.Lasting {
		s.summary.Proxy = outer.proxy
		s.summary.ToolProxy = outer.toolProxy
		return nil
	}
	s.summary.Proxy, err = s.listenForProxy(admitted)
	if err != nil || !slices.ContainsFunc(s.twinsOf(own), own.couldPassFor) {
		return err
	}
	// A tool that reads the user's own files, as Terraform does, asks for the twins by their one address.
	guarded := maps.Clone(admitted)
	guarded[strings.ToLower(own.address)] = refuseShared
	s.summary.ToolProxy, err = s.listenForProxy(guarded)
	return err
}

func (s *Scope) listenForProxy(admitted proxy) (url string, err error) {
	address, err := s.listeners.listen(0, admitted.serve)
	return "http://" + address, err
}

// admitted leads an address that clusters share to the target's server, or else nowhere.
func (s *Scope) admitted(tunnelled []*cluster) proxy {
	admitted := proxy{}
	for _, c := range slices.Backward(tunnelled) {
		address := strings.ToLower(c.address)
		admitted[address] = c.dial
		if c != s.clusters[0] && len(s.twinsOf(c)) > 0 {
			admitted[address] = refuseShared
		}
		if c.port != "" {
			admitted[c.port] = c.throughPort
		}
	}
	for _, address := range s.options.AllowHosts {
		if admitted[strings.ToLower(address)] == nil {
			admitted[strings.ToLower(address)] = s.options.DialHost
		}
	}
	return admitted
}

func refuseShared(_ context.Context, _, address string) (net.Conn, error) {
	return nil, fmt.Errorf("%s is the address of several clusters, behind different bastions; "+
		"give this tool the file of --flatten --login-all, or choose one with --context NAME --single-context", address)
}

// couldPassFor says whether a client of the twin might accept this cluster's server. If not, TLS keeps them apart.
func (c *cluster) couldPassFor(twin *cluster) bool {
	ours, theirs := authoritiesOf(c.target), authoritiesOf(twin.target)
	if len(ours) == 0 || len(theirs) == 0 {
		return true
	}
	for _, a := range ours {
		for _, b := range theirs {
			sameKey := bytes.Equal(a.RawSubjectPublicKeyInfo, b.RawSubjectPublicKeyInfo)
			if sameKey || a.CheckSignatureFrom(b) == nil || b.CheckSignatureFrom(a) == nil {
				return true
			}
		}
	}
	return false
}

// authoritiesOf gives none where the target verifies nothing, or by the system's.
func authoritiesOf(target *kubeconfig.Target) []*x509.Certificate {
	if target.Cluster.InsecureSkipTLSVerify || target.CheckFiles() != nil {
		return nil
	}
	inFile, _ := os.ReadFile(target.Cluster.CertificateAuthority)
	return slices.Concat(certs.Parse(target.Cluster.CertificateAuthorityData), certs.Parse(inFile))
}
