package kubeconfigaudit

import (
	"context"
	"errors"
	"net"

	"github.com/kubectl-belay/belay/pkg/audit"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/pkg/sshclient"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/route"
)

// auditRoute connects to the context's bastion, and tells the bastion's faults from the server's.
func auditRoute(ctx context.Context, router *route.Router, target *kubeconfig.Target) (audit.Route, error) {
	way, err := router.Resolve(target)
	if err != nil {
		return audit.Route{}, blameBastion(err)
	}
	return routeThrough(ctx, router, way)
}

func routeThrough(ctx context.Context, router *route.Router, way route.Bastion) (audit.Route, error) {
	dial, err := router.API(ctx, way)
	if err != nil {
		return audit.Route{}, blameBastion(err)
	}
	if dial == nil {
		return audit.Route{}, nil
	}
	dialBlaming := func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		failure, isSSH := errors.AsType[*sshclient.Error](err)
		if isSSH && failure.Failure != sshclient.TargetUnreachable {
			err = blameBastion(err)
		}
		return conn, err
	}
	return audit.Route{Name: way.String(), Borrowed: way.Outer != nil, Dial: dialBlaming}, nil
}

func blameBastion(err error) error { return &audit.BastionError{Err: err, Hint: cli.HintOf(err)} }
