package credplugin

import (
	"context"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// maxRunning is low because many plugins are heavy interpreters.
const maxRunning = 4

// Runner runs each distinct command once, with no terminal and no input. It is safe for concurrent use.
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
	if !allows(r.policy, plugin.Command) {
		return nil, ErrDenied
	}
	call, err := newInvocation(plugin, server, false)
	if err != nil {
		return nil, err
	}
	key := call.key()
	r.mutex.Lock()
	if r.runs[key] == nil {
		r.runs[key] = sync.OnceValues(func() (*Credential, error) { return r.runInTurn(ctx, call) })
	}
	run := r.runs[key]
	r.mutex.Unlock()
	return run()
}

func (r *Runner) runInTurn(ctx context.Context, call invocation) (*Credential, error) {
	r.slots <- struct{}{}
	defer func() { <-r.slots }()
	return call.run(ctx, r.timeout, isolate)
}
