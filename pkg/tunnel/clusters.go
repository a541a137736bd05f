package tunnel

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// cluster is an entry of the overlay, with the way to its server.
type cluster struct {
	target  *kubeconfig.Target
	address string
	via     string
	// dial is nil for a cluster that the command reaches directly.
	dial DialFunc
	mode Mode
	// port is the local address that leads straight to the server, and proxy the URL of a proxy that
	// does. A cluster that is tunnelled has one of the two.
	port, proxy string
}

// Context is one that the overlay leads into the tunnel.
type Context struct {
	Name, Via string
	Mode      Mode
	// Address is the local HOST:PORT that its clients connect to.
	Address string
}

// Contexts lists the target first.
func (s *Scope) Contexts() []Context {
	var contexts []Context
	for _, target := range s.targets() {
		switch c := s.clusterOf(target); {
		case c.port != "":
			contexts = append(contexts, Context{target.Name, c.via, ModePort, c.port})
		case c.proxy != "":
			contexts = append(contexts, Context{target.Name, c.via, ModeProxy, strings.TrimPrefix(c.proxy, "http://")})
		}
	}
	return contexts
}

func (s *Scope) targets() []*kubeconfig.Target {
	targets := []*kubeconfig.Target{s.options.Target}
	for _, other := range s.options.Others {
		if other.Target.Name != s.options.Target.Name {
			targets = append(targets, other.Target)
		}
	}
	return targets
}

// clusterOf gives nil for a target whose cluster has not been added.
func (s *Scope) clusterOf(target *kubeconfig.Target) *cluster {
	for _, c := range s.clusters {
		if c.target.Context.Cluster == target.Context.Cluster {
			return c
		}
	}
	return nil
}

// addClusters puts the target's first. Several contexts may name one cluster, and the first decides its way.
func (s *Scope) addClusters() {
	own := Other{Target: s.options.Target, Via: s.options.Route.Via, Mode: s.options.Mode}
	if s.options.Dial != nil {
		own.Dial = s.dialTarget
	}
	for _, each := range append([]Other{own}, s.options.Others...) {
		if s.clusterOf(each.Target) != nil {
			continue
		}
		c := &cluster{
			target: each.Target, address: each.Target.Address(),
			via: each.Via, dial: each.Dial, mode: each.Mode,
		}
		if s.options.Lasting && c.dial != nil {
			c.dial = dialAhead(s.listeners.life, c.dial)
		}
		s.clusters = append(s.clusters, c)
	}
}

// twinsOf gives the clusters that have the same address, behind another bastion.
func (s *Scope) twinsOf(c *cluster) []*cluster {
	var twins []*cluster
	for _, other := range s.clusters {
		if strings.EqualFold(other.address, c.address) && other.via != c.via {
			twins = append(twins, other)
		}
	}
	return twins
}

// needsPort is true of twins in either mode: a proxy goes by the address, and so does kubectl's cache.
func (s *Scope) needsPort(c *cluster) bool {
	preferred := c.mode == "" && s.options.PreferPorts && !mayRouteByName(c.target)
	return c.mode == ModePort || preferred || len(s.twinsOf(c)) > 0
}

// mayRouteByName says whether the server looks like a gateway, which would refuse a loopback Host header.
func mayRouteByName(target *kubeconfig.Target) bool {
	host, port, _ := net.SplitHostPort(target.Address())
	_, err := netip.ParseAddr(host)
	return err != nil && port == "443"
}

// listenForClusters gives each cluster its port, or the proxy.
func (s *Scope) listenForClusters() error {
	tunnelled := slices.DeleteFunc(slices.Clone(s.clusters), func(c *cluster) bool { return c.dial == nil })
	if len(tunnelled) == 0 {
		return nil
	}
	for _, c := range tunnelled {
		if err := s.listenForCluster(c); err != nil {
			return err
		}
	}
	if err := s.listenForProxies(tunnelled); err != nil {
		return err
	}
	for _, c := range tunnelled {
		if c.port == "" && c.proxy == "" {
			c.proxy = s.summary.Proxy
		}
	}
	return nil
}

// listenForCluster does nothing for a cluster that can share the scope's proxy.
func (s *Scope) listenForCluster(c *cluster) (err error) {
	switch {
	case s.needsPort(c):
		serve := s.carry(c.dial.to(c.address), func(err error) error { return err }, failHandshake)
		c.port, err = s.listenAgain(c.key(), serve)
	case s.options.Lasting:
		c.proxy, err = s.listenAgain(c.key(), proxy{c.address: c.dial}.serve)
		c.proxy = "http://" + c.proxy
	}
	if err != nil {
		return fmt.Errorf("cluster %q: %w", c.target.Context.Cluster, err)
	}
	return nil
}

// failHandshake makes a client fail at once, with a TLS alert. kubectl would take a connection that merely
// closes for a passing fault, and try again for 50 s.
func failHandshake(ctx context.Context, client net.Conn) {
	ctx, cancel := context.WithTimeout(ctx, maxHeadTime)
	defer cancel()
	refuse := func(*tls.ClientHelloInfo) (*tls.Config, error) { return nil, net.ErrClosed }
	_ = tls.Server(client, &tls.Config{GetConfigForClient: refuse}).HandshakeContext(ctx)
}

func (c *cluster) key() portKey {
	return portKey{File: fileOf(c.target), Cluster: c.target.Context.Cluster}
}

// fileOf gives the file that defines the target's cluster. The name alone says little: kubeadm gives all the same.
func fileOf(target *kubeconfig.Target) string {
	file, _ := filepath.Abs(target.Cluster.LocationOfOrigin)
	return file
}

// throughPort is for a client that reads the overlay and is also told to use the proxy, as Ansible is.
func (c *cluster) throughPort(ctx context.Context, network, _ string) (net.Conn, error) {
	return c.dial(ctx, network, c.address)
}
