package bastion

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubectl-belay/belay/pkg/tunnel"
	"github.com/kubectl-belay/belay/plugins/internal/completion"
	"github.com/kubectl-belay/belay/plugins/internal/kubeflags"
	"github.com/kubectl-belay/belay/plugins/internal/route"
)

// noServer lets kubectl complete what needs no cluster where there is no tunnel, and not go round it.
var noServer = kubeflags.Given{Name: "server", Value: "https://127.0.0.1:0"}

// askKubectl gives kubectl's own choices for the word that is being typed after args.
func (p *plugin) askKubectl(ctx context.Context, args []string, typed string) completion.Reply {
	open := []string{typed}
	line, err := readKubectlLine(args, p.kube.TakesValue)
	if err != nil { // the word is the value of the last flag
		last := len(args) - 1
		open = []string{args[last], typed}
		line, err = readKubectlLine(args[:last], p.kube.TakesValue)
	}
	passed, bypassErr := p.aimAt(line)
	if err != nil || bypassErr != nil {
		return completion.Reply{}
	}
	router, err := route.NewRouter(&p.route, route.FinalIsBastion, p.Console)
	if err != nil {
		return completion.Reply{}
	}
	defer router.Close()

	files := strings.Join(p.kube.Files(), string(os.PathListSeparator))
	environ := append(tunnel.Outside(os.Environ()), "KUBECONFIG="+files)
	if scope, err := p.openOnDemand(ctx, router); err == nil {
		defer func() { _, _ = scope.Close() }()
		environ = scope.Environ(os.Environ())
	} else {
		passed = append(passed, noServer)
	}
	request := slices.Concat([]string{cobra.ShellCompRequestCmd}, withFlags(line.args, passed), open)
	kubectl := exec.CommandContext(ctx, kubectlName(), request...)
	kubectl.Env = environ
	output, _ := kubectl.Output()
	return completion.ParseReply(string(output))
}

// openOnDemand opens a scope that logs in only if kubectl connects: its verbs and flags need no cluster.
func (p *plugin) openOnDemand(ctx context.Context, router *route.Router) (*tunnel.Scope, error) {
	// In port mode, kubectl could not use its discovery cache.
	plan, err := p.planFor(router, tunnel.Options{Mode: tunnel.ModeProxy, Lazy: true})
	if err != nil {
		return nil, err
	}
	// The overlay goes where it is removed even if this process runs out of time.
	defer setenv("XDG_STATE_HOME", completion.Scratch())()
	return tunnel.Open(ctx, plan.Options)
}

func setenv(name, value string) (restore func()) {
	earlier, wasSet := os.LookupEnv(name)
	_ = os.Setenv(name, value)
	return func() {
		if wasSet {
			_ = os.Setenv(name, earlier)
		} else {
			_ = os.Unsetenv(name)
		}
	}
}
