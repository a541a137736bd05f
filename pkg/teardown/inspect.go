package teardown

import (
	"context"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/flow"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/flow/cluster"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/flow/host"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/flow/node"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/flow/restore"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/wipe"
)

// Facts are what a preflight found. They hold its connections open for Apply: close them.
type Facts struct {
	flow   flow.Flow
	logins *wipe.Logins
}

// Close ends the connections to the machines, and the claims on them.
func (f *Facts) Close() {
	if f.logins != nil {
		f.logins.Close()
	}
}

// Inspect reads the cluster and the machines, and changes nothing. What it may not read, or
// cannot reach on a machine, becomes a blocker; it fails only if the API does not answer.
func Inspect(ctx context.Context, request Request) (*Facts, error) {
	return inspect(ctx, request, node.Inspect)
}

// InspectCluster is Inspect for every machine of a cluster, and for the local credentials. If the API
// is gone because a teardown from this workstation got that far, it reads that one's record instead.
func InspectCluster(ctx context.Context, request ClusterRequest) (*Facts, error) {
	return inspect(ctx, request, cluster.Inspect)
}

// InspectHost is Inspect for a machine whose cluster or Node is gone. It changes nothing, and fails
// only if the context ends. Have the operator confirm the plan's ID where it says so.
func InspectHost(ctx context.Context, request HostRequest) (*Facts, error) {
	return inspect(ctx, request, host.Inspect)
}

// InspectBackup is InspectCluster for the control planes alone. Its plan saves them in the request's BackupDir, and
// changes nothing in the cluster. Of the request, only that, Access, ID and Hosts count.
func InspectBackup(ctx context.Context, request ClusterRequest) (*Facts, error) {
	return inspect(ctx, request, cluster.InspectBackup)
}

// InspectRestore reads all of a backup, and the machine that it is to go on. It changes nothing, and fails
// only if the context ends.
func InspectRestore(ctx context.Context, request RestoreRequest) (*Facts, error) {
	return inspect(ctx, request, restore.Inspect)
}

func inspect[R Request | ClusterRequest | HostRequest | RestoreRequest](
	ctx context.Context, request R, read func(context.Context, R, *wipe.Logins) (flow.Flow, error),
) (*Facts, error) {
	logins := wipe.NewLogins(remote.OpenRoot)
	found, err := read(ctx, request, logins)
	if err != nil {
		logins.Close()
		return nil, err
	}
	return &Facts{found, logins}, nil
}

// Verify only reads. It is the check that ends every teardown. It gives a *BlockedError for a
// machine that it cannot reach or does not understand.
func Verify(ctx context.Context, way Way) (Leftovers, error) {
	return VerifyHost(ctx, HostRequest{Way: way})
}

// VerifyHost is Verify, and also asks the request's Current context for a stale etcd member.
func VerifyHost(ctx context.Context, request HostRequest) (Leftovers, error) {
	logins := wipe.NewLogins(remote.OpenRoot)
	defer logins.Close()
	return host.Verify(ctx, request, logins)
}
