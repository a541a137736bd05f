package route

import (
	"context"

	"github.com/kubectl-belay/belay/pkg/sshclient"
	"github.com/kubectl-belay/belay/pkg/tunnel"
)

// Trace logs in to the route's bastion afresh, and reports each hop as it is reached. With
// newLogin, the last hop does not use a ControlMaster, and nothing prompts. Close the router to end it.
func (r *Router) Trace(
	ctx context.Context, route Bastion, newLogin bool, reached func(sshclient.Event),
) (tunnel.DialFunc, error) {
	options := r.options
	options.Report = func(event sshclient.Event) {
		switch event.Kind {
		case sshclient.HopReached, sshclient.MasterReached:
			reached(event)
		case sshclient.KeyNotRecorded, sshclient.LoginMessage, sshclient.LoginWaiting:
			r.options.Report(event)
		default: // the step that it spoils reports a loss
		}
	}
	if newLogin {
		options.Prompter = nil
		options.Unattended = true
	}
	dialer := sshclient.NewDialer(options)
	var bastion connection
	var err error
	if newLogin {
		bastion, err = dialer.Dial(ctx, nil, route.Via, r.bastionLogin(route))
	} else {
		bastion, err = dialer.Hold(ctx, route.Via, r.bastionLogin(route))
	}
	if err != nil {
		return nil, r.explain(route.String(), route.Via, err)
	}
	r.keep(bastion)
	return r.explained(route, bastion.DialContext), nil
}
