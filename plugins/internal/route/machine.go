package route

import (
	"context"
	"fmt"
	"slices"

	"github.com/kubectl-belay/belay/pkg/sshclient"
)

// NodeDest gives the way to a node: its name where its ssh_config entry sets a HostName or a
// proxy, else its address.
func (r *Router) NodeDest(ctx context.Context, name, address string) sshclient.Route {
	// An entry that cannot be read fails again, in better words, when it is dialled.
	entry, err := r.dialer.Lookup(ctx, sshclient.Hop{Host: name})
	if err == nil && !entry.HasHostName && !entry.HasProxy() && address != "" {
		name = address
	}
	return sshclient.Route{{Host: name}}
}

// Machine logs in to dest through the route's bastion, unless dest has a proxy of its own.
// Each call is a new login, which does not heal. The caller closes it.
func (r *Router) Machine(ctx context.Context, route Bastion, dest sshclient.Route) (*sshclient.Client, error) {
	subject, hops := fmt.Sprintf("SSH to %s", dest), dest
	entry, err := r.dialer.Lookup(ctx, dest[0])
	if err != nil {
		return nil, r.explain(subject, hops, err)
	}
	var from *sshclient.Link
	ownWay := len(dest) > 1 || entry.HasProxy() && !slices.Equal(entry.ProxyJump, route.Via)
	if len(route.Via) > 0 && !ownWay && !slices.Equal(dest, route.Via) {
		from, err = r.bastion(ctx, route)
		if err != nil {
			return nil, err
		}
		subject, hops = subject+" through "+route.String(), slices.Concat(route.Via, dest)
	}
	var client *sshclient.Client
	if from != nil {
		client, err = from.Dial(ctx, dest, r.flagLogin())
	} else {
		client, err = r.dialer.Dial(ctx, nil, dest, r.flagLogin())
	}
	if err != nil {
		return nil, r.explain(subject, hops, err)
	}
	return client, nil
}
