// Package cluster is `teardown cluster`: every machine, and then the workstation's credentials.
package cluster

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubectl-belay/belay/pkg/internal/kubeapi"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/backup"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/balancers"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/drain"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/flow"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/journal"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/kube"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/retire"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/wipe"
)

// Options are those parts of the request that a decision goes by.
type Options struct {
	GracePeriod     *int64
	SkipUnreachable bool
	BackupDir       string
	Allow           []model.Code
	Reboot          bool
}

// Snapshot is what the preflight found.
type Snapshot struct {
	Options
	// Cluster has no UID if the user may not read it.
	Cluster kube.Cluster
	// FromRecord says that the API is gone, so that all which is known of the cluster comes from Earlier.
	FromRecord bool
	// Resumes says that Earlier is the record of a run that this one goes on from, or that has finished.
	Resumes bool
	Earlier journal.Cluster
	// EarlierBackups are those of its backups that are still whole.
	EarlierBackups []string
	// StateFailure is why no record can be written.
	StateFailure error
	Denied       kube.Denied

	Members           []Member
	PersistentVolumes []*corev1.PersistentVolume
	Volumes           []model.Volume
	Balancers         []string
	ExternalEtcd      []string
	// FragileClaims would be deleted with their pods. ClaimsUnknown says that the user may not list claims.
	FragileClaims []string
	ClaimsUnknown bool
	// Running are the API servers, and Serving the machines that the kubeconfig's server leads to.
	Running, Serving []string
	Local            retire.Findings
}

// Member is one of the cluster's machines.
type Member struct {
	inventory.Node
	// Entry is what Earlier has of it, if it is Recorded.
	Entry journal.Machine
	// Holds says, for each of a controller's own API server and etcd that answered, whether it has this cluster.
	Holds []bool
}

// Flow is a Snapshot, and the connections that it was read through.
type Flow struct {
	Snapshot
	request model.ClusterRequest
	logins  *wipe.Logins
	// api is not used if the Snapshot is FromRecord.
	api kube.API
}

// Inspect changes nothing. If the API is gone because a teardown from this workstation got that far,
// it reads that one's record instead.
func Inspect(ctx context.Context, request model.ClusterRequest, logins *wipe.Logins) (flow.Flow, error) {
	return inspect(ctx, request, logins, request.Config != nil)
}

// LookAgain is Inspect for the cluster that was found, whichever the request named. It does not wait a second time
// for an API that is gone: each machine must then have this teardown's mark, and no newer credential.
func (f *Flow) LookAgain(ctx context.Context) (flow.Flow, error) {
	request := f.request
	request.ID = model.IDOf(f.Cluster.UID)
	return inspect(ctx, request, f.logins, !f.FromRecord)
}

