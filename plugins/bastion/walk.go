package bastion

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/pkg/sshclient"
	"github.com/kubectl-belay/belay/pkg/tunnel"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/route"
)

// walk goes the way to one cluster.
type walk struct {
	router *route.Router
	way    route.Bastion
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
				record(stepSSH, event.Hop.String(), howReached(event), nil)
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
		err = fmt.Errorf("the kubeconfig cannot be used: %w", err)
		return nil, cli.Hint(err, "mend context %q at %s", w.target.Name, w.target.Locate(kubeconfig.KindContext))
	}
	w.status("Connecting to " + api.Address())
	if !record(stepTCP, api.Address(), "connected", api.Connect(ctx)) {
		return done, nil
	}
	if record(stepTLS, w.target.Address(), howTrusted(w.target), api.Verify(ctx)) {
		name, err := api.LogIn(ctx)
		record(stepLogin, w.target.Context.AuthInfo, "known as "+cmp.Or(name, "a user"), err)
	}
	return done, nil
}

func howReached(event sshclient.Event) string {
	if event.Kind == sshclient.MasterReached {
		return "through your ControlMaster"
	}
	if event.BySSH {
		return "logged in by your ssh"
	}
	return "logged in"
}

func howTrusted(target *kubeconfig.Target) string {
	switch server, _ := target.Server(); {
	case server.Scheme != "https":
		return "NOT used: the server is not https"
	case target.Cluster.InsecureSkipTLSVerify:
		return "NOT verified: insecure-skip-tls-verify is set"
	}
	return "verified"
}
