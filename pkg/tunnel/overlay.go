package tunnel

import (
	"bytes"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// newOverlay holds the whole cluster, since the first file to define a name wins the whole
// entry. It holds the context so that a namespace choice lasts only as long as the scope.
func newOverlay(target *kubeconfig.Target, proxyURL string) ([]byte, error) {
	cluster := target.Cluster.DeepCopy()
	if proxyURL != "" {
		cluster.ProxyURL = proxyURL
	}
	return clientcmd.Write(clientcmdapi.Config{
		CurrentContext: target.Name,
		Contexts:       map[string]*clientcmdapi.Context{target.Name: target.Context},
		Clusters:       map[string]*clientcmdapi.Cluster{target.Context.Cluster: cluster},
	})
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
