package restore

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"regexp"
	"slices"
	"strings"

	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/distro"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/flow"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/machine"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/program"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/rules"
)

// Decide finds every blocker, and makes the plan.
func (s Snapshot) Decide() flow.Decision {
	work := []inventory.Node{s.Node}
	if s.isFinished() {
		work = nil
	}
	decision := flow.NewDecision(work, flow.TearDown(work, s.stepsOf), s.blockers(), nil)
	decision.Plan.Nodes = []model.NodePlan{flow.NewNodePlan(s.Node)}
	decision.Plan.Restore = s.plan()
	return decision
}

func (s Snapshot) plan() *model.RestorePlan {
	plan := &model.RestorePlan{
		Backup: s.Folder, Write: []string{}, Unusual: []string{}, Replace: []string{}, Skip: []model.Kept{}, Start: []string{},
	}
	source, fits := s.source()
	if !fits {
		return plan
	}
	chosen := s.choice(source)
	plan.Made = s.Backup.Time
	plan.Machine = source.Files.Machine
	plan.Resumes = s.resumes()
	plan.EtcdData = source.etcdData()
	plan.FromSnapshot = s.Backup.Snapshot != nil
	plan.Write = append(plan.Write, chosen.write...)
	plan.Unusual = append(plan.Unusual, chosen.unusual...)
	plan.Replace = append(plan.Replace, s.record(source).Replaced...)
	plan.Skip = append(plan.Skip, chosen.skip...)
	plan.Start = append(plan.Start, source.Units...)
	if len(plan.Replace) > 0 {
		plan.Copies = machine.CopiesFolder(s.record(source))
	}
	if s.isFinished() {
		plan.Restored = s.Record.Finished
	}
	return plan
}

func (s Snapshot) choice(source Source) choice { return source.choose(s.Node.Machine.Paths, s.Hashes) }

// record is the one that this restore has, or will write.
func (s Snapshot) record(source Source) machine.RestoreRecord {
	if s.resumes() {
		return s.Record
	}
	return machine.RestoreRecord{ID: s.Backup.ID, Made: s.Backup.Time, Replaced: s.choice(source).replace}
}

// source gives the one that was made of this machine. Where several fit, as controllers that share a certificate
// do, its name must choose.
func (s Snapshot) source() (Source, bool) {
	m := s.Node.Machine
	fitting := slices.DeleteFunc(slices.Clone(s.Sources), func(source Source) bool { return source.mismatch(m) != "" })
	if len(fitting) > 1 {
		fitting = slices.DeleteFunc(fitting, func(source Source) bool {
			return source.Files.Machine != m.Name && source.Etcd.Flag("name") != m.Name
		})
	}
	if len(fitting) != 1 {
		return Source{}, false
	}
	return fitting[0], true
}

// mismatch says how the machine is not the one that the files were made for, or gives "".
func (s Source) mismatch(m inventory.Machine) string {
	if s.Node != "" && s.Node != m.Name && !s.FixesName {
		return fmt.Sprintf("it is named %s, and not %s", m.Name, s.Node)
	}
	addresses := append(s.APIServer.List("advertise-address"), s.Etcd.Hosts("initial-advertise-peer-urls")...)
	addresses = slices.DeleteFunc(addresses, func(host string) bool {
		return net.ParseIP(host) == nil || program.IsLoopback(host)
	})
	for _, address := range addresses {
		if !slices.Contains(m.Addresses, address) {
			return "it lacks the address " + address
		}
	}
	isCertified := func(host string) bool { return s.Serving.VerifyHostname(host) == nil }
	names := append([]string{m.Name}, m.Addresses...)
	if len(addresses) == 0 && s.Serving != nil && !slices.ContainsFunc(names, isCertified) {
		return "the API server's certificate has neither its name nor its address"
	}
	return ""
}

// resumes says that what the machine has of a cluster was put there by a restore of this very backup.
func (s Snapshot) resumes() bool {
	source, fits := s.source()
	if !fits || source.Login == nil || s.Record.ID != s.Backup.ID || !s.Record.Made.Equal(s.Backup.Time) {
		return false
	}
	cas := s.Node.Machine.CAs()
	isOurs := certs.Overlap(cas, certs.Pins(source.Login.CAData))
	// An older release's teardown leaves the record, and removes the rest.
	return isOurs && s.Needs.HasEtcdData || len(cas) == 0 && s.Record.Finished.IsZero() && s.Needs.HasStagedFiles
}

func (s Snapshot) isFinished() bool {
	return s.resumes() && !s.Record.Finished.IsZero() && !s.hasStage() && len(s.Answers.Own) > 0
}

// These match wherever a link has put /var/lib.
var (
	stagePath = regexp.MustCompile(`/belay/restore$`)
	// restoresOwn also has the container in which etcd's tool runs, and that one's mounts.
	restoresOwn = regexp.MustCompile(`/belay/restore(\.json)?$|\bbelay-restore\b`)
)

func isRestoresOwn(item model.Item) bool { return restoresOwn.MatchString(item.Name) }

