package wipe

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/backup"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/containers"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/rules"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/state"
)

// StopSteps end all that Kubernetes runs on the machine.
func StopSteps(m inventory.Machine) []model.Step {
	switch {
	case !m.RunsControlPlaneUnits():
		return []model.Step{model.StepKubelet, model.StepContainers}
	case hasRunPods(m):
		return []model.Step{model.StepKubelet, model.StepControlPlane, model.StepContainers}
	}
	// The runtime of a controller that is no Node is not Kubernetes's to restart.
	return []model.Step{model.StepControlPlane}
}

func hasRunPods(m inventory.Machine) bool {
	isConfigured := m.Parts.Kubeconfig != "" || m.Credentials.Exist()
	return isConfigured ||
		m.Survey.Has(model.KindKubelet, model.KindContainer, model.KindSandbox, model.KindShim, model.KindCgroup)
}

// CleanSteps follow StopSteps.
func CleanSteps(reboots bool) []model.Step {
	steps := []model.Step{model.StepUnmount, model.StepState, model.StepNetwork}
	if reboots {
		steps = append(steps, model.StepReboot)
	}
	return append(steps, model.StepVerify)
}

// Job is one node's teardown, while it runs.
type Job struct {
	// Node has the latest Object and Pods that a step has seen.
	Node inventory.Node
	// Login is set if the node's machine was visited.
	Login   *Login
	Outcome *model.Outcome
	// GracePeriod overrides the pods' own unless it is nil. MinGrace is for pods that no cluster has told of.
	GracePeriod *int64
	MinGrace    time.Duration
	// LocalVolumes are those whose data is on the machine.
	LocalVolumes []*corev1.PersistentVolume
	// KeepsCredentials leaves them for a backup, which then deletes them.
	KeepsCredentials bool
}

// Note adds one to the outcome, unless it is empty.
func (j *Job) Note(text string) {
	if text != "" {
		j.Outcome.Notes = append(j.Outcome.Notes, text)
	}
}

// Grace is the time that the node's containers get to stop.
func (j *Job) Grace() containers.Grace { return rules.Grace(j.Node.Pods, j.GracePeriod, j.MinGrace) }

// Do runs one of StopSteps or CleanSteps. The end of the context stops only a wait for containers or a reboot,
// or a login. Any other step runs to its end, and each of its calls has a deadline of its own.
func (j *Job) Do(interruptible context.Context, step model.Step) error {
	ctx := context.WithoutCancel(interruptible)
	switch step {
	case model.StepKubelet:
		return j.stopKubelet(ctx)
	case model.StepControlPlane:
		return j.stopControlPlane(ctx)
	case model.StepContainers:
		return j.stopContainers(interruptible)
	case model.StepUnmount:
		return j.Login.Unmount(ctx)
	case model.StepState:
		return j.deleteState(ctx)
	case model.StepNetwork:
		return j.Login.CleanNetwork(ctx)
	case model.StepReboot:
		return j.reboot(interruptible)
	case model.StepVerify:
		return j.verify(interruptible)
	default:
		return fmt.Errorf("%s is not a step on a machine", step)
	}
}

// CheckClaim is for a change that is made elsewhere than on the machine, which checks none.
func (j *Job) CheckClaim(ctx context.Context) error {
	if !j.Node.Machine.Visited {
		return nil
	}
	return j.Login.Ping(context.WithoutCancel(ctx))
}

// Save writes the machine's record, with what its mounts show now.
func (j *Job) Save(ctx context.Context) error {
	_, err := j.Login.Save(context.WithoutCancel(ctx), state.Claims{})
	return err
}

func (j *Job) stopKubelet(ctx context.Context) error {
	if err := j.Save(ctx); err != nil {
		return err
	}
	j.Outcome.CanUncordon = false
	if err := j.Login.StopKubelet(ctx); err != nil {
		return err
	}
	if j.KeepsCredentials {
		return nil
	}
	return j.Login.DeleteCredentials(ctx)
}

func (j *Job) stopControlPlane(ctx context.Context) error {
	if err := j.Save(ctx); err != nil {
		return err
	}
	return j.Login.StopUnits(ctx)
}

func (j *Job) stopContainers(ctx context.Context) error {
	note, err := j.Login.StopContainers(ctx, j.Grace())
	j.Note(note)
	if errors.Is(err, containers.ErrRuntime) {
		return &model.HintError{Err: err, Hint: "restart containerd, or reboot the machine"}
	}
	if errors.Is(err, containers.ErrCrictl) {
		return &model.HintError{Err: err, Hint: "restart the container runtime, or reboot the machine"}
	}
	if err != nil {
		return err
	}
	// This is the last chance to see a mount's source, since the next step unmounts it.
	return j.Save(ctx)
}

func (j *Job) deleteState(ctx context.Context) error {
	if err := j.Login.RememberUntilReboot(ctx, j.Node.Machine.Survey.UntilReboot); err != nil {
		return err
	}
	return j.Login.DeleteState(ctx)
}

func (j *Job) reboot(ctx context.Context) error {
	// A record that a full disk kept in memory would not survive, and there may be room for it now.
	if err := j.Save(ctx); err != nil {
		return err
	}
	if err := j.Login.Reboot(ctx); err != nil {
		return err
	}
	j.Outcome.Rebooted = true
	return j.Login.ClaimAgain(context.WithoutCancel(ctx), j.Node.Machine.Stamps)
}

// verify logs in again, which also proves that the clean-up has not locked anyone out.
func (j *Job) verify(ctx context.Context) error {
	fresh, err := j.Login.again(ctx)
	if err != nil {
		return err
	}
	defer fresh.Close()
	survey, err := fresh.Leftovers(ctx)
	if err != nil {
		return err
	}
	if back := slices.Concat(survey.Items, survey.UntilReboot); j.Outcome.Rebooted && len(back) > 0 {
		return &model.HintError{
			Err:  fmt.Errorf("%s %s is back after the reboot (%d in all)", back[0].Kind, back[0].Name, len(back)),
			Hint: "take it out of what the machine restores at boot, such as /etc/iptables or /etc/nftables.conf",
		}
	}
	if left := survey.Items; len(left) > 0 {
		return fmt.Errorf("%s %s is still there (%d left in all)", left[0].Kind, left[0].Name, len(left))
	}
	j.Outcome.UntilReboot = survey.UntilReboot
	j.Outcome.Kept = rules.Kept(j.LocalVolumes, j.Node.Machine.Shared, survey)
	j.Outcome.Notes = append(j.Outcome.Notes, survey.Notes...)
	return nil
}

// Finish ends the machine's record. It comes before the node's last step elsewhere, since no rerun
// would come back to the machine after that.
func (j *Job) Finish(ctx context.Context) error {
	note, err := j.Login.Finish(context.WithoutCancel(ctx))
	j.Note(note)
	return err
}

// Archive adds the machine's files to a backup. With etcd stopped, withData adds that one's data.
func (j *Job) Archive(ctx context.Context, to *backup.Writer, withData bool) error {
	facts := j.Node.Machine.Facts
	description := backup.Archive{Machine: j.Node.Name, EtcdData: facts.Parts.EtcdData, Lacks: facts.Lacks}
	return to.AddArchive(description, func(archive *tar.Writer) error {
		return j.Login.Archive(ctx, facts, withData, archive)
	})
}
