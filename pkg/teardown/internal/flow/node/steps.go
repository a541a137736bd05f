package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/etcd"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/evict"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/flow"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/journal"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/keepup"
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
	for _, n := range s.staleNodes() {
		removal := step.Task{Node: n.Name, Steps: []model.Step{model.StepMember}, Finishes: true}
		stages = append(stages, step.Stage{Tasks: []step.Task{removal}})
	}
	if s.losesOwnServer() {
		stages = append(stages, step.OfCluster(model.StepRecord))
	}
	stages = append(stages, flow.Each(s.present(), model.StepCordon))
	return append(stages, flow.TearDown(s.present(), s.stepsOf)...)
}

func (s Snapshot) stepsOf(n inventory.Node) []model.Step {
	steps := []model.Step{model.StepEvict, model.StepDetach}
	if !s.Goal.Removes() {
		return steps
	}
	// The member goes after the drain, since the machine's API server goes with it. It goes before
	// the machine stops, since two members need both to agree.
	if len(s.ControlPlanes.Members[n.Name]) > 0 {
		steps = append(steps, model.StepMember)
	}
	if !s.Policy.SkipHost {
		steps = slices.Concat(steps, wipe.StopSteps(n.Machine), wipe.CleanSteps(s.Policy.Reboot))
	}
	if n.PasswordSecret() != "" {
		steps = append(steps, model.StepPassword)
	}
	return append(steps, model.StepDeleteNode)
}

// Run runs the decision's stages.
func (f *Flow) Run(ctx context.Context, decision flow.Decision, runner step.Runner) error {
	for i, outcome := range runner.Summary.Outcomes {
		if record := f.Records[outcome.Node]; outcome.State == model.StateAbsent {
			marks := inventory.MarksOf(record.Labels, record.Taints)
			runner.Summary.Outcomes[i].Labels, runner.Summary.Outcomes[i].Taints = marks.Words()
		}
	}
	if f.Goal.TakesTurns() {
		return f.runTurns(ctx, decision, runner)
	}
	tally := keepup.NewTally()
	runner.Act = f.newRun(decision, runner, tally).act
	err := runner.Run(ctx, decision.Stages)
	f.summarise(ctx, tally, runner.Summary)
	if err == nil && f.Goal.Removes() && f.removesControlPlane() {
		journal.RemoveFallback(f.Cluster.UID)
	}
	return err
}

// summarise runs after a failure or Ctrl-C too.
func (f *Flow) summarise(ctx context.Context, tally *keepup.Tally, summary *model.Summary) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), kube.ProbeTimeout)
	defer cancel()
	summary.Workloads = tally.Summarise(ctx, f.api.Client)
}

// run is the drain or the teardown of nodes that go together.
type run struct {
	*Flow
	jobs    map[string]*wipe.Job
	evictor evict.Evictor
}

func (f *Flow) newRun(decision flow.Decision, runner step.Runner, tally *keepup.Tally) *run {
	r := &run{Flow: f, jobs: flow.NewJobs(decision, f.logins, runner.Summary)}
	for _, job := range r.jobs {
		job.GracePeriod = f.Policy.GracePeriod
		if !job.Node.HasObject() {
			continue
		}
		job.LocalVolumes = job.Node.LocalVolumes(f.Volumes, f.Remaining)
		job.Outcome.Notes = append(job.Outcome.Notes, rules.StorageNotes(job.Node, f.Storage)...)
	}
	r.evictor = evict.Evictor{
		API: f.api, Policy: f.Policy, Volumes: f.Volumes, NodesStay: !f.Goal.Removes(), Report: runner.Pace.Report,
		Keeper: keepup.New(f.api.Client, f.keeperPlan(f.eviction().Costs()), tally),
	}
	return r
}

func (r *run) act(ctx context.Context, node string, current model.Step) error {
	job := r.jobs[node]
	switch current {
	case model.StepRecord:
		return r.recordFallback(inventory.Names(r.Nodes))
	case model.StepCordon:
		return r.evictor.Cordon(ctx, job)
	case model.StepEvict:
		return r.evict(ctx, r.evictor, job)
	case model.StepDetach:
		return r.evictor.AwaitDetach(ctx, job)
	case model.StepMember:
		return r.removeMember(ctx, job, r.evictor.Report)
	case model.StepPassword:
		return r.deletePassword(context.WithoutCancel(ctx), job)
	case model.StepDeleteNode:
		return r.deleteNode(context.WithoutCancel(ctx), job)
	default:
		return job.Do(ctx, current)
	}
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

// recordFallback takes the names of the run's nodes.
func (f *Flow) recordFallback(nodes []string) error {
	fallback := journal.Fallback{
		Server: kube.ServerOf(f.request.Access), Nodes: nodes,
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
	stale, isStale := f.ControlPlanes.staleOf(name)
	member := stale.Member
	if !isStale {
		member = f.ControlPlanes.Members[name][0]
	}
	removal := etcd.Removal{
		Client: f.etcdctl, Member: member.ID,
		Report: func(what string) { report(model.Event{Node: name, Step: model.StepMember, WaitingFor: what}) },
	}
	if url := f.ControlPlanes.PlainMember; url != "" && !isStale {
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
	if err != nil {
		return err
	}
	job.Outcome.Member = member.ID.String()
	if f.ControlPlanes.AreUnits {
		job.Note("The other API servers' --etcd-servers still name " + strings.Join(member.ClientURLs, ", ") +
			", and so may your installer's inventory. Take it out of both.")
	}
	return nil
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
	job.Outcome.Labels, job.Outcome.Taints = inventory.MarksOf(node.Labels, node.Spec.Taints).Words()
	if left, err := f.api.Refresh(ctx, node); err == nil && len(left.Finalizers) > 0 {
		job.Note("The Node is deleted, but stays listed until the finalizer " + left.Finalizers[0] + " lets it go.")
	}
	return nil
}
