// Package node is `teardown node` and `teardown drain`: nodes leave a cluster that stays, for good or for a while.
package node

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/drain"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/etcd"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/flow"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/journal"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/kube"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/placement"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/rules"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/storage"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/surge"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/wipe"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/workload"
)

// Snapshot is what the preflight found.
type Snapshot struct {
	Goal    model.Goal
	Policy  model.Policy
	Cluster kube.Cluster
	// Nodes are those that were chosen, and Remaining the cluster's others.
	Nodes     []inventory.Node
	Remaining []*corev1.Node
	// Unmatched is a selector that matched no Node, now or in an earlier teardown.
	Unmatched string
	Records   journal.Nodes
	// StateFailure is why no record can be written.
	StateFailure error
	Denied       kube.Denied
	Usage        placement.Usage
	Budgets      []*policyv1.PodDisruptionBudget
	Volumes      []*corev1.PersistentVolume
	Storage      storage.Facts
	Census       workload.Census
	Obstacles    surge.Obstacles
	// ControlPlanes is read only if one of the Nodes is one.
	ControlPlanes ControlPlanes
	// Turns is read only if the Goal takes them.
	Turns Turns
}

// Flow is a Snapshot, and the connections that it was read through.
type Flow struct {
	Snapshot
	request model.Request
	logins  *wipe.Logins
	api     kube.API
	// etcdctl talks to a member that stays.
	etcdctl etcd.Client
}

// Inspect changes nothing. What it may not read, or cannot reach on a machine, is left for Decide to
// refuse. It fails only if the API does not answer.
func Inspect(ctx context.Context, request model.Request, logins *wipe.Logins) (flow.Flow, error) {
	f, err := inspect(ctx, request, logins)
	if err != nil {
		return nil, err
	}
	return f, nil
}

func inspect(ctx context.Context, request model.Request, logins *wipe.Logins) (*Flow, error) {
	f := &Flow{request: request, logins: logins}
	f.Goal = request.Goal
	f.Policy = request.Policy
	f.Usage = placement.Usage{}
	f.Census = workload.Census{}
	reads := []func(context.Context) error{f.connect, f.readNodes, f.readWorkloads, f.readMachinesAndRoom, f.readSurges}
	switch f.Goal {
	case model.GoalRemove:
		reads = append(reads, f.readControlPlanes, f.readStaleMembers)
	case model.GoalDrain:
		f.Policy.SkipHost = true
	case model.GoalReplace:
		f.Turns.HasCommand = request.Then != nil
		reads = append(reads, f.readTurns)
	case model.GoalReboot:
		f.Policy.SkipHost = false
		reads = append(reads, f.readTurns)
	default:
		return nil, fmt.Errorf("%q is not a goal", f.Goal)
	}
	for _, read := range reads {
		if err := read(ctx); err != nil {
			return nil, err
		}
	}
	return f, nil
}

// LookAgain is Inspect with the same request.
func (f *Flow) LookAgain(ctx context.Context) (flow.Flow, error) {
	return Inspect(ctx, f.request, f.logins)
}

// connect reads the cluster's UID. If the kubeconfig's server is silent, it takes the fallback of an
// unfinished run for the same nodes.
func (f *Flow) connect(ctx context.Context) (err error) {
	f.api, err = kube.LogIn(ctx, f.request.Config)
	if err != nil {
		return err
	}
	fallback, hasFallback := journal.FindFallback(kube.ServerOf(f.request.Access), f.request.Names)
	readUID := f.api.UID
	if hasFallback {
		readUID = f.api.ProbeUID
	}
	uid, err := readUID(ctx)
	if hasFallback && kube.IsSilence(err) && f.follow(ctx, fallback) == nil {
		uid = fallback.Cluster
		err = nil
	}
	if err := f.Denied.Tolerate(err, "get the namespace kube-system"); err != nil {
		return err
	}
	f.Cluster = f.api.ReadCluster(ctx, uid)
	f.Turns.Recorded = recordedTurns(uid, f.request)
	if f.Goal.Removes() {
		f.Records = journal.ReadNodes(uid)
	}
	if f.Goal != model.GoalDrain {
		f.StateFailure = journal.CheckNodesWritable(uid)
	}
	return nil
}

