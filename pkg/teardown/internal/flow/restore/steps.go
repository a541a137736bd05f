package restore

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/distro"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/flow"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/kube"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/machine"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/step"
)

// stepsOf changes nothing but the stage until the install, so a rerun before then starts afresh.
func (s Snapshot) stepsOf(inventory.Node) []model.Step {
	steps := []model.Step{model.StepInstall, model.StepStart, model.StepAwaitAPI}
	if s.resumes() {
		return steps
	}
	return append([]model.Step{model.StepUpload, model.StepRestoreEtcd}, steps...)
}

// run is a Flow while its steps run.
type run struct {
	*Flow
	from    Source
	record  machine.RestoreRecord
	summary *model.Summary
	report  func(model.Event)
}

// Run runs the decision's stages.
func (f *Flow) Run(ctx context.Context, decision flow.Decision, runner step.Runner) error {
	source, _ := f.source()
	r := &run{f, source, f.record(source), runner.Summary, runner.Pace.Report}
	runner.Act = r.act
	return runner.Run(ctx, decision.Stages)
}

func (r *run) act(interruptible context.Context, _ string, current model.Step) error {
	ctx := context.WithoutCancel(interruptible)
	switch current {
	case model.StepUpload:
		return r.upload(interruptible)
	case model.StepRestoreEtcd:
		return r.restoreEtcd(ctx)
	case model.StepInstall:
		return r.install(ctx)
	case model.StepStart:
		return r.login().StartUnits(ctx, r.from.Units)
	default:
		return r.finish(interruptible)
	}
}

func (r *run) upload(ctx context.Context) error {
	login := r.login()
	if err := login.ForgetRestore(context.WithoutCancel(ctx)); err != nil {
		return err
	}
	if err := login.ClearStage(context.WithoutCancel(ctx)); err != nil {
		return err
	}
	total := r.from.Files.Size()
	if r.Backup.Snapshot != nil {
		total += r.Backup.Snapshot.Size
	}
	progress := model.Transfer(r.report, r.Node.Name, model.StepUpload, total)
	archives := r.from.archives(r.choice(r.from).write)
	for _, name := range slices.Sorted(maps.Keys(archives)) {
		repack := func(to io.Writer) error { return r.from.Files.Repack(to, archives[name]) }
		if err := login.Upload(ctx, name, repack, progress); err != nil {
			return err
		}
	}
	if r.Backup.Snapshot == nil {
		return nil
	}
	return login.Upload(ctx, machine.StagedSnapshot, r.copySnapshot, progress)
}

func (r *run) copySnapshot(to io.Writer) error {
	snapshot, err := r.Backup.OpenSnapshot()
	if err != nil {
		return err
	}
	defer snapshot.Close()
	_, err = io.Copy(to, snapshot)
	return err
}

func (r *run) restoreEtcd(ctx context.Context) error {
	if r.Backup.Snapshot == nil {
		return r.login().UnpackEtcdData(ctx)
	}
	return r.login().RestoreSnapshot(ctx, r.from.Saved, r.from.etcdLog() != "")
}

func (r *run) install(ctx context.Context) error {
	if err := r.login().FlushStage(ctx); err != nil {
		return err
	}
	if err := r.login().WriteRestoreRecord(ctx, r.record); err != nil {
		return err
	}
	return r.login().Install(ctx, r.record, r.from.etcdData(), r.from.etcdLog(), r.from.EtcdUser)
}

func (r *run) finish(interruptible context.Context) error {
	api, err := kube.At(r.from.Login, nil, r.from.APIServer.LocalAddress(), r.login().Dial)
	if err != nil {
		return err
	}
	nodes, err := r.awaitAPI(interruptible, api)
	if err != nil {
		return err
	}
	r.summary.Notes = r.whatIsLeft(nodes)
	ctx := context.WithoutCancel(interruptible)
	r.record.Finished = time.Now().UTC().Truncate(time.Second)
	if err := r.login().WriteRestoreRecord(ctx, r.record); err != nil {
		return err
	}
	return r.login().ClearStage(ctx)
}

// awaitAPI gives the Nodes that the restored cluster lists.
func (r *run) awaitAPI(ctx context.Context, api kube.API) (nodes []*corev1.Node, err error) {
	var uid string
	reason := context.Cause(ctx)
	err = wait.PollUntilContextCancel(ctx, 500*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		var failure error
		uid, failure = api.ProbeUID(ctx)
		if failure == nil {
			nodes, failure = kube.ListAll[*corev1.Node](ctx, api.Client.CoreV1().Nodes().List)
		}
		if failure != nil && ctx.Err() == nil {
			reason = failure
			r.report(model.Event{Node: r.Node.Name, Step: model.StepAwaitAPI, WaitingFor: "the API to answer", Routine: true})
		}
		return failure == nil, nil
	})
	if err != nil {
		silent := fmt.Errorf("%w, and the API does not answer: %v", context.Cause(ctx), reason) //nolint:errorlint // it is only quoted
		return nil, &model.HintError{Err: silent, Hint: r.silenceHint()}
	}
	// The ID of a machine's backup is its CA's, and the answer has come with a certificate of that.
	if found := model.IDOf(uid); r.Backup.Snapshot != nil && found != r.Backup.ID {
		return nil, fmt.Errorf("the API answers as cluster %s, and not as %s", found, r.Backup.ID)
	}
	return nodes, nil
}

func (r *run) silenceHint() string {
	switch {
	case r.hasExpired(r.from):
		return "the backup's certificates have expired, so renew them on the machine (kubeadm certs renew all)"
	case r.Backup.Snapshot == nil:
		return "if its etcd had several members, it needs enough of the others for a quorum; see the machine's journal"
	}
	return "read the machine's journal for etcd, the API server and the kubelet"
}

func (r *run) whatIsLeft(listed []*corev1.Node) []string {
	var notes []string
	var others []string
	for _, node := range listed {
		if node.Name != r.from.Node {
			others = append(others, node.Name)
		} else if node.Spec.Unschedulable {
			notes = append(notes, node.Name+" was cordoned when the backup was made. Uncordon it.")
		}
	}
	if len(others) > 0 {
		notes = append(notes, "The cluster also lists "+strings.Join(others, ", ")+". A worker that still runs needs only "+
			"a restart of its kubelet. For any other machine, note its Node's labels and taints, delete the Node, "+
			"and join it again.")
	}
	if r.from.Node != "" && !slices.Contains(r.from.Units, distro.KubeletUnit) {
		notes = append(notes, "The machine was a Node too. Set up its kubelet and kube-proxy again, and enable them.")
	}
	if r.Backup.Snapshot == nil {
		return notes
	}
	if len(r.Sources) > 1 {
		notes = append(notes, "etcd now has this one member. Clean each other control plane with "+
			"kubectl teardown host before it joins again.")
	}
	if len(r.from.APIServer.List("etcd-servers")) > 1 {
		notes = append(notes, "The API server's --etcd-servers still lists the old members. Take them out before "+
			"one of those runs again.")
	}
	return notes
}