func inspect(ctx context.Context, request model.ClusterRequest, logins *wipe.Logins, asksAPI bool) (flow.Flow, error) {
	f := &Flow{request: request, logins: logins}
	f.Options = Options{request.GracePeriod, request.SkipUnreachable, request.BackupDir, request.Allow, request.Reboot}
	if err := f.readAPIOrRecord(ctx, asksAPI); err != nil {
		return nil, err
	}
	f.EarlierBackups = backup.Whole(f.Earlier.Backups...)
	f.addOtherMembers()
	if f.Earlier.IsFinished() || f.Cluster.UID == "" {
		return f, nil
	}
	f.StateFailure = journal.CheckClustersWritable()
	if err := f.readMachinesAndContexts(ctx); err != nil {
		return nil, err
	}
	if !f.FromRecord {
		f.readControlPlanes(ctx)
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return f, nil
}

func (f *Flow) readAPIOrRecord(ctx context.Context, asksAPI bool) error {
	request := f.request
	record, hasRecord := journal.FindCluster(func(c journal.Cluster) bool {
		hasID := model.IDOf(c.Cluster) == request.ID
		if request.Config == nil {
			return hasID && !c.HasWorkLeft()
		}
		return c.Server.Equals(kube.ServerOf(request.Access)) && (hasID || request.ID == "")
	})
	err := model.ErrNoRecord
	if asksAPI {
		err = f.readAPI(ctx, hasRecord)
	}
	isGone := kube.IsSilence(err) && !errors.Is(err, model.ErrWrongID) && ctx.Err() == nil
	// An API that gave its UID and then failed is only unwell, unless the teardown has got to its control planes.
	if !isGone || !hasRecord || f.Cluster.UID != "" && !record.ControlPlanesBegun {
		return err
	}
	f.Snapshot = Snapshot{
		Options: f.Options, FromRecord: true, Resumes: true, Earlier: record,
		Cluster: kube.Cluster{UID: record.Cluster, CAs: record.CAs},
		Volumes: record.Volumes, ExternalEtcd: record.ExternalEtcd,
	}
	return nil
}

func (f *Flow) readAPI(ctx context.Context, mayBeGone bool) (err error) {
	f.api, err = kube.LogIn(ctx, f.request.Config)
	if err != nil {
		return err
	}
	readUID := f.api.UID
	if mayBeGone {
		readUID = f.api.ProbeUID
	}
	uid, err := readUID(ctx)
	if err != nil {
		return f.Denied.Tolerate(err, "get the namespace kube-system")
	}
	if f.request.ID != "" && f.request.ID != model.IDOf(uid) {
		return model.ErrWrongID
	}
	f.Cluster = f.api.ReadCluster(ctx, uid)
	// A cluster that answers after its teardown has finished was restored from a backup.
	isUnfinished := func(c journal.Cluster) bool { return c.Cluster == uid && !c.IsFinished() }
	f.Earlier, f.Resumes = journal.FindCluster(isUnfinished)
	if err := f.readNodes(ctx); err != nil {
		return err
	}

	listVolumes := f.api.Client.CoreV1().PersistentVolumes().List
	f.PersistentVolumes, err = kube.ListAll[*corev1.PersistentVolume](ctx, listVolumes)
	if err := f.Denied.Tolerate(err, "list persistentvolumes"); err != nil {
		return err
	}
	f.Volumes = describeVolumes(f.PersistentVolumes)
	if err := f.readFragileClaims(ctx); err != nil {
		return err
	}
	services, err := balancers.List(ctx, f.api.Client)
	if err := f.Denied.Tolerate(err, "list services"); err != nil {
		return err
	}
	for _, service := range services {
		f.Balancers = append(f.Balancers, drain.Name(service))
	}
	f.Running, err = f.api.RunningServers(ctx)
	if err := f.Denied.Tolerate(err, "get endpointslices in default"); err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	return f.Denied.Check(ctx, f.api, f.needs(kube.NamespacesOf(services))...)
}

func (f *Flow) readNodes(ctx context.Context) error {
	core := f.api.Client.CoreV1()
	nodes, err := kube.ListAll[*corev1.Node](ctx, core.Nodes().List)
	if err := f.Denied.Tolerate(err, "list nodes"); err != nil {
		return err
	}
	pods := map[string][]*corev1.Pod{}
	err = kubeapi.EachItem(ctx, core.Pods("").List, func(p *corev1.Pod) {
		pods[p.Spec.NodeName] = append(pods[p.Spec.NodeName], slim(p))
	})
	for _, node := range nodes {
		n := inventory.Node{Name: node.Name, Object: node, Pods: pods[node.Name]}
		f.Members = append(f.Members, Member{Node: n})
	}
	return f.Denied.Tolerate(err, "list pods")
}

// needs are the permissions that the run needs, and that the preflight has not used already.
func (s Snapshot) needs(withBalancers []string) []kube.Need {
	var withHooks []string
	for _, m := range s.Members {
		hooked := slices.DeleteFunc(slices.Clone(m.Pods), func(p *corev1.Pod) bool { return !hasHook(p) || !s.mayDelete(p) })
		withHooks = append(withHooks, kube.NamespacesOf(hooked)...)
	}
	needs := []kube.Need{
		{Verb: "get", Resource: "services", Places: withBalancers},
		{Verb: "delete", Resource: "services", Places: withBalancers},
		{Verb: "patch", Resource: "nodes", Places: inventory.Names(nodesOf(s.Members))},
	}
	if len(withHooks) == 0 {
		return needs
	}
	return append(needs,
		kube.Need{Verb: "delete", Resource: "pods", Places: withHooks},
		kube.Need{Verb: "watch", Resource: "pods", Places: kube.Everywhere()})
}

func nodesOf(members []Member) []inventory.Node {
	nodes := make([]inventory.Node, len(members))
	for i, m := range members {
		nodes[i] = m.Node
	}
	return nodes
}
