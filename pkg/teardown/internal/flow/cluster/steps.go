package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/backup"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/balancers"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/evict"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/flow"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/rules"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/step"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/wipe"
)

// stages get all that is wanted of the API first. After the record, they need only the machines.
func (s Snapshot) stages() []step.Stage {
	if s.Earlier.IsFinished() {
		return nil
	}
	work := nodesOf(s.work())
	var stages []step.Stage
	if s.takesBackup() {
		stages = append(stages, step.OfCluster(model.StepBackup))
	}
	// Once control planes are going, the API may answer one request and not the next.
	if !s.isBreakingUp() || !s.FromRecord && len(inventory.Workers(work))+len(s.Balancers) > 0 {
		listed := slices.DeleteFunc(slices.Clone(work), func(n inventory.Node) bool { return !n.HasObject() })
		hooks := flow.Each(withPods(listed, s.runsHooksOf), model.StepEvict)
		hooks.Parallel = true
		stages = append(stages, step.OfCluster(model.StepBalancers), flow.Each(listed, model.StepCordon))
		if len(withPods(listed, s.stopsForItsVolumes)) > 0 {
			stages = append(stages, step.OfCluster(model.StepVolumeUsers))
		}
		stages = append(stages, hooks)
	}
	stages = append(stages, step.OfCluster(model.StepRecord))
	stages = append(stages, flow.TearDown(work, s.stepsOf)...)
	return append(stages, step.OfCluster(model.StepRetire))
}

func (s Snapshot) stepsOf(n inventory.Node) []model.Step {
	return append(wipe.StopSteps(n.Machine), wipe.CleanSteps(s.Reboot)...)
}

// run is a Flow while its steps run.
type run struct {
	*Flow
	work     []inventory.Node
	jobs     map[string]*wipe.Job
	summary  *model.Summary
	report   func(model.Event)
	evictor  evict.Evictor
	progress progress
}

// Run runs the decision's stages.
func (f *Flow) Run(ctx context.Context, decision flow.Decision, runner step.Runner) error {
	r := &run{Flow: f, work: decision.Work, summary: runner.Summary, report: runner.Pace.Report}
	r.jobs = flow.NewJobs(decision, f.logins, runner.Summary)
	for _, m := range f.work() {
		job := r.jobs[m.Name]
		job.GracePeriod = f.GracePeriod
		job.MinGrace = f.minGrace(m)
		job.LocalVolumes = m.LocalVolumes(f.PersistentVolumes, nil)
	}
	// Nothing is kept running, so no pod is at stake.
	policy := model.Policy{Force: true, DeleteEmptyDirData: true, DisableEviction: true, GracePeriod: f.GracePeriod}
	r.evictor = evict.Evictor{
		API: f.api, Policy: policy, Volumes: f.PersistentVolumes, Only: f.runsHooksOf, Report: r.report,
	}
	r.summary.Backups = slices.Clone(f.EarlierBackups)
	if f.BackupDir != "" {
		r.summary.Notes = backup.Sweep(f.BackupDir, model.IDOf(f.Cluster.UID))
	}
	if f.ClaimsUnknown && len(withPods(r.work, f.usesVolumes)) > 0 {
		r.summary.Notes = append(r.summary.Notes,
			"The pods that use claims were not stopped before their storage, since you may not list claims.")
	}
	runner.Act = r.act
	return runner.Run(ctx, decision.Stages)
}

// minGrace stands in for the pods of a machine that no Node tells of.
func (o Options) minGrace(m Member) time.Duration {
	switch {
	case m.HasObject():
		return 0
	case !m.Recorded:
		return rules.AgentGrace
	case o.GracePeriod != nil:
		return rules.Seconds(*o.GracePeriod)
	}
	return rules.Seconds(m.Entry.GraceSeconds)
}

func (r *run) act(ctx context.Context, node string, current model.Step) error {
	job := r.jobs[node]
	switch current {
	case model.StepBackup:
		return r.backUp(ctx)
	case model.StepBalancers:
		return r.releaseBalancers(ctx)
	case model.StepCordon:
		return r.evictor.Cordon(ctx, job)
	case model.StepVolumeUsers:
		return r.stopVolumeUsers(ctx)
	case model.StepEvict:
		return r.runHooks(ctx, job)
	case model.StepRecord:
		return r.record(ctx)
	case model.StepKubelet, model.StepControlPlane:
		return r.beginMachine(ctx, job, current)
	case model.StepVerify:
		return r.finishMachine(ctx, job)
	case model.StepRetire:
		return r.retire(ctx)
	default:
		return job.Do(ctx, current)
	}
}

func (r *run) releaseBalancers(ctx context.Context) (err error) {
	report := func(what string) { r.report(model.Event{Step: model.StepBalancers, WaitingFor: what}) }
	r.summary.Released, err = balancers.Release(ctx, r.api.Client, r.checkSameCluster, report)
	stuck, isStuck := errors.AsType[*balancers.StuckError](err)
	switch {
	case !isStuck:
		return err
	case stuck.Finalizer == "":
		return &model.HintError{Err: err, Hint: "stop what recreates it"}
	}
	const advice = "see why its controller has not let go; " +
		"remove the finalizer yourself only once what it holds is released"
	return &model.HintError{Err: err, Hint: advice}
}

// checkSameCluster is needed because Services do not say which cluster they are of. A new one may have the same
// address and CA, and a restored one the same UID too.
func (r *run) checkSameCluster(ctx context.Context) error {
	for _, n := range r.work {
		if err := r.jobs[n.Name].CheckClaim(ctx); err != nil {
			return fmt.Errorf("%s: %w", n.Name, err)
		}
	}
	return r.api.Serves(ctx, r.Cluster.UID)
}

// hookTimeout is what a pod's deletion gets beyond its grace period.
const hookTimeout = 30 * time.Second

func (r *run) runHooks(ctx context.Context, job *wipe.Job) error {
	return tryToStop(ctx, job, "Its pods' hooks may not all have run", func(ctx context.Context) error {
		return r.evictor.Evict(ctx, job)
	})
}
