package cluster

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/flow"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/rules"
)

// Decide finds every blocker, and makes the plan. The whole cluster goes, so nothing that only protects
// running workloads or etcd's quorum blocks.
func (s Snapshot) Decide() flow.Decision {
	s.Members = s.inOrder()
	decision := flow.NewDecision(nodesOf(s.work()), s.stages(), s.blockers(), s.Allow)
	plan := &decision.Plan
	plan.ID = model.IDOf(s.Cluster.UID)
	plan.NeedsID = "the whole cluster goes"
	if s.takesBackup() {
		plan.Backup = s.BackupDir
	}
	plan.Cluster = &model.ClusterPlan{
		Started: s.Earlier.Started, TornDown: s.Earlier.Finished, FromRecord: s.FromRecord,
		LoadBalancers: append([]string{}, s.Balancers...),
		Volumes:       append([]model.Volume{}, s.Volumes...),
		ExternalEtcd:  slices.Clone(s.ExternalEtcd),
		Retire:        append([]model.Credential{}, s.Local.Retire...),
		Keep:          append([]model.Credential{}, s.Local.Keep...),
	}
	for _, m := range s.Members {
		plan.Nodes = append(plan.Nodes, s.planMember(m))
	}
	return decision
}

// inOrder has the workers first, and last the control planes that the kubeconfig's server leads to.
func (s Snapshot) inOrder() []Member {
	rank := func(m Member) int {
		switch {
		case !m.IsControlPlane():
			return 0
		case !slices.Contains(s.Serving, m.Name):
			return 1
		}
		return 2
	}
	byRank := func(a, b Member) int { return cmp.Compare(rank(a), rank(b)) }
	return slices.SortedStableFunc(slices.Values(s.Members), byRank)
}

// pending gives the members that are neither done nor skipped.
func (s Snapshot) pending() []Member {
	isLeftAlone := func(m Member) bool { return s.stateOf(m) != model.StateUntouched }
	return slices.DeleteFunc(slices.Clone(s.Members), isLeftAlone)
}

// work gives the members that the steps act on.
func (s Snapshot) work() []Member {
	return slices.DeleteFunc(s.pending(), func(m Member) bool { return !m.HasObject() && !m.Machine.NeedsCleaning() })
}

// stateOf is done or skipped for a machine that this run leaves alone, and untouched for the others.
func (s Snapshot) stateOf(m Member) model.State {
	if !m.Machine.Visited && s.FromRecord {
		return m.Entry.State
	}
	isOurs := m.Machine.Surveyed && s.prove(m) == ""
	wasNode := !s.FromRecord && m.Entry.NodeUID != ""
	switch {
	case !m.Machine.Visited:
	case m.Recorded && m.Machine.IsClean() && !m.Machine.Resumes:
		return model.StateDone
	case s.staysDone(m) && (m.Machine.IsClean() || !isOurs):
		return model.StateDone
	case s.hasMovedOn(m) && (s.SkipUnreachable || wasNode):
		return model.StateSkipped
	case s.SkipUnreachable && rules.IsUnreachable(m.Node):
		return model.StateSkipped
	}
	return model.StateUntouched
}

func (s Snapshot) prove(m Member) rules.Mismatch {
	if m.HasObject() {
		return rules.ProveNode(m.Node, s.Cluster.CAs)
	}
	return rules.ProveWithoutNode(m.Machine, s.Cluster.CAs, m.Holds, m.Entry)
}

// staysDone says that an earlier run finished the machine. Its Node was not deleted, so a rejoin
// shows only by its becoming Ready.
func (s Snapshot) staysDone(m Member) bool {
	becameReady := func(c corev1.NodeCondition) bool {
		isReady := c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		return isReady && c.LastTransitionTime.After(s.Earlier.Started)
	}
	hasRejoined := m.HasObject() && slices.ContainsFunc(m.Object.Status.Conditions, becameReady)
	return m.Entry.State == model.StateDone && !hasRejoined
}

// hasMovedOn says that a machine which only the record calls the cluster's fails its proof.
func (s Snapshot) hasMovedOn(m Member) bool {
	return !m.HasObject() && m.Entry.MachineID != "" && m.Machine.IsReadable() && s.prove(m) != ""
}

func (s Snapshot) blockers() []model.Blocker {
	blockers := slices.Concat(rules.Forbidden(s.Denied), rules.StateFolder(s.StateFailure))
	for _, m := range s.pending() {
		if m.HasObject() {
			hint := "first: kubectl teardown node " + m.Name + " --skip-host"
			blockers = append(blockers, rules.UnsupportedNode(m.Node, hint)...)
		}
		blockers = slices.Concat(blockers,
			s.unproved(m),
			rules.Untested(m.Node),
			rules.UnsafeMounts(m.Name, m.Machine.Survey.Unsafe),
			rules.Disks(m.Node))
	}
	if reason := s.whyNoBackup(); reason != "" {
		blockers = append(blockers, rules.BackupImpossible(s.BackupDir, reason)...)
	}
	return blockers
}

