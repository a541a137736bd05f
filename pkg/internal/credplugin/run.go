// Package credplugin runs credential plugins for all three engines. client-go's own runner has no deadline,
// heeds no context, and counts the time that a person takes to log in against the request's timeout.
//
// A Runner is for the audit, where nobody attends a plugin. LogIn and HTTPClient run one as kubectl would.
package credplugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authv1 "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-belay/belay/internal/capped"
)

// ErrDenied means that the policy does not allow the plugin.
var ErrDenied = errors.New("is not allowed")

var errTooSlow = errors.New("gave no answer")

// allows follows kubectl: an entry matches by its text, or by the program that it finds on the PATH.
func allows(policy clientcmdapi.PluginPolicy, command string) bool {
	if policy.PolicyType != clientcmdapi.PluginPolicyAllowlist {
		return policy.PolicyType == "" || policy.PolicyType == clientcmdapi.PluginPolicyAllowAll
	}
	command = filepath.Clean(command)
	program, _ := exec.LookPath(command)
	return slices.ContainsFunc(policy.Allowlist, func(entry clientcmdapi.AllowlistEntry) bool {
		allowed, err := exec.LookPath(entry.Command)
		return entry.Command == command || err == nil && allowed == program
	})
}

// invocation is a plugin with its input.
type invocation struct {
	plugin    *clientcmdapi.ExecConfig
	variables []string
}

// newInvocation tells the plugin whether it may read the standard input.
func newInvocation(plugin *clientcmdapi.ExecConfig, server *rest.Config, interactive bool) (invocation, error) {
	// The two versions that kubectl speaks have the same fields.
	input := authv1.ExecCredential{TypeMeta: metav1.TypeMeta{Kind: "ExecCredential", APIVersion: plugin.APIVersion}}
	input.Spec.Interactive = interactive
	if plugin.ProvideClusterInfo {
		config := *server
		config.ExecProvider = plugin
		cluster, err := rest.ConfigToExecCluster(&config)
		if err == nil {
			input.Spec.Cluster = new(authv1.Cluster)
			err = authv1.Convert_clientauthentication_Cluster_To_v1_Cluster(cluster, input.Spec.Cluster, nil)
		}
		if err != nil {
			return invocation{}, fmt.Errorf("cannot be given its input: %w", err)
		}
	}
	var variables []string
	for _, variable := range plugin.Env {
		variables = append(variables, variable.Name+"="+variable.Value)
	}
	encoded, err := json.Marshal(input)
	if err != nil {
		return invocation{}, fmt.Errorf("cannot be given its input: %w", err)
	}
	return invocation{plugin, append(variables, "KUBERNETES_EXEC_INFO="+string(encoded))}, nil
}

// key is the same for two invocations that would give the same credential.
func (i invocation) key() string {
	return fmt.Sprintf("%q %q %q", i.plugin.Command, i.plugin.Args, i.variables)
}

// run has prepare decide what the plugin's process may reach. An error completes "the plugin ...", and quotes
// none of its output.
func (i invocation) run(ctx context.Context, timeout time.Duration, prepare func(*exec.Cmd)) (*Credential, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	output := capped.Buffer{Limit: maxOutputSize}
	command := exec.CommandContext(ctx, filepath.Clean(i.plugin.Command), i.plugin.Args...)
	command.Env = append(os.Environ(), i.variables...)
	command.Stdout = &output
	command.WaitDelay = time.Second
	prepare(command)
	err := command.Run()
	failed, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case output.Overflowed():
		return nil, errors.New("printed far more than a credential")
	case err != nil && ctx.Err() != nil:
		return nil, fmt.Errorf("%w within %s, and was stopped", errTooSlow, timeout)
	case exited:
		return nil, fmt.Errorf("failed with %s", failed.ProcessState)
	case err != nil && !errors.Is(err, exec.ErrWaitDelay): // a helper that it left running may keep the pipe
		return nil, fmt.Errorf("could not be started: %w", err)
	}
	return decode(output.Bytes(), i.plugin.APIVersion)
}
