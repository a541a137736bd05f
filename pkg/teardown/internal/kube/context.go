package kube

import (
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/internal/kubeapi"
	"github.com/kubectl-belay/belay/pkg/internal/namedfile"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
)

// TrustsOf gives the CAs of one of the workstation's contexts.
func TrustsOf(target *kubeconfig.Target) []certs.Pin {
	return certs.Pins(namedfile.Content(target.Cluster.CertificateAuthorityData, target.Cluster.CertificateAuthority))
}

// OfContext leads where a context does, through its bastion's dialer unless that is nil. The user did not
// choose the context, so its credential plugin may not prompt.
func OfContext(target *kubeconfig.Target, dial model.DialFunc, plugins clientcmdapi.PluginPolicy) (API, error) {
	config, err := target.RESTConfig()
	if err != nil {
		return API{}, err
	}
	if dial != nil {
		kubeapi.Through(config, dial)
	}
	if config.ExecProvider != nil {
		config.ExecProvider = config.ExecProvider.DeepCopy()
		config.ExecProvider.InteractiveMode = clientcmdapi.NeverExecInteractiveMode
		config.ExecProvider.PluginPolicy = plugins
	}
	return New(config)
}
