package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/etcd"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/evict"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/flow"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/journal"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/kube"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/rules"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/step"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/storage"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/wipe"
)

// stages cordon every node first, so that no pod is evicted onto one that is about to go.
func (s Snapshot) stages() []step.Stage {
	var stages []step.Stage
	if s.losesOwnServer() {
		stages = append(stages, step.OfCluster(model.StepRecord))
	}
	stages = append(stages, flow.Each(s.present(), model.StepCordon))
	return append(stages, flow.TearDown(s.present(), s.stepsOf)...)
}

func (s Snapshot) stepsOf(n inventory.Node) []model.Step {
	steps := []model.Step{model.StepEvict, model.StepDetach}
	// The member goes after the drain, since the machine's API server goes with it. It goes before
	// the machine stops, since two members need both to agree.
	if len(s.ControlPlanes.Members[n.Name]) > 0 {
		steps = append(steps, model.StepMember)
	}
	if !s.Policy.SkipHost {
		steps = slices.Concat(steps, wipe.StopSteps(n.Machine), wipe.CleanSteps(s.Policy.Reboot))
	}
	return append(steps, model.StepDeleteNode)
}

// Run runs the decision's stages.
func (f *Flow) Run(ctx context.Context, decision flow.Decision, runner step.Runner) error {
	jobs := flow.NewJobs(decision, f.logins, runner.Summary)
	for _, job := range jobs {
		job.GracePeriod = f.Policy.GracePeriod
		job.LocalVolumes = job.Node.LocalVolumes(f.Volumes, f.Remaining)
		job.Outcome.Notes = append(job.Outcome.Notes, rules.StorageNotes(job.Node, f.Storage)...)
	}
	evictor := evict.Evictor{API: f.api, Policy: f.Policy, Volumes: f.Volumes, Report: runner.Pace.Report}
	runner.Act = func(ctx context.Context, node string, current model.Step) error {
		job := jobs[node]
		switch current {
		case model.StepRecord:
			return f.recordFallback()
		case model.StepCordon:
			return evictor.Cordon(ctx, job)
		case model.StepEvict:
			return f.evict(ctx, evictor, job)
		case model.StepDetach:
			return evictor.AwaitDetach(ctx, job)
		case model.StepMember:
			return f.removeMember(ctx, job, runner.Pace.Report)
		case model.StepDeleteNode:
			return f.deleteNode(context.WithoutCancel(ctx), job)
		default:
			return job.Do(ctx, current)
		}
	}
	if err := runner.Run(ctx, decision.Stages); err != nil {
		return err
	}
	if f.removesControlPlane() {
		journal.RemoveFallback(f.Cluster.UID)
	}
	return nil
}

// evict looks at the replicas again afterwards: the one that made this node's spare may have failed meanwhile.
func (f *Flow) evict(ctx context.Context, evictor evict.Evictor, job *wipe.Job) error {
	if err := evictor.Evict(ctx, job); err != nil {
		return err
	}
	if len(f.Storage.Replicas) == 0 || model.Allows(f.Policy.Allow, model.LastReplica) {
		return nil
	}
	now := f.Snapshot
	var err error
	now.Storage, err = storage.Read(ctx, f.api.Config, f.api.Client)
	if err != nil {
		return err
	}
	now.Remaining, err = kube.ListAll[*corev1.Node](ctx, f.api.Client.CoreV1().Nodes().List)
	if err != nil {
		return err
	}
	if blockers := now.lastCopies(job.Node); len(blockers) > 0 {
		return model.Late(blockers[0])
	}
	return nil
}

func (s Snapshot) removesControlPlane() bool { return len(inventory.ControlPlanes(s.Nodes)) > 0 }

func (f *Flow) recordFallback() error {
	fallback := journal.Fallback{
		Server: kube.ServerOf(f.request.Access), Nodes: inventory.Names(f.Nodes),
		Servers: f.ControlPlanes.Survivors, CA: string(f.Cluster.CABundle),
	}
	if first := inventory.ControlPlanes(f.inOrder())[0]; first.Machine.Visited {
		fallback.Machine = first.Name
		fallback.Address = first.InternalIP()
	}
	return journal.WriteFallback(f.Cluster.UID, fallback)
}

func (f *Flow) removeMember(ctx context.Context, job *wipe.Job, report func(model.Event)) error {
	name := job.Node.Name
	member := f.ControlPlanes.Members[name][0]
	removal := etcd.Removal{
		Client: f.etcdctl, Member: member.ID,
		Report: func(what string) { report(model.Event{Node: name, Step: model.StepMember, WaitingFor: what}) },
	}
	if url := f.ControlPlanes.PlainMember; url != "" {
		removal.Client = f.ownEtcd(job.Node).At(url)
	}
	for _, members := range f.ControlPlanes.Members {
		for _, leaving := range members {
			removal.Leaving = append(removal.Leaving, leaving.ID)
		}
	}
	// The member goes by its ID, which no later member has.
	if err := job.CheckClaim(ctx); err != nil {
		return err
	}
	err := removal.Run(ctx)
	if refusal := rules.QuorumRefusal(name, member, err); len(refusal) > 0 {
		return model.Late(refusal[0])
	}
	// Even after a failure, the member may be gone.
	job.Outcome.CanUncordon = false
	if err == nil {
		job.Outcome.Member = member.ID.String()
	}
	return err
}

// deleteNode deletes it last, since no rerun comes back to the machine of a Node that is gone. The
// workstation's record comes first, and vouches for the machine once that one's record has ended.
func (f *Flow) deleteNode(ctx context.Context, job *wipe.Job) error {
	node := job.Node.Object
	if err := journal.WriteNode(f.Cluster.UID, node); err != nil {
		job.Note(fmt.Sprintf("The teardown was not recorded on this workstation: %v.", err))
	}
	if job.Node.Machine.Visited {
		if err := job.Finish(ctx); err != nil {
			return err
		}
	}
	// A load balancer takes a while to notice that a control plane has gone.
	mayPass := func(err error) bool {
		_, replaced := errors.AsType[*kube.ReplacedError](err)
		return f.removesControlPlane() && kube.IsSilence(err) && !replaced
	}
	backoff := wait.Backoff{Duration: 500 * time.Millisecond, Factor: 2, Steps: 6}
	if err := retry.OnError(backoff, mayPass, func() error { return f.api.DeleteNode(ctx, node) }); err != nil {
		return err
	}
	job.Outcome.CanUncordon = false
	if left, err := f.api.Refresh(ctx, node); err == nil && len(left.Finalizers) > 0 {
		job.Note("The Node is deleted, but stays listed until the finalizer " + left.Finalizers[0] + " lets it go.")
	}
	return nil
}
