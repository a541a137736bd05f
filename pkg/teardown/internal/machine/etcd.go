package machine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"time"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/distro"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/etcd"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/state"
)

// Etcd talks to the machine's own member. It needs neither the API nor a kubelet.
func (m *Machine) Etcd(plane distro.ControlPlane) etcd.Client {
	run := func(ctx context.Context, args []string) (string, error) {
		if !plane.Etcd.Exists() {
			return "", errors.New("it runs no etcd")
		}
		call := remote.EtcdctlOnMachine.With(path.Dir(plane.Etcd.Absolute(plane.Etcd.Args[0])))
		if plane.Etcd.InPod() {
			call = remote.EtcdctlInPod.With(plane.Etcd.EtcdData(), m.record.Parts.EtcdData)
		}
		call.Args = append(call.Args, args...)
		timeout := remote.Timeout
		if deadline, has := ctx.Deadline(); has {
			timeout = max(timeout, time.Until(deadline))
		}
		// The end of a context would close the shell, which later steps need.
		results, err := m.conn.Run(context.WithoutCancel(ctx), timeout, call)
		if err != nil {
			return "", err
		}
		if err := results[0].Err(); err != nil {
			return results[0].Stdout, etcd.Complaint(results[0].Stderr, err)
		}
		return results[0].Stdout, nil
	}
	return etcd.NewClient(run, plane.Etcd, plane.APIServer)
}

// Progress takes a copy's size, and gives the function that hears of each piece's bytes.
type Progress func(total int64) func(bytes int)

// Snapshot streams one to the writer. etcdctl can write it only to a file, and in a pod only to the data folder.
func (m *Machine) Snapshot(ctx context.Context, plane distro.ControlPlane, to io.Writer, progress Progress) error {
	data := plane.Etcd.OnMachine(plane.Etcd.EtcdData())
	file := path.Join(data, state.SnapshotName)
	remove := remote.DeleteFiles.With(file, file+".part")
	if _, err := m.conn.Do(ctx, remove); err != nil {
		return err
	}
	if err := m.checkRoomForSnapshot(ctx, data); err != nil {
		return err
	}
	defer func() { _, _ = m.conn.Do(context.WithoutCancel(ctx), remove) }() // else it goes with the data
	if err := m.Etcd(plane).Snapshot(ctx, path.Join(plane.Etcd.EtcdData(), state.SnapshotName)); err != nil {
		return fmt.Errorf("etcdctl snapshot save: %w", err)
	}
	listed, err := m.listFiles(ctx, nil, []string{file})
	if err != nil {
		return err
	}
	if len(listed) == 0 {
		return fmt.Errorf("etcdctl wrote no %s", file)
	}
	copied := progress(listed[0].Size)
	count := writerFunc(func(piece []byte) error {
		copied(len(piece))
		return nil
	})
	return m.copyFile(ctx, listed[0], io.MultiWriter(to, count))
}

// checkRoomForSnapshot keeps one from filling the disk of a live etcd.
func (m *Machine) checkRoomForSnapshot(ctx context.Context, data string) error {
	const nextLogs = 128 << 20
	database, err := m.listFiles(ctx, nil, []string{data + "/member/snap/db"})
	if err != nil {
		return err
	}
	if len(database) == 0 {
		return fmt.Errorf("%s holds no database", data)
	}
	disks, err := m.readDisks(ctx, data)
	if err != nil {
		return err
	}
	free := disks[0].freeForAll * disks[0].blockSize
	if free <= database[0].Size+nextLogs {
		return fmt.Errorf("%s has %d MiB free, too little for a snapshot of %d MiB beside etcd's next logs",
			data, free>>20, database[0].Size>>20)
	}
	return nil
}
