package audit

import (
	"cmp"
	"context"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"time"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-belay/belay/pkg/audit/internal/credplugin"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

var execVersions = []string{"client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"}

func (c *check) pluginPosition() kubeconfig.Position {
	return c.target.Locate(kubeconfig.KindUser, "exec", "auth-provider")
}

// readPlugin finds what keeps kubectl from running the plugin at all.
func (c *check) readPlugin() *Finding {
	plugin, provider := c.credential.exec, c.credential.provider
	switch {
	case provider != nil && provider.Name != "oidc":
		return newFinding(PluginUnusable, c.pluginPosition(), "kubectl no longer has the auth-provider %q.", provider.Name).
			hint("make a new kubeconfig with your provider's current tool")
	case plugin == nil:
	case !slices.Contains(execVersions, plugin.APIVersion):
		return newFinding(PluginUnusable, c.pluginPosition(), "kubectl does not speak the credential plugin version %s.", plugin.APIVersion).
			hint("update %s, and make the kubeconfig again with it, so that it has %s", programOf(plugin), execVersions[0])
	case !c.credential.isEmpty():
		c.credential.exec = nil // client-go skips the plugin where it has another credential
	default:
		if _, err := exec.LookPath(plugin.Command); err != nil && programOf(plugin) != plugin.Command {
			return newFinding(PluginUnusable, c.pluginPosition(), "The credential plugin's command, which starts with %q, names no program.", programOf(plugin)).
				hint("put only the program in command, and its arguments in args")
		} else if err != nil {
			return newFinding(PluginUnusable, c.pluginPosition(), "The credential plugin %q is not installed.", plugin.Command).
				hint("%s", cmp.Or(plugin.InstallHint, "install it, or correct its path"))
		}
	}
	return nil
}

// programOf leaves out what may be a pasted command line, with a secret in it.
func programOf(plugin *clientcmdapi.ExecConfig) string {
	program, _, _ := strings.Cut(plugin.Command, " ")
	return program
}

// runPlugin puts the plugin's credential in place, or says why there is none. The server has passed verification.
func (c *check) runPlugin(ctx context.Context) *Finding {
	plugin, provider := c.credential.exec, c.credential.provider
	if plugin == nil && provider == nil {
		return nil
	}
	name, tryIt := "oidc", "to try it: "+c.kubectl("auth", "whoami")
	if plugin != nil {
		name = plugin.Command
	}
	notRun := func(reason, hint string) *Finding {
		return newFinding(PluginNotRun, c.pluginPosition(), "The server is sound. The credential comes from the plugin %q, which %s.", name, reason).
			hint("%s", hint).asWarning()
	}
	switch {
	case c.options.runner == nil:
		return notRun("was not run", "add --exec-credentials, if you trust this file")
	case provider != nil:
		c.setToken(provider.Config["id-token"])
		if !time.Now().Before(c.credential.tokenExpiry()) {
			c.setToken("")
			return notRun("must refresh its token, and would then write to the file", tryIt)
		}
		return nil
	case plugin.InteractiveMode == clientcmdapi.AlwaysExecInteractiveMode:
		return notRun("needs a terminal", tryIt)
	}
	status, err := c.options.runner.Run(ctx, plugin, c.server.Config)
	switch {
	case errors.Is(err, credplugin.ErrDenied):
		return notRun("your kuberc does not allow", "if you trust it, add it to credentialPluginAllowlist in your kuberc")
	case err != nil:
		c.starved = isStarvation(err)
		// Its own words stay out of the report, since they may hold a secret.
		return newFinding(PluginFailed, c.pluginPosition(), "The credential plugin %q %v.", name, err).hint("to see what it says: %s", c.kubectl("auth", "whoami"))
	}
	c.setToken(status.Token)
	if status.ClientCertificateData == "" {
		return nil
	}
	c.server.Config.CertData, c.server.Config.KeyData = []byte(status.ClientCertificateData), []byte(status.ClientKeyData)
	if finding := c.readKeyPair(); finding != nil {
		return newFinding(PluginFailed, c.pluginPosition(), "The credential plugin %q gave a credential that cannot be used. %s", name, finding.Message).hint("%s", tryIt)
	}
	return nil
}

func (c *check) setToken(token string) {
	c.credential.token, c.server.Config.BearerToken = token, token
}
