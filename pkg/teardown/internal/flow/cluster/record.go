package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/journal"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/kube"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/retire"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/rules"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/wipe"
)

// progress is the workstation's record, from which a rerun goes on once the API is gone.
type progress struct {
	mutex  sync.Mutex
	record journal.Cluster
}

func (p *progress) write(change func(*journal.Cluster)) error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	change(&p.record)
	return p.record.Write()
}

// record marks every machine before it writes the workstation's record. So a machine that the record
// calls unfinished, and that lacks the mark, is not the one that was proved.
func (r *run) record(ctx context.Context) error {
	var group errgroup.Group
	group.SetLimit(wipe.MaxLogins)
	for name, job := range r.jobs {
		group.Go(func() error {
			if err := job.Save(ctx); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return r.progress.write(func(record *journal.Cluster) {
		*record = r.Earlier
		if !r.Resumes {
			*record = journal.NewCluster(r.Cluster.UID, r.Cluster.CAs)
		}
		record.Server = r.retiring().Server
		record.Volumes = r.Volumes
		record.ExternalEtcd = r.ExternalEtcd
		record.Backups = r.summary.Backups
		record.Contexts = r.Local.Digests
		record.Machines = nil
		for _, m := range r.inOrder() {
			record.Machines = append(record.Machines, r.entryFor(m))
		}
	})
}

func (r *run) entryFor(m Member) journal.Machine {
	entry := m.Entry
	entry.Name = m.Name
	entry.State = r.stateOf(m)
	if m.HasObject() {
		entry.Address = m.InternalIP()
		entry.NodeUID = string(m.Object.UID)
		entry.MachineID = m.Object.Status.NodeInfo.MachineID
		entry.GraceSeconds = int64(rules.Grace(m.Pods, r.GracePeriod, 0).Longest() / time.Second)
	}
	if entry.State == model.StateUntouched {
		entry.MachineID = m.Machine.MachineID
		entry.Installed = m.Machine.Installed
	}
	entry.ControlPlane = m.IsControlPlane() || entry.NodeUID == ""
	return entry
}

// beginMachine records that the API may now go, before a step that stops part of a control plane.
func (r *run) beginMachine(ctx context.Context, job *wipe.Job, step model.Step) error {
	if job.Node.IsControlPlane() {
		// A run that has lost its claim must not write over the record of the one that took it.
		if err := job.CheckClaim(ctx); err != nil {
			return err
		}
		if err := r.progress.write(func(record *journal.Cluster) { record.ControlPlanesBegun = true }); err != nil {
			return err
		}
	}
	return job.Do(ctx, step)
}

// finishMachine ends the machine's record first, since no rerun logs in to one that is recorded as done.
func (r *run) finishMachine(ctx context.Context, job *wipe.Job) error {
	if err := job.Do(ctx, model.StepVerify); err != nil {
		return err
	}
	if err := job.Finish(ctx); err != nil {
		return err
	}
	return r.progress.write(func(record *journal.Cluster) {
		at := slices.IndexFunc(record.Machines, func(m journal.Machine) bool { return m.Name == job.Node.Name })
		record.Machines[at].State = model.StateDone
		record.Machines[at].UntilReboot = job.Outcome.UntilReboot
	})
}

// retire leaves the credentials if a machine that was skipped, or never seen, keeps the cluster alive.
func (r *run) retire(ctx context.Context) (err error) {
	if r.stillAnswers(ctx) {
		return &model.HintError{
			Err:  errors.New("the cluster still answers, from a machine that was left out, so its credentials stay"),
			Hint: "make that machine reachable, and name it with --ssh-host if it is not a Node",
		}
	}
	if ctx.Err() != nil { // then its silence proves nothing
		return context.Cause(ctx)
	}
	r.summary.Retired, err = retire.Commit(ctx, r.request.Local, r.retiring(), r.Local.Digests)
	if err != nil {
		return &model.HintError{Err: err, Hint: "mend that, or add --keep-kubeconfig"}
	}
	return r.progress.write(func(record *journal.Cluster) { record.Finished = time.Now().UTC() })
}

// stillAnswers asks at the kubeconfig's server, and at each control plane that was skipped.
func (r *run) stillAnswers(ctx context.Context) bool {
	config := r.request.Config
	if config == nil {
		return false
	}
	if server, err := kube.New(config); err == nil && server.Serves(ctx, r.Cluster.UID) == nil {
		return true
	}
	var servers []string
	for _, m := range r.progress.record.Machines {
		if m.ControlPlane && m.State == model.StateSkipped {
			servers = append(servers, net.JoinHostPort(cmp.Or(m.Address, m.Name), "6443"))
			servers = append(servers, r.Running...)
		}
	}
	_, err := kube.Find(ctx, config, r.Cluster, slices.Compact(slices.Sorted(slices.Values(servers))), r.request.Dial)
	return err == nil
}
