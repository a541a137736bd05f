package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/distro"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/etcd"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/state"
)

// StageFolder gathers a restore's files, where they start nothing.
const StageFolder = RecordFolder + "/restore"

// The stage's files. The pods' archive is unpacked last, since the kubelet starts what it holds.
const (
	StagedSnapshot = "etcd.db"
	StagedEtcd     = "etcd.tar"
	StagedFiles    = "files.tar"
	StagedPods     = "pods.tar"
)

// The folders in the archive of etcd's data.
const (
	StagedMember = "data/member"
	StagedLog    = "wal"
)

// restoreTimeout allows for a large database on a slow disk, and for pulling etcd's image.
const restoreTimeout = 30 * time.Minute

// ClearStage removes what a restore has gathered, which holds the cluster's keys.
func (m *Machine) ClearStage(ctx context.Context) error {
	return m.deleteChosen(ctx, func(folder state.Folder, child string) bool {
		return path.Join(folder.Path, child) == StageFolder
	})
}

// ForgetRestore removes an earlier one's record, so that no rerun takes the next stage for that one's.
func (m *Machine) ForgetRestore(ctx context.Context) error {
	_, err := m.conn.Do(ctx, remote.RemoveRecords.With(RestoreRecordFile))
	return err
}

// FlushStage puts all of it on the disk, since the record will say that it is whole.
func (m *Machine) FlushStage(ctx context.Context) error {
	return m.runLong(ctx, remote.FlushDisk.With(RecordFolder))
}

// RestoreNeeds is what a machine has of what a restore needs.
type RestoreNeeds struct {
	// Missing are the programs that it lacks.
	Missing []string
	// HasEtcdData says that the folder for etcd holds a member's data already.
	HasEtcdData bool
	// InTheWay are a folder of etcd's logs that has some, and each folder with files where the backup has a link.
	InTheWay []string
	// HasStagedFiles says that an install has still to unpack them.
	HasStagedFiles bool
	// Free is the room for the stage and for etcd, in bytes, by folder.
	Free map[string]int64
}

// ReadRestoreNeeds only reads.
func (m *Machine) ReadRestoreNeeds(
	ctx context.Context, programs []string, etcdData, etcdLog string, links []string,
) (RestoreNeeds, error) {
	programs = append([]string{"tar", "base64", "sha256sum"}, programs...)
	mayHoldFiles := slices.Clone(links)
	if etcdLog != "" {
		mayHoldFiles = append(mayHoldFiles, etcdLog)
	}
	var installed, member, staged, listed string
	err := m.conn.Ask(ctx,
		remote.ListPrograms.With(programs...).Into(&installed),
		remote.ListExisting.With(etcdData+"/member").Into(&member),
		remote.ListExisting.With(StageFolder+"/"+StagedFiles).Into(&staged),
		remote.ListFolders.With(mayHoldFiles...).Into(&listed))
	if err != nil {
		return RestoreNeeds{}, err
	}
	needs := RestoreNeeds{HasEtcdData: member != "", HasStagedFiles: staged != "", Free: map[string]int64{}}
	listings := parseListings(listed)
	for _, link := range links {
		if found := listings[link]; found.real == link && len(found.children) > 0 {
			needs.InTheWay = append(needs.InTheWay, link)
		}
	}
	if slices.ContainsFunc(listings[etcdLog].children, func(name string) bool { return path.Ext(name) == ".wal" }) {
		needs.InTheWay = append(needs.InTheWay, etcdLog)
	}
	for _, name := range programs {
		if !strings.Contains("\n"+installed, "\n"+name+"\n") {
			needs.Missing = append(needs.Missing, name)
		}
	}
	folders := []string{RecordFolder, etcdData}
	disks, err := m.readDisks(ctx, folders...)
	for i, d := range disks {
		needs.Free[folders[i]] = d.freeForRoot * d.blockSize
	}
	return needs, err
}

// UnpackEtcdData is for a backup that holds the data as it lay on the machine.
func (m *Machine) UnpackEtcdData(ctx context.Context) error {
	return m.runLong(ctx, remote.UnpackArchive.With(StageFolder+"/"+StagedEtcd, StageFolder))
}

