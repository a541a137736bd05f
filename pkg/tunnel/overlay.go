package tunnel

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/tools/clientcmd/api/latest"
	"k8s.io/client-go/util/homedir"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// ErrRotatingLogin refuses to flatten a user whose tokens are refreshed in place: the refresh would
// go into the copy, and leave the user's own file with a dead token.
var ErrRotatingLogin = errors.New(
	"its auth-provider saves refreshed tokens into the kubeconfig, so a flattened copy would lock you out")

// newOverlay holds each cluster whole, since the first file to define a name wins the whole
// entry. It holds the contexts so that a namespace choice lasts only as long as the scope.
func (s *Scope) newOverlay() ([]byte, error) {
	overlay := clientcmdapi.NewConfig()
	overlay.CurrentContext = s.options.Target.Name
	for _, target := range s.targets() {
		entry := target.Cluster.DeepCopy()
		if s.options.Flatten {
			flat, err := flatten(target)
			if err != nil {
				return nil, err
			}
			entry = flat.Clusters[target.Context.Cluster]
			maps.Copy(overlay.AuthInfos, flat.AuthInfos)
		}
		overlay.Contexts[target.Name] = target.Context
		if c := s.clusterOf(target); c.target == target {
			c.leadIntoTunnel(entry)
			overlay.Clusters[target.Context.Cluster] = entry
		}
	}
	return encode(overlay)
}

// manyClusters is where writing YAML, at 0.2 ms for each, starts to delay the command.
const manyClusters = 8

// encode turns to JSON for a large overlay. Every client reads that as YAML.
func encode(overlay *clientcmdapi.Config) ([]byte, error) {
	if len(overlay.Clusters) < manyClusters {
		return clientcmd.Write(*overlay)
	}
	versioned, err := latest.Scheme.ConvertToVersion(overlay, latest.ExternalVersion)
	if err != nil {
		return nil, err
	}
	return json.MarshalIndent(versioned, "", "  ")
}

func (c *cluster) leadIntoTunnel(entry *clientcmdapi.Cluster) {
	switch {
	case c.port != "":
		server, _ := c.target.Server() // validate has read it
		entry.TLSServerName = cmp.Or(entry.TLSServerName, server.Hostname())
		server.Host = c.port
		entry.Server = server.String()
		entry.ProxyURL = ""
	case c.proxy != "":
		entry.ProxyURL = c.proxy
	}
}

// CheckFlatten says why a context cannot go into a flattened overlay, or gives nil.
func CheckFlatten(target *kubeconfig.Target) error {
	_, err := flatten(target)
	return err
}

// flatten gives the target's cluster and user, with the content of the files that they name.
func flatten(target *kubeconfig.Target) (*clientcmdapi.Config, error) {
	if err := target.CheckFiles(); err != nil {
		return nil, fmt.Errorf("the kubeconfig cannot be flattened: %w", err)
	}
	flat := clientcmdapi.NewConfig()
	flat.Clusters[target.Context.Cluster] = target.Cluster.DeepCopy()
	if target.User != nil {
		if target.User.AuthProvider != nil {
			return nil, fmt.Errorf("user %q: %w", target.Context.AuthInfo, ErrRotatingLogin)
		}
		flat.AuthInfos[target.Context.AuthInfo] = target.User.DeepCopy()
	}
	if err := clientcmdapi.FlattenConfig(flat); err != nil {
		return nil, fmt.Errorf("the kubeconfig cannot be flattened: %w", err)
	}
	return flat, nil
}

// forgetDiscovery removes what kubectl cached under a port that the next run may have for another cluster.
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
	return writeWithoutChoices(config)
}

// writeWithoutChoices takes them out of config itself.
func writeWithoutChoices(config *clientcmdapi.Config) []byte {
	config.CurrentContext = ""
	for _, context := range config.Contexts {
		context.Namespace = ""
	}
	content, _ := clientcmd.Write(*config)
	return content
}
