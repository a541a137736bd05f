package tunnel

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/homedir"
)

// ErrRotatingLogin refuses to flatten a user whose tokens are refreshed in place: the refresh would
// go into the copy, and leave the user's own file with a dead token.
var ErrRotatingLogin = errors.New("its auth-provider saves refreshed tokens into the kubeconfig, so a flattened copy would lock you out")

// newOverlay holds the whole cluster, since the first file to define a name wins the whole
// entry. It holds the context so that a namespace choice lasts only as long as the scope.
func (s *Scope) newOverlay() ([]byte, error) {
	target := s.options.Target
	cluster := target.Cluster.DeepCopy()
	if s.apiPort != "" {
		server, err := target.Server()
		if err != nil {
			return nil, err
		}
		cluster.TLSServerName = cmp.Or(cluster.TLSServerName, server.Hostname())
		server.Host = s.apiPort
		cluster.Server, cluster.ProxyURL = server.String(), ""
	} else if s.summary.Proxy != "" {
		cluster.ProxyURL = s.summary.Proxy
	}
	overlay := clientcmdapi.Config{
		CurrentContext: target.Name,
		Contexts:       map[string]*clientcmdapi.Context{target.Name: target.Context},
		Clusters:       map[string]*clientcmdapi.Cluster{target.Context.Cluster: cluster},
	}
	if !s.options.Flatten {
		return clientcmd.Write(overlay)
	}
	if err := target.CheckFiles(); err != nil {
		return nil, fmt.Errorf("the kubeconfig cannot be flattened: %w", err)
	}
	if target.User != nil {
		if target.User.AuthProvider != nil {
			return nil, fmt.Errorf("user %q: %w", target.Context.AuthInfo, ErrRotatingLogin)
		}
		overlay.AuthInfos = map[string]*clientcmdapi.AuthInfo{target.Context.AuthInfo: target.User.DeepCopy()}
	}
	if err := clientcmdapi.FlattenConfig(&overlay); err != nil {
		return nil, fmt.Errorf("the kubeconfig cannot be flattened: %w", err)
	}
	return clientcmd.Write(overlay)
}

// forgetDiscovery removes what kubectl cached under a port that the next run will not have, or
// will have for another cluster.
func forgetDiscovery(address string) {
	cache := cmp.Or(os.Getenv("KUBECACHEDIR"), filepath.Join(homedir.HomeDir(), ".kube", "cache"))
	_ = os.RemoveAll(filepath.Join(cache, "discovery", strings.ReplaceAll(address, ":", "_")))
}

// holdsMoreThanChoices says whether throwing the overlay away would lose something that the user saved.
func holdsMoreThanChoices(written, now []byte) bool {
	if len(now) == 0 || bytes.Equal(written, now) {
		return false
	}
	before, after := withoutChoices(written), withoutChoices(now)
	return after == nil || !bytes.Equal(before, after)
}

// withoutChoices gives nil for an overlay that cannot be read.
func withoutChoices(overlay []byte) []byte {
	config, err := clientcmd.Load(overlay)
	if err != nil {
		return nil
	}
	config.CurrentContext = ""
	for _, context := range config.Contexts {
		context.Namespace = ""
	}
	content, _ := clientcmd.Write(*config)
	return content
}