// RestoreSnapshot makes the staged snapshot the data of a new etcd with one member.
func (m *Machine) RestoreSnapshot(ctx context.Context, saved distro.Saved, hasLogFolder bool) error {
	tool, help, err := m.findRestorer(ctx, saved)
	if err != nil {
		return err
	}
	tool.Args = append(tool.Args, StageFolder+"/"+StagedSnapshot)
	tool.Args = append(tool.Args, etcd.RestoreFlags(saved.Etcd, help)...)
	tool.Args = append(tool.Args, "--data-dir="+path.Dir(StageFolder+"/"+StagedMember))
	if hasLogFolder {
		tool.Args = append(tool.Args, "--wal-dir="+StageFolder+"/"+StagedLog)
	}
	return m.runLong(ctx, tool)
}

var errNoCommand = errors.New("they have no such command")

// findRestorer gives the start of the command that restores a snapshot, and its help. Up to etcd 3.5 etcdctl can,
// and from 3.5 on etcdutl. A machine's own etcdctl may be of another release than the etcd in a pod.
func (m *Machine) findRestorer(ctx context.Context, saved distro.Saved) (tool remote.Call, help string, err error) {
	onMachine := func(name string) remote.Call {
		return remote.EtcdToolOnMachine.With(path.Dir(saved.Etcd.Absolute(saved.Etcd.Args[0])), name, "snapshot", "restore")
	}
	inImage := func(name string) remote.Call {
		return remote.EtcdToolInImage.With(m.record.Paths.Socket, saved.EtcdImage, StageFolder, name, "snapshot", "restore")
	}
	tools := []remote.Call{onMachine("etcdutl"), onMachine("etcdctl")}
	if saved.EtcdImage != "" {
		tools = []remote.Call{inImage("etcdutl"), inImage("etcdctl"), onMachine("etcdutl")}
	}
	var complaint error
	for _, tool := range tools {
		asking := tool
		asking.Args = append(slices.Clone(tool.Args), "--help")
		results, err := m.conn.Run(ctx, restoreTimeout, asking)
		if err != nil {
			return tool, "", err
		}
		if help := results[0].Stdout; etcd.CanRestore(help) {
			return tool, help, nil
		}
		complaint = cmp.Or(complaint, results[0].Err())
	}
	return tool, "", &model.HintError{
		Err:  fmt.Errorf("no etcdutl or etcdctl there can restore a snapshot: %w", cmp.Or(complaint, errNoCommand)),
		Hint: "put the etcdutl of that etcd's release on the machine's PATH",
	}
}

func (m *Machine) runLong(ctx context.Context, call remote.Call) error {
	results, err := m.conn.Run(ctx, restoreTimeout, call)
	if err != nil || results[0].Err() == nil {
		return err
	}
	return etcd.Complaint(results[0].Stderr, results[0].Err())
}

// CopiesFolder keeps the machine's own files that a restore has replaced.
func CopiesFolder(record RestoreRecord) string {
	return fmt.Sprintf("%s/replaced-%s-%d", RecordFolder, record.ID, record.Made.Unix())
}

// Install moves the stage into place, in the order in which a reboot at any moment starts either nothing or
// the restored cluster. An etcd that started before its data was there would make an empty one.
func (m *Machine) Install(ctx context.Context, record RestoreRecord, etcdData, etcdLog, etcdUser string) error {
	for _, call := range []remote.Call{
		remote.KeepCopies.With(append([]string{CopiesFolder(record)}, record.Replaced...)...),
		remote.PlaceEtcdData.With(StageFolder, etcdData, etcdLog, etcdUser),
		remote.UnpackArchive.With(StageFolder+"/"+StagedFiles, "/"),
	} {
		if err := m.runLong(ctx, call); err != nil {
			return err
		}
	}
	m.conn.UnwatchCredentials()
	return m.runLong(ctx, remote.UnpackArchive.With(StageFolder+"/"+StagedPods, "/"))
}

// StartUnits enables them too.
func (m *Machine) StartUnits(ctx context.Context, units []string) error {
	_, err := m.conn.Do(ctx, remote.StartUnits.With(units...))
	return err
}
