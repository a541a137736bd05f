// Package credplugin runs credential plugins. client-go's own runner has no deadline, and gives
// the plugin this process's terminal.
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
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authv1 "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-belay/belay/internal/capped"
)

// maxRunning is low because many plugins are heavy interpreters.
const maxRunning = 4

// ErrDenied means that the policy does not allow the plugin.
var ErrDenied = errors.New("is not allowed")

// Runner runs each distinct command once. It is safe for concurrent use.
type Runner struct {
	policy  clientcmdapi.PluginPolicy
	timeout time.Duration
	slots   chan struct{}

	mutex sync.Mutex
	runs  map[string]func() (*Credential, error)
}

// NewRunner gives each plugin the timeout, from when it starts.
func NewRunner(policy clientcmdapi.PluginPolicy, timeout time.Duration) *Runner {
	return &Runner{
		policy:  policy,
		timeout: timeout,
		slots:   make(chan struct{}, maxRunning),
		runs:    map[string]func() (*Credential, error){},
	}
}

// Run gives the plugin's credential. An error completes "the plugin ...", and quotes none of its output.
func (r *Runner) Run(ctx context.Context, plugin *clientcmdapi.ExecConfig, server *rest.Config) (*Credential, error) {
	if !r.allows(plugin.Command) {
		return nil, ErrDenied
	}
	variables, err := environment(plugin, server)
	if err != nil {
		return nil, fmt.Errorf("cannot be given its input: %w", err)
	}
	key := fmt.Sprintf("%q %q %q", plugin.Command, plugin.Args, variables)
	r.mutex.Lock()
	if r.runs[key] == nil {
		r.runs[key] = sync.OnceValues(func() (*Credential, error) { return r.run(ctx, plugin, variables) })
	}
	run := r.runs[key]
	r.mutex.Unlock()
	return run()
}

// allows follows kubectl: an entry matches by its text, or by the program that it finds on the PATH.
func (r *Runner) allows(command string) bool {
	if r.policy.PolicyType != clientcmdapi.PluginPolicyAllowlist {
		return r.policy.PolicyType == "" || r.policy.PolicyType == clientcmdapi.PluginPolicyAllowAll
	}
	command = filepath.Clean(command)
	program, _ := exec.LookPath(command)
	return slices.ContainsFunc(r.policy.Allowlist, func(entry clientcmdapi.AllowlistEntry) bool {
		allowed, err := exec.LookPath(entry.Command)
		return entry.Command == command || err == nil && allowed == program
	})
}

func environment(plugin *clientcmdapi.ExecConfig, server *rest.Config) ([]string, error) {
	// The two versions that kubectl speaks have the same fields.
	input := authv1.ExecCredential{TypeMeta: metav1.TypeMeta{Kind: "ExecCredential", APIVersion: plugin.APIVersion}}
	if plugin.ProvideClusterInfo {
		config := *server
		config.ExecProvider = plugin
		cluster, err := rest.ConfigToExecCluster(&config)
		if err != nil {
			return nil, err
		}
		input.Spec.Cluster = new(authv1.Cluster)
		err = authv1.Convert_clientauthentication_Cluster_To_v1_Cluster(cluster, input.Spec.Cluster, nil)
		if err != nil {
			return nil, err
		}
	}
	var variables []string
	for _, variable := range plugin.Env {
		variables = append(variables, variable.Name+"="+variable.Value)
	}
	encoded, err := json.Marshal(input)
	return append(variables, "KUBERNETES_EXEC_INFO="+string(encoded)), err
}

func (r *Runner) run(ctx context.Context, plugin *clientcmdapi.ExecConfig, variables []string) (*Credential, error) {
	r.slots <- struct{}{}
	defer func() { <-r.slots }()
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	output := capped.Buffer{Limit: maxOutputSize}
	command := exec.CommandContext(ctx, filepath.Clean(plugin.Command), plugin.Args...)
	command.Env = append(os.Environ(), variables...)
	command.Stdout = &output
	command.WaitDelay = time.Second
	isolate(command)
	err := command.Run()
	failed, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case output.Overflowed():
		return nil, errors.New("printed far more than a credential")
	case err != nil && ctx.Err() != nil:
		return nil, fmt.Errorf("gave no answer within %s, and was stopped", r.timeout)
	case exited:
		return nil, fmt.Errorf("failed with %s", failed.ProcessState)
	case err != nil && !errors.Is(err, exec.ErrWaitDelay): // a helper that it left running may keep the pipe
		return nil, fmt.Errorf("could not be started: %w", err)
	}
	return decode(output.Bytes(), plugin.APIVersion)
}
