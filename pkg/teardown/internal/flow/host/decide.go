package host

import (
	"slices"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/flow"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/rules"
)

// Decide finds every blocker, and makes the plan.
func (s Snapshot) Decide() flow.Decision {
	m := s.Node.Machine
	refusals := slices.Concat(rules.Unprovable(s.Node, rules.WayRound{}), rules.ClusterAlive(s.Node, s.Membership))
	decision := flow.NewDecision(nil, nil, refusals, s.Allow)
	if m.NeedsCleaning() || s.Reboot && len(m.Survey.UntilReboot) > 0 {
		work := []inventory.Node{s.Node}
		blockers := slices.Concat(refusals, rules.Untested(s.Node), s.backupBlockers(), rules.Disks(s.Node))
		decision = flow.NewDecision(work, flow.TearDown(work, s.stepsOf), blockers, s.Allow)
		decision.Plan.ID = s.id()
		if m.Secret != "" && !s.LeftBehind {
			decision.Plan.NeedsID = m.Dest + " holds " + m.Secret + ", and a cluster that is silent may only be down"
		}
	}
	plan := flow.NewNodePlan(s.Node)
	if m.Surveyed && len(refusals) == 0 {
		plan.Machine = flow.NewMachinePlan(m, nil)
		plan.Machine.Cluster = s.Membership.Words
		if s.Stale != nil {
			plan.Etcd = new(*s.Stale)
		} else if m.Parts.EtcdData != "" && m.Secret != "" && !s.LeftBehind {
			plan.Machine.Notes = append(plan.Machine.Notes,
				"If its cluster lives on and still has its etcd member, "+
					"remove that with kubectl teardown node, or the machine cannot join again.")
		}
	}
	decision.Plan.Nodes = []model.NodePlan{plan}
	decision.Plan.Backup = s.BackupDir
	return decision
}

func (s Snapshot) backupBlockers() []model.Blocker {
	if s.BackupDir == "" {
		return nil
	}
	return rules.NoBackupOrRestore(s.Node, "save what you need yourself, then run again without --backup")
}

// id is the start of the CA's pin, or of the machine's ID where no CA is left.
func (s Snapshot) id() string {
	m := s.Node.Machine
	if len(m.Owner.CAs) == 0 {
		return model.IDOf(m.MachineID)
	}
	return model.IDOf(string(m.Owner.CAs[0]))
}
