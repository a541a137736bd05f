package gather

import (
	"context"
	"errors"
	"time"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-belay/belay/pkg/audit/internal/evidence"
	"github.com/kubectl-belay/belay/pkg/audit/internal/identity"
	"github.com/kubectl-belay/belay/pkg/internal/credplugin"
)

// goOn is the outcome of a step that has not ended the talk.
const goOn = evidence.NotAsked

// runPlugin puts the plugin's credential in place, if the context has one.
func (r *Reading) runPlugin(ctx context.Context) (evidence.Outcome, error) {
	credential := &r.Evidence.Credential
	switch {
	case !credential.UsesExec && credential.Provider == nil:
		return goOn, nil
	case r.gatherer.options.Plugins == nil:
		return evidence.PluginsOff, nil
	case credential.Provider != nil:
		return takeIDToken(credential), nil
	case credential.Exec.InteractiveMode == clientcmdapi.AlwaysExecInteractiveMode:
		return evidence.PluginNeedsTerminal, nil
	}
	status, err := r.gatherer.plugins.Run(ctx, credential.Exec, r.server.Config)
	if errors.Is(err, credplugin.ErrDenied) {
		return evidence.PluginDenied, nil
	}
	if err != nil {
		return evidence.PluginFailed, err
	}
	credential.Token = status.Token
	credential.CertPEM = []byte(status.ClientCertificateData)
	credential.KeyPEM = []byte(status.ClientKeyData)
	credential.Certificate = certificateOf(credential.CertPEM, credential.KeyPEM)
	if len(credential.CertPEM) > 0 && credential.Certificate == nil {
		return evidence.PluginGaveBadPair, nil
	}
	return goOn, nil
}

// takeIDToken never refreshes the token, since that would write to the file.
func takeIDToken(credential *evidence.Credential) evidence.Outcome {
	saved := credential.Provider.Config["id-token"]
	if !time.Now().Before(identity.TokenExpiry(saved)) {
		credential.Token = ""
		return evidence.PluginNeedsRefresh
	}
	credential.Token = saved
	return goOn
}
