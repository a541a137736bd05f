// Package host is `teardown host` and `teardown verify`: a machine alone, whose cluster or Node is gone.
package host

import (
	"cmp"
	"context"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/flow"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/journal"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/machine"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/rules"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/wipe"
)

// Snapshot is what the preflight found.
type Snapshot struct {
	BackupDir string
	Allow     []model.Code
	Reboot    bool
	// Node has no Object.
	Node       inventory.Node
	Membership rules.Membership
	// LeftBehind says that this workstation tore the machine's cluster down, and did not finish the machine.
	LeftBehind bool
	// Stale is nil unless the current context's etcd still lists the machine.
	Stale *model.EtcdPlan
}

// Flow is a Snapshot, and the login that it was read through.
type Flow struct {
	Snapshot
	request model.HostRequest
	logins  *wipe.Logins
}

// Inspect changes nothing, and fails only if the context ends.
func Inspect(ctx context.Context, request model.HostRequest, logins *wipe.Logins) (flow.Flow, error) {
	f := &Flow{request: request, logins: logins}
	f.BackupDir = request.BackupDir
	f.Allow = request.Allow
	f.Reboot = request.Reboot
	m := logins.Read(ctx, request.Way.Dest, request.Way, machine.Owner{})
	f.Node = inventory.Node{Name: cmp.Or(m.Owner.Node, m.Dest), Machine: m}
	if m.IsReadable() && m.Unreadable == "" {
		f.readMembership(ctx)
	}
	if f.Node.Machine.IsReadable() && m.Unreadable == "" {
		f.login().SurveyAlone(ctx, &f.Node.Machine)
		f.Stale = findStaleMember(ctx, request, m)
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return f, nil
}

func (f *Flow) login() *wipe.Login { return f.logins.Of(f.Node.Machine) }

// LookAgain is Inspect with the same request.
func (f *Flow) LookAgain(ctx context.Context) (flow.Flow, error) {
	return Inspect(ctx, f.request, f.logins)
}

func (f *Flow) readMembership(ctx context.Context) {
	m := f.Node.Machine
	found := journal.Machine{Name: m.Dest, MachineID: m.MachineID, Installed: m.Installed}
	record, isLeft := journal.FindCluster(func(c journal.Cluster) bool { return c.HasLeft(found, m.Owner.CAs) })
	f.LeftBehind = isLeft
	f.Membership = f.askCluster(ctx)
	// What is left of a cluster without its quorum answers with errors for ever. A teardown that stopped
	// before its control planes may have been given up.
	if record.ControlPlanesBegun && f.Membership.Standing == rules.InDoubt {
		f.Membership.Standing = rules.Silent
	}
	if f.Membership.Standing >= rules.InDoubt {
		return
	}
	if serving := rules.JudgeControlPlane(m, f.askEtcd(ctx)); serving.Standing == rules.InDoubt {
		f.Membership = serving
	}
}

func (f *Flow) askEtcd(ctx context.Context) rules.EtcdState {
	plane := f.Node.Machine.ControlPlane
	if !plane.EtcdActive && !plane.Etcd.InPod() {
		return rules.EtcdState{}
	}
	etcdctl := f.login().Etcd(plane)
	healthy, err := etcdctl.Health(ctx)
	if !healthy {
		return rules.EtcdState{Err: err}
	}
	members, _ := etcdctl.Members(ctx) // a healthy member that lists none is refused too
	return rules.EtcdState{Healthy: true, Members: len(members)}
}

// Verify only reads. It gives a *model.BlockedError for a machine that it cannot reach or does not understand.
func Verify(ctx context.Context, request model.HostRequest, logins *wipe.Logins) (model.Leftovers, error) {
	way := request.Way
	m := logins.Read(ctx, way.Dest, way, machine.Owner{})
	if m.IsReadable() {
		m.Survey, m.Failure = logins.Of(m).Leftovers(ctx)
	}
	if ctx.Err() != nil {
		return model.Leftovers{}, context.Cause(ctx)
	}
	blockers := rules.Inaccessible(inventory.Node{Name: m.Owner.Node, Machine: m}, rules.WayRound{})
	if len(blockers) > 0 {
		return model.Leftovers{}, &model.BlockedError{Blockers: blockers}
	}
	left := model.Leftovers{
		Items:       append(append([]model.Item{}, m.Survey.Items...), m.Survey.UntilReboot...),
		UntilReboot: m.Survey.UntilReboot,
		Notes:       append([]string{}, m.Survey.Notes...),
	}
	if stale := findStaleMember(ctx, request, m); stale != nil {
		left.Items = append(left.Items, model.Item{Kind: model.KindMember, Name: stale.Name})
	}
	return left, nil
}
