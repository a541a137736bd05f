package bastion

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/pkg/sshclient"
	"github.com/kubectl-belay/belay/pkg/tunnel"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/console"
	"github.com/kubectl-belay/belay/plugins/internal/route"
)

func (p *plugin) checkCommand() *cobra.Command {
	var output cli.Output
	command := &cobra.Command{
		Use:   "check [flags]",
		Short: "Find which part of the way to the cluster fails, and why",
		Long: `Log in to each hop, then try the API server's TCP, TLS and login. Print a timed
line for each, and stop at the first that fails.

The exit status is 0 if all pass, and 1 if not.`,
		Example: `  kubectl bastion check
  kubectl bastion check --context prod --via gateway,inner -o json`,
		Args: cli.ExactArgs(),
		RunE: func(command *cobra.Command, _ []string) error { return p.check(command.Context(), output) },
	}
	output.AddTo(command.Flags())
	p.route.AddTo(command.Flags(), "the last hop")
	p.kube.AddTo(command.Flags())
	return command
}

func (p *plugin) check(ctx context.Context, output cli.Output) error {
	router, err := route.NewRouter(&p.route, route.FinalIsBastion, p.Console)
	if err != nil {
		return err
	}
	defer router.Close()
	target, err := p.kube.Select()
	if err != nil {
		return err
	}
	way, err := router.Resolve(target)
	if err != nil {
		return err
	}
	if way.Origin == "" {
		return noBastion(target)
	}
	w := walk{router: router, way: way, target: target, status: p.Err.Status}
	steps, err := w.run(ctx, false)
	if errors.Is(steps.failure(), sshclient.ErrUntold) {
		// A login of our own hears the reason that the ControlMaster kept to itself.
		if again, _ := w.run(ctx, true); len(again) > 0 && again[len(again)-1].Step != stepSSH && again.failure() != nil {
			steps = again
		}
	}
	if err = cmp.Or(context.Cause(ctx), err); err != nil {
		return err
	}
	p.Err.Status()
	if output == cli.JSON {
		err = p.Out.JSON(checkReport{console.SchemaVersion, target.Name, way.Via.String(), steps.failure() == nil, steps})
	} else {
		p.printSteps(steps)
	}
	if err == nil && steps.failure() != nil {
		return cli.Status(1)
	}
	return err
}

// walk goes the way to one cluster.
type walk struct {
	router *route.Router
	way    route.Route
	target *kubeconfig.Target
	status func(...string)
}

// run gives the steps up to the first that fails. Its own error means that it could not try.
func (w walk) run(ctx context.Context, newLogin bool) (steps, error) {
	var done steps
	began := time.Now()
	record := func(kind stepKind, target, message string, err error) bool {
		done = append(done, newStep(kind, target, message, time.Since(began), err))
		began = time.Now()
		return err == nil
	}
	var dial tunnel.DialFunc
	if len(w.way.Via) > 0 {
		w.status("Logging in to " + w.way.Via.String())
		var loggedIn atomic.Bool // a redial is not a step
		var err error
		dial, err = w.router.Trace(ctx, w.way, newLogin, func(event sshclient.Event) {
			if !loggedIn.Load() {
				record(stepSSH, event.Hop.String(), map[bool]string{false: "logged in", true: "through your ControlMaster"}[event.Kind == sshclient.MasterReached], nil)
			}
		})
		loggedIn.Store(true)
		if failure, ok := errors.AsType[*sshclient.Error](err); ok {
			record(stepSSH, failure.Hop.String(), "", err)
			return done, nil
		} else if err != nil {
			return nil, err
		}
	}
	api, err := tunnel.NewAPICheck(w.target, dial, w.router.Timeout())
	if err != nil {
		return nil, cli.Hint(fmt.Errorf("the kubeconfig cannot be used: %w", err), "mend context %q at %s", w.target.Name, w.target.Locate(kubeconfig.KindContext))
	}
	w.status("Connecting to " + api.Address())
	trust := map[bool]string{false: "verified", true: "NOT verified: insecure-skip-tls-verify is set"}[w.target.Cluster.InsecureSkipTLSVerify]
	if server, _ := w.target.Server(); server.Scheme != "https" {
		trust = "NOT used: the server is not https"
	}
	if record(stepTCP, api.Address(), "connected", api.Connect(ctx)) && record(stepTLS, w.target.Address(), trust, api.Verify(ctx)) {
		name, err := api.LogIn(ctx)
		record(stepLogin, w.target.Context.AuthInfo, "known as "+cmp.Or(name, "a user"), err)
	}
	return done, nil
}
