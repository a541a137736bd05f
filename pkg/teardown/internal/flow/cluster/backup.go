package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/backup"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
)

func (r *run) backUp(ctx context.Context) error {
	err := r.save(ctx, inventory.ControlPlanes(r.work))
	if err == nil || ctx.Err() != nil || !r.earlierBackupStands() {
		return err
	}
	r.summary.Notes = append(r.summary.Notes,
		fmt.Sprintf("The half-removed cluster could not be backed up again (%v), so the earlier backup stands.", err))
	return nil
}

// save takes a snapshot from one healthy member, and each control plane's files. One of those must be whole.
func (r *run) save(ctx context.Context, planes []inventory.Node) error {
	if !slices.ContainsFunc(planes, restores) {
		return errors.New(whyNoneRestores(planes))
	}
	writer, err := backup.Start(r.BackupDir, model.IDOf(r.Cluster.UID))
	if err != nil {
		return err
	}
	defer writer.Discard()
	for _, n := range planes {
		if err := r.saveFiles(ctx, n, writer); err != nil {
			return fmt.Errorf("%s: %w", n.Name, err)
		}
	}
	if err := r.saveSnapshot(ctx, planes, writer); err != nil {
		return err
	}
	folder, err := writer.Finish()
	if err != nil {
		return err
	}
	r.summary.Backups = append(r.summary.Backups, folder)
	for _, n := range planes {
		if lacks := n.Machine.Lacks; len(lacks) > 0 && n.IsControlPlane() {
			note := fmt.Sprintf("Restore the latest backup on another control plane than %s, which lacks %s.", n.Name, lacks[0])
			r.summary.Notes = append(r.summary.Notes, note)
		}
	}
	return nil
}

func (r *run) saveFiles(ctx context.Context, n inventory.Node, writer *backup.Writer) error {
	job := r.jobs[n.Name]
	if !n.Machine.HasControlPlane() && !n.HasObject() {
		return nil // it runs nothing but etcd
	}
	if restores(n) {
		if err := job.Login.CheckEncryptionConfig(ctx, n.Machine.ControlPlane); err != nil {
			return err
		}
	}
	return job.Archive(ctx, writer, false)
}

// saveSnapshot passes over a member that is cut off from the others, since it would give an old state.
func (r *run) saveSnapshot(ctx context.Context, planes []inventory.Node, writer *backup.Writer) error {
	for _, n := range planes {
		login, plane := r.jobs[n.Name].Login, n.Machine.ControlPlane
		if !login.Etcd(plane).IsHealthy(ctx) {
			continue
		}
		progress := func(total int64) func(int) { return model.Transfer(r.report, "", model.StepBackup, total) }
		stream := func(to io.Writer) error { return login.Snapshot(ctx, plane, to, progress) }
		if err := writer.AddSnapshot(n.Name, stream); err != nil {
			return fmt.Errorf("%s: %w", n.Name, err)
		}
		return nil
	}
	return errors.New("no machine has a healthy etcd member, and an etcdctl to ask it with")
}
