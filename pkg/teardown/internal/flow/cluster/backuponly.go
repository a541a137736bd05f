package cluster

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/backup"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/flow"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/kube"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/program"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/rules"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/step"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/wipe"
)

// backupFlow is `teardown backup`. Its Members are the control planes, and any machine of an external etcd.
type backupFlow struct{ *Flow }

// InspectBackup changes nothing, and fails only if the API does not answer.
func InspectBackup(ctx context.Context, request model.ClusterRequest, logins *wipe.Logins) (flow.Flow, error) {
	f := backupFlow{&Flow{request: request, logins: logins}}
	f.BackupDir = request.BackupDir
	if err := f.readCluster(ctx); err != nil || f.Cluster.UID == "" {
		return f, err
	}
	f.Members = slices.DeleteFunc(f.Members, func(m Member) bool { return !m.IsControlPlane() })
	f.addOtherMembers()
	var group errgroup.Group
	group.SetLimit(wipe.MaxLogins)
	for i := range f.Members {
		group.Go(func() error {
			f.readMachine(ctx, &f.Members[i])
			f.readLoneEtcd(ctx, &f.Members[i])
			return nil
		})
	}
	_ = group.Wait()
	f.dropTwins()
	f.ExternalEtcd = inventory.ExternalEtcd(inventory.ControlPlanes(nodesOf(f.Members)), f.Cluster.HasStackedEtcd())
	return f, context.Cause(ctx)
}

func (f backupFlow) readCluster(ctx context.Context) (err error) {
	f.api, err = kube.LogIn(ctx, f.request.Config)
	if err != nil {
		return err
	}
	uid, err := f.api.UID(ctx)
	if err != nil {
		return f.Denied.Tolerate(err, "get the namespace kube-system")
	}
	if f.request.ID != "" && f.request.ID != model.IDOf(uid) {
		return model.ErrWrongID
	}
	f.Cluster = f.api.ReadCluster(ctx, uid)
	f.Running, _ = f.api.RunningServers(ctx) // they only name the controllers that are left out
	return f.readNodes(ctx)
}

// readLoneEtcd proves a machine that runs nothing but etcd, by the cluster's UID in its data.
func (f backupFlow) readLoneEtcd(ctx context.Context, m *Member) {
	lone := m.Machine.LoneEtcd
	if m.HasObject() || !m.Machine.IsReadable() || !lone.EtcdActive {
		return
	}
	m.Machine.ControlPlane = lone
	m.Holds = f.askEtcd(ctx, f.logins.Of(m.Machine), m.Machine)
}

// LookAgain is InspectBackup for the cluster that was found.
func (f backupFlow) LookAgain(ctx context.Context) (flow.Flow, error) {
	request := f.request
	request.ID = model.IDOf(f.Cluster.UID)
	return InspectBackup(ctx, request, f.logins)
}

// Decide leaves out a machine that cannot be reached, since that is when a backup is needed most.
func (f backupFlow) Decide() flow.Decision {
	blockers := rules.Forbidden(f.Denied)
	var work []inventory.Node
	var plans []model.NodePlan
	for _, m := range f.Members {
		plan := flow.NewNodePlan(m.Node)
		refusals := f.whyNotSaved(m)
		switch {
		case len(refusals) == 0:
			work = append(work, m.Node)
		case rules.IsUnreachable(m.Node) && len(f.Members) > 1:
			plan.Skipped = refusals[0].Message
		default:
			blockers = append(blockers, refusals...)
		}
		plans = append(plans, plan)
	}
	for _, server := range f.unnamed(f.Running) {
		plan := flow.NewNodePlan(inventory.Node{Name: inventory.HostOf(server), KnownControlPlane: true})
		plan.Skipped = "it is not a Node, and no --ssh-host names it"
		plans = append(plans, plan)
	}
	if len(blockers) == 0 {
		blockers = f.whyImpossible(work)
	}
	decision := flow.NewDecision(work, []step.Stage{step.OfCluster(model.StepBackup)}, blockers, nil)
	decision.Plan.ID = model.IDOf(f.Cluster.UID)
	decision.Plan.Backup = f.BackupDir
	decision.Plan.Nodes = append(decision.Plan.Nodes, plans...)
	return decision
}

func (f backupFlow) whyNotSaved(m Member) []model.Blocker {
	if m.HasObject() {
		if blockers := rules.UnsupportedStayingNode(m.Node, "use its distribution's own backup"); len(blockers) > 0 {
			return blockers
		}
	}
	if blockers := rules.NoBackupOrRestore(m.Node, "save its etcd and its PKI yourself"); len(blockers) > 0 {
		return blockers
	}
	if blockers := rules.Unprovable(m.Node, rules.WayRound{}); len(blockers) > 0 {
		return blockers
	}
	mismatch := f.prove(m)
	if mismatch == "" || m.HasObject() {
		return rules.WrongMachine(m.Node, mismatch, rules.WayRound{})
	}
	return rules.NotAController(m.Node, mismatch)
}

func (f backupFlow) whyImpossible(work []inventory.Node) []model.Blocker {
	runsEtcd := func(n inventory.Node) bool { return n.Machine.ControlPlane.Etcd.Exists() }
	switch {
	case len(work) == 0:
		return rules.NothingToBackUp(f.BackupDir, "no control plane's machine can be reached",
			"name each controller that is not a Node with --ssh-host DEST")
	case !slices.ContainsFunc(work, runsEtcd):
		return rules.NothingToBackUp(f.BackupDir, "none of the machines runs etcd",
			"name one that does: --ssh-host "+cmp.Or(cmp.Or(program.HostsOf(f.ExternalEtcd)...), "DEST"))
	case !slices.ContainsFunc(work, restores):
		return rules.NothingToBackUp(f.BackupDir, whyNoneRestores(work), "put that file back on the machine")
	}
	return nil
}

// Run runs the decision's one step.
func (f backupFlow) Run(ctx context.Context, decision flow.Decision, runner step.Runner) error {
	r := &run{Flow: f.Flow, work: decision.Work, summary: runner.Summary, report: runner.Pace.Report}
	r.jobs = flow.NewJobs(decision, f.logins, runner.Summary)
	r.summary.Notes = backup.Sweep(f.BackupDir, model.IDOf(f.Cluster.UID))
	if len(f.ExternalEtcd) > 0 {
		r.summary.Notes = append(r.summary.Notes, "Its etcd runs on other machines, so kubectl teardown restore "+
			"does not take this backup. Restore etcd.db there with etcd's own tools.")
	}
	runner.Act = func(ctx context.Context, _ string, _ model.Step) error { return r.save(ctx, r.work) }
	return runner.Run(ctx, decision.Stages)
}
