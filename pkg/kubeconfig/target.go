package kubeconfig

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-belay/belay/pkg/kubeconfig/internal/yamledit"
)

// ErrNoContext means that the files have no current-context, and none was asked for.
var ErrNoContext = errors.New("no context is selected: the kubeconfig has no current-context")

// Target is the context that a command works on, with kubectl's flags applied to its names,
// server, TLS server name and proxy.
type Target struct {
	// Name is empty where flags alone give the cluster.
	Name    string
	Context *clientcmdapi.Context
	Cluster *clientcmdapi.Cluster
	// User is nil where the context names none, or one that no file defines.
	User *clientcmdapi.AuthInfo

	config    *Config
	overrides clientcmd.ConfigOverrides
}

// Select gives the context that kubectl would use with these overrides.
func (c *Config) Select(overrides clientcmd.ConfigOverrides) (*Target, error) {
	t := &Target{Name: cmp.Or(overrides.CurrentContext, c.merged.CurrentContext), config: c, overrides: overrides}
	t.Context = c.merged.Contexts[t.Name].DeepCopy()
	switch {
	case t.Context != nil:
	case t.Name != "":
		return nil, &MissingError{KindContext, t.Name}
	case overrides.Context.Cluster == "" && overrides.ClusterInfo.Server == "":
		return nil, ErrNoContext
	default:
		t.Context = clientcmdapi.NewContext()
	}
	t.Context.Cluster = cmp.Or(overrides.Context.Cluster, t.Context.Cluster)
	t.Context.AuthInfo = cmp.Or(overrides.Context.AuthInfo, t.Context.AuthInfo)
	t.Context.Namespace = cmp.Or(overrides.Context.Namespace, t.Context.Namespace)

	t.User = c.merged.AuthInfos[t.Context.AuthInfo].DeepCopy()
	if t.User == nil && overrides.Context.AuthInfo != "" {
		return nil, &MissingError{KindUser, t.Context.AuthInfo}
	}
	t.Cluster = c.merged.Clusters[t.Context.Cluster].DeepCopy()
	if t.Cluster == nil {
		if overrides.ClusterInfo.Server == "" || overrides.Context.Cluster != "" {
			return nil, &MissingError{KindCluster, t.Context.Cluster}
		}
		t.Cluster = clientcmdapi.NewCluster()
	}
	t.Cluster.Server = cmp.Or(overrides.ClusterInfo.Server, t.Cluster.Server)
	t.Cluster.ProxyURL = cmp.Or(overrides.ClusterInfo.ProxyURL, t.Cluster.ProxyURL)
	if overrides.ClusterInfo.Server != "" || overrides.ClusterInfo.TLSServerName != "" {
		t.Cluster.TLSServerName = overrides.ClusterInfo.TLSServerName
	}
	return t, nil
}

// Server gives the API server's URL as client-go reads it, without any password.
func (t *Target) Server() (*url.URL, error) {
	if t.Cluster.Server == "" {
		return nil, fmt.Errorf("cluster %q has no server", t.Context.Cluster)
	}
	server, _, err := rest.DefaultServerUrlFor(&rest.Config{Host: t.Cluster.Server})
	if err != nil || server.Hostname() == "" || server.Scheme != "https" && server.Scheme != "http" {
		return nil, fmt.Errorf("the server of cluster %q is not a URL such as https://HOST:6443", t.Context.Cluster)
	}
	server.User, server.RawQuery = nil, ""
	return server, nil
}

// Address gives the API server's HOST:PORT, or "" where Server fails.
func (t *Target) Address() string {
	server, err := t.Server()
	if err != nil {
		return ""
	}
	defaultPorts := map[string]string{"https": "443", "http": "80"}
	return net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), defaultPorts[server.Scheme]))
}

// RESTConfig gives the configuration that kubectl would use, with every override. It runs nothing,
// and fails where CheckFiles does.
func (t *Target) RESTConfig() (*rest.Config, error) {
	err := t.CheckFiles()
	if err != nil {
		return nil, err
	}
	// An auth provider saves its refreshed token through these rules.
	rules := &clientcmd.ClientConfigLoadingRules{Precedence: t.config.Files()}
	// client-go writes the cluster's settings into the user's exec, which other contexts may share.
	own := *t.config.merged
	own.AuthInfos = map[string]*clientcmdapi.AuthInfo{}
	if t.User != nil {
		own.AuthInfos[t.Context.AuthInfo] = t.User.DeepCopy()
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(own, t.Name, &t.overrides, rules).ClientConfig()
	// client-go quotes a proxy-url that it rejects, and with it any password.
	if err != nil && strings.Contains(t.Cluster.ProxyURL, "@") && strings.Contains(err.Error(), "proxy") {
		err = fmt.Errorf("the proxy-url of cluster %q is not a valid http, https or socks5 URL; "+
			"a password in it must be percent-encoded", t.Context.Cluster)
	}
	return config, err
}

// Locate is Config.Locate for the target's own entry of that kind.
func (t *Target) Locate(kind Kind, fields ...string) Position {
	return t.config.Locate(kind, t.Entry(kind), fields...)
}

// Entry gives the name of the target's own entry of that kind.
func (t *Target) Entry(kind Kind) string {
	return map[Kind]string{KindContext: t.Name, KindCluster: t.Context.Cluster, KindUser: t.Context.AuthInfo}[kind]
}

// Cluster gives a target with no context and no user, for a name that Clusters lists.
func (c *Config) Cluster(name string) *Target {
	cluster := c.merged.Clusters[name].DeepCopy()
	return &Target{Context: &clientcmdapi.Context{Cluster: name}, Cluster: cluster, config: c}
}

// Written gives a field of the target's own entry as its file has it, before any path is resolved.
func (t *Target) Written(kind Kind, field string) string {
	if f := t.config.definer(kind, t.Entry(kind)); f != nil && f.document != nil {
		if node := f.document.Node(kind.path(t.Entry(kind), yamledit.Key(field))...); node != nil {
			return node.Value
		}
	}
	return ""
}
