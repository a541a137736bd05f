package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-belay/belay/pkg/audit/internal/evidence"
	"github.com/kubectl-belay/belay/pkg/audit/internal/model"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

var execVersions = []string{"client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"}

func atPlugin(e *evidence.Context) kubeconfig.Position { return inUser(e, "exec", "auth-provider") }

// pluginFault is what keeps kubectl from running the plugin at all.
func pluginFault(e *evidence.Context) *Finding {
	provider := e.Credential.Provider
	if provider != nil && provider.Name != "oidc" {
		message := fmt.Sprintf("kubectl no longer has the auth-provider %q.", provider.Name)
		const hint = "make a new kubeconfig with your provider's current tool"
		return newError(model.PluginUnusable, atPlugin(e), message, hint)
	}
	plugin := e.Credential.Exec
	if plugin == nil {
		return nil
	}
	// The rest may be a pasted command line, with a secret in it.
	program, _, hasArguments := strings.Cut(plugin.Command, " ")
	var message, hint string
	switch {
	case !slices.Contains(execVersions, plugin.APIVersion):
		message = fmt.Sprintf("kubectl does not speak the credential plugin version %s.", plugin.APIVersion)
		hint = "update " + program + ", and make the kubeconfig again with it, so that it has " + execVersions[0]
	case !e.Credential.UsesExec || e.Credential.ExecInstalled:
		return nil
	case hasArguments:
		message = fmt.Sprintf("The credential plugin's command, which starts with %q, names no program.", program)
		hint = "put only the program in command, and its arguments in args"
	default:
		message = fmt.Sprintf("The credential plugin %q is not installed.", plugin.Command)
		hint = cmp.Or(plugin.InstallHint, "install it, or correct its path")
	}
	return newError(model.PluginUnusable, atPlugin(e), message, hint)
}

// pluginOutcome says why a plugin gave no credential for a server that passed verification.
func pluginOutcome(e *evidence.Context) *Finding {
	name := "oidc"
	if e.Credential.UsesExec {
		name = e.Credential.Exec.Command
	}
	whoami := kubectlCommand(e, "auth", "whoami")
	notRun := func(reason, hint string) *Finding {
		message := fmt.Sprintf("The server passes its checks. The credential comes from the plugin %q, which %s.", name, reason)
		return newWarning(model.PluginNotRun, atPlugin(e), message, hint)
	}
	failed := func(reason, hint string) *Finding {
		return newError(model.PluginFailed, atPlugin(e), fmt.Sprintf("The credential plugin %q %s", name, reason), hint)
	}
	switch e.Live.Outcome {
	case evidence.PluginsOff:
		return notRun("was not run", "add --exec-credentials, if you trust this file")
	case evidence.PluginDenied:
		const hint = "if you trust it, add it to credentialPluginAllowlist in your kuberc"
		return notRun("your kuberc does not allow", hint)
	case evidence.PluginNeedsTerminal:
		return notRun("needs a terminal", "to try it: "+whoami)
	case evidence.PluginNeedsRefresh:
		return notRun("must refresh its token, and would then write to the file", "to try it: "+whoami)
	case evidence.PluginGaveBadPair:
		return failed("gave a credential that cannot be used. "+brokenPair(e).Message, "to try it: "+whoami)
	default:
		// Its own words stay out of the report, since they may hold a secret.
		return failed(e.Live.Err.Error()+".", "to see what it says: "+whoami)
	}
}