func (f *Flow) follow(ctx context.Context, fallback journal.Fallback) error {
	cluster := kube.Cluster{UID: fallback.Cluster, CABundle: []byte(fallback.CA)}
	reach := func(dial model.DialFunc) error {
		survivor, err := kube.Find(ctx, f.request.Config, cluster, fallback.Servers, dial)
		if err == nil {
			f.api = survivor
		}
		return err
	}
	if err := reach(f.request.Dial); err == nil || fallback.Machine == "" {
		return err
	}
	relay, err := f.request.WayTo(ctx, fallback.Machine, fallback.Address).Connect(ctx)
	if err != nil {
		return err
	}
	f.logins.CloseWith(relay)
	return reach(relay.DialContext)
}

func (f *Flow) readWorkloads(ctx context.Context) (err error) {
	client := f.api.Client
	for i, n := range f.Nodes {
		if !n.HasObject() {
			continue
		}
		f.Nodes[i].Pods, _, err = drain.List(ctx, client, n.Name)
		if err := f.Denied.Tolerate(err, "list pods"); err != nil {
			return err
		}
	}
	f.Volumes, err = kube.ListAll[*corev1.PersistentVolume](ctx, client.CoreV1().PersistentVolumes().List)
	if err := f.Denied.Tolerate(err, "list persistentvolumes"); err != nil || f.Policy.DisableEviction {
		return err
	}
	f.Budgets, err = kube.ListAll[*policyv1.PodDisruptionBudget](ctx, client.PolicyV1().PodDisruptionBudgets("").List)
	return f.Denied.Tolerate(err, "list poddisruptionbudgets")
}

// readMachinesAndRoom reads the machines while it asks the API the rest, since both are slow.
func (f *Flow) readMachinesAndRoom(ctx context.Context) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(wipe.MaxLogins)
	needs := f.needs()
	pods := f.pods()
	group.Go(func() error {
		if err := f.Denied.Check(groupCtx, f.api, needs...); err != nil {
			return err
		}
		return f.readOtherPods(groupCtx, pods)
	})
	group.Go(func() (err error) {
		f.Storage, err = storage.Read(groupCtx, f.api.Config, f.api.Client)
		return err
	})
	inspector := wipe.Inspector{
		Logins: f.logins, Access: f.request.Access, API: f.api, Cluster: f.Cluster, Volumes: f.Volumes,
	}
	for i, n := range f.Nodes {
		// A machine that is going to be refused is not even logged in to.
		if n.HasObject() && !f.Policy.SkipHost && len(rules.UnsupportedNode(n, "")) == 0 {
			group.Go(func() error {
				inspector.Inspect(groupCtx, &f.Nodes[i])
				return nil
			})
		}
	}
	return cmp.Or(group.Wait(), context.Cause(ctx))
}

// needs are the permissions that the run needs, and that the preflight has not used already.
func (s Snapshot) needs() []kube.Need {
	names := inventory.Names(s.present())
	if len(names) == 0 {
		return nil
	}
	namespaces := kube.NamespacesOf(slices.DeleteFunc(s.pods(), drain.Stays))
	removal := kube.Need{Verb: "create", Resource: "pods/eviction", Places: namespaces}
	if s.Policy.DisableEviction {
		removal = kube.Need{Verb: "delete", Resource: "pods", Places: namespaces}
	}
	deleted := names
	if !s.Goal.Removes() {
		deleted = nil
	}
	return []kube.Need{
		{Verb: "get", Resource: "nodes", Places: names},
		{Verb: "patch", Resource: "nodes", Places: names},
		{Verb: "delete", Resource: "nodes", Places: deleted},
		{Verb: "get", Resource: "pods", Places: namespaces},
		{Verb: "watch", Resource: "pods", Places: kube.Everywhere()},
		removal,
	}
}