func (s Snapshot) unproved(m Member) []model.Blocker {
	way := rules.WayRound{IfUnreachable: "; or --skip-unreachable, to leave it for later"}
	if blockers := rules.Unprovable(m.Node, way); len(blockers) > 0 || !m.Machine.Visited {
		return blockers
	}
	mismatch := s.prove(m)
	switch {
	case mismatch == "":
		return nil
	case m.HasObject():
		return rules.WrongMachine(m.Node, mismatch, way)
	case s.hasMovedOn(m):
		return rules.MovedOn(m.Node, model.IDOf(s.Cluster.UID), mismatch)
	}
	return rules.NotAController(m.Node, mismatch)
}

// isBreakingUp says that an earlier run has stopped a control plane, so the API has gone or may go at any moment.
func (s Snapshot) isBreakingUp() bool {
	isStopped := func(m Member) bool {
		serves := m.Machine.ControlPlane.APIServerActive || m.Machine.HasWorkingKubelet()
		return m.IsControlPlane() && m.Machine.Visited && !serves
	}
	return s.FromRecord || s.Earlier.ControlPlanesBegun && slices.ContainsFunc(s.pending(), isStopped)
}

// takesBackup is true of a resumed run too, while the API answers: the cluster may have been used since.
func (s Snapshot) takesBackup() bool { return s.BackupDir != "" && !s.FromRecord }

// earlierBackupStands says that a backup may fail, since it is this teardown that broke the cluster after making one.
func (s Snapshot) earlierBackupStands() bool { return s.isBreakingUp() && len(s.EarlierBackups) > 0 }

func (s Snapshot) whyNoBackup() string {
	// A machine that cannot be read is a blocker of its own.
	mayRunEtcd := func(m Member) bool { return !m.Machine.Surveyed || m.Machine.ControlPlane.Etcd.Exists() }
	mayRestore := func(m Member) bool { return !m.Machine.Surveyed || restores(m.Node) }
	switch {
	case s.BackupDir == "", s.Cluster.UID == "", s.Earlier.IsFinished(), s.earlierBackupStands():
	case len(s.ExternalEtcd) > 0:
		return "the etcd at " + strings.Join(s.ExternalEtcd, ", ") + " is external, so it cannot be backed up from here"
	case s.FromRecord:
		return "the teardown has gone too far for a backup, and there is none from its start"
	case !slices.ContainsFunc(s.pending(), mayRunEtcd):
		return "no machine that can be reached runs etcd"
	case !slices.ContainsFunc(s.pending(), mayRestore):
		return whyNoneRestores(nodesOf(s.pending()))
	}
	return ""
}

// restores says that the node is a control plane that would start again from a backup made now.
func restores(n inventory.Node) bool { return n.Machine.HasControlPlane() && len(n.Machine.Lacks) == 0 }

func whyNoneRestores(nodes []inventory.Node) string {
	reasons := []string{"no control plane could be restored"}
	for _, n := range nodes {
		if n.Machine.HasControlPlane() && len(n.Machine.Lacks) > 0 {
			reasons = append(reasons, n.Name+" lacks "+n.Machine.Lacks[0])
		}
	}
	return strings.Join(reasons, "; ")
}

func (s Snapshot) planMember(m Member) model.NodePlan {
	plan := flow.NewNodePlan(m.Node)
	plan.Address = cmp.Or(plan.Address, m.Entry.Address)
	// A machine that is named, and is no Node, can only be a controller.
	plan.ControlPlane = plan.ControlPlane || !m.HasObject() && !m.Recorded
	switch s.stateOf(m) {
	case model.StateDone:
		plan.Absent = true
		if left := m.untilReboot(); len(left) > 0 {
			plan.Machine = flow.NewMachinePlan(inventory.Machine{Dest: cmp.Or(m.Machine.Dest, m.Name)}, nil)
			plan.Machine.UntilReboot = slices.Clone(left)
		}
	case model.StateSkipped:
		plan.MovedOn = s.hasMovedOn(m)
		plan.Skipped = s.whySkipped(m)
		if plan.ControlPlane && len(s.Cluster.CAs) > 0 {
			plan.HostID = model.IDOf(string(s.Cluster.CAs[0]))
		}
	default:
		flow.ListPods(&plan, m.Pods, s.deletes)
		if m.Machine.Surveyed && len(s.unproved(m)) == 0 {
			plan.Machine = flow.NewMachinePlan(m.Machine, m.LocalVolumes(s.PersistentVolumes, nil))
		}
	}
	return plan
}

// untilReboot is for a machine that is done. It goes by the record where the machine was not read.
func (m Member) untilReboot() []model.Item {
	if !m.Machine.Visited {
		return m.Entry.UntilReboot
	}
	if m.Machine.IsClean() {
		return m.Machine.Survey.UntilReboot
	}
	return nil
}

func (s Snapshot) whySkipped(m Member) string {
	switch {
	case s.hasMovedOn(m):
		return "it is no longer this cluster's, since " + string(s.prove(m))
	case m.Machine.Visited:
		return rules.Inaccessible(m.Node, rules.WayRound{})[0].Message
	}
	return "it could not be reached when the teardown began"
}