func (s Snapshot) hasStage() bool {
	isStage := func(item model.Item) bool { return stagePath.MatchString(item.Name) }
	return slices.ContainsFunc(s.Node.Machine.Survey.Items, isStage)
}

func (s Snapshot) blockers() []model.Blocker {
	n := s.Node
	if s.Damage != nil {
		return rules.BackupDamaged(s.Folder, s.Damage.Error())
	}
	if blockers := rules.Inaccessible(n, rules.WayRound{}); len(blockers) > 0 {
		return blockers
	}
	const usualMachine = "restore to a machine with a kubelet unit and containerd"
	if blockers := rules.NoBackupOrRestore(n, usualMachine); len(blockers) > 0 {
		return blockers
	}
	source, fits := s.source()
	switch {
	case len(s.Sources) == 0:
		return rules.BackupDamaged(s.Folder, "it holds no machine's files")
	case !fits:
		return rules.NotTheBackups(n, s.mismatches())
	case s.whyUnfit(source) != "":
		return rules.BackupDamaged(s.Folder, s.whyUnfit(source))
	case s.Answers.Forbidden:
		return rules.CannotForward(n)
	case s.isFinished():
		return nil
	case s.resumes():
		return rules.StillAnswers(n, s.Answers.Others)
	}
	blockers := slices.Concat(rules.StillAnswers(n, slices.Concat(s.Answers.Own, s.Answers.Others)),
		rules.InUse(n, s.state(source)), s.lacking(source), rules.Disks(n))
	for _, folder := range slices.Sorted(maps.Keys(s.Needs.Free)) {
		blockers = append(blockers, rules.NoRoom(n, folder, s.Needs.Free[folder], s.roomNeeded(source))...)
	}
	return blockers
}

func (s Snapshot) mismatches() []string {
	var reasons []string
	for _, source := range s.Sources {
		reason := cmp.Or(source.mismatch(s.Node.Machine), "it matches more than one of them, and has the name of none")
		reasons = append(reasons, fmt.Sprintf("for %s, %s", source.Files.Machine, reason))
	}
	return reasons
}

// whyUnfit says why the files would not start a cluster, or gives "".
func (s Snapshot) whyUnfit(source Source) string {
	name := source.Files.Machine
	hasData := source.Files.Resolve(source.etcdData()+"/member/snap/db") != ""
	switch {
	case !source.APIServer.Exists():
		return name + " was not a control plane, so it only needs to join again"
	case len(source.Files.Lacks) > 0:
		return fmt.Sprintf("when it was made, %s lacked %s", name, strings.Join(source.Files.Lacks, ", "))
	case source.Login == nil || source.Serving == nil:
		return "it lacks the certificates of " + name + "'s API server or controller manager"
	case source.etcdData() == "" || source.etcdData() == "/":
		return name + " ran no etcd of its own, so etcd must be restored where it ran"
	case isInAny([]string{source.etcdData() + "/member"}, source.etcdLog()):
		return "its etcd's --wal-dir lies inside its data, so it must be restored by hand"
	case s.Backup.Snapshot == nil && !hasData:
		return "it holds none of etcd's data"
	case source.APIServer.InPod() && source.Node == "":
		return "it lacks the credentials of " + name + "'s kubelet"
	}
	return ""
}

// state gives what the machine has of any cluster. A restore's own files are only left over, if nothing else is there.
func (s Snapshot) state(source Source) []model.Item {
	m := s.Node.Machine
	items := slices.DeleteFunc(slices.Clone(m.Survey.Items), isRestoresOwn)
	if m.LoneEtcd.EtcdActive {
		items = append(items, model.Item{Kind: model.KindUnit, Name: "etcd.service"})
	}
	if s.Needs.HasEtcdData && len(items) == 0 {
		items = append(items, model.Item{Kind: model.KindPath, Name: source.etcdData() + "/member"})
	}
	for _, folder := range s.Needs.InTheWay {
		items = append(items, model.Item{Kind: model.KindPath, Name: folder})
	}
	return append(items, m.Survey.UntilReboot...)
}

func (s Snapshot) lacking(source Source) []model.Blocker {
	missing := slices.Clone(s.Needs.Missing)
	if slices.Contains(source.Units, distro.KubeletUnit) && !s.Node.Machine.HasKubelet {
		missing = append(missing, distro.KubeletUnit)
	}
	return rules.LacksPrograms(s.Node, missing)
}

// roomNeeded is for what is sent, for the data that is made of it, and for that data's copy in etcd's folder.
func (s Snapshot) roomNeeded(source Source) int64 {
	const etcdLogs = 256 << 20
	size := source.Files.Size()
	if s.Backup.Snapshot != nil {
		size += s.Backup.Snapshot.Size
	}
	return 3*size + etcdLogs
}

// hasExpired says that every client would refuse the restored API server.
func (s Snapshot) hasExpired(source Source) bool {
	return source.Serving != nil && source.Serving.NotAfter.Before(s.Now)
}
