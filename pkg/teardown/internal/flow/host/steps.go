package host

import (
	"context"
	"fmt"
	"strings"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/backup"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/flow"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/rules"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/step"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/wipe"
)

// stepsOf makes the backup once etcd has stopped, and before anything is deleted.
func (s Snapshot) stepsOf(n inventory.Node) []model.Step {
	steps := wipe.StopSteps(n.Machine)
	if s.BackupDir != "" {
		steps = append(steps, model.StepBackup)
	}
	return append(steps, wipe.CleanSteps(s.Reboot)...)
}

// Run runs the decision's stages.
func (f *Flow) Run(ctx context.Context, decision flow.Decision, runner step.Runner) error {
	if decision.IsEmpty {
		return nil
	}
	job := &wipe.Job{
		Node: f.Node, Login: f.login(), Outcome: &runner.Summary.Outcomes[0],
		MinGrace: rules.AgentGrace, KeepsCredentials: f.BackupDir != "",
	}
	saver := saver{job: job, summary: runner.Summary}
	if f.BackupDir != "" {
		// The folder is made first, so that one which cannot be written stops nothing.
		if err := saver.start(f.BackupDir, f.id()); err != nil {
			return &model.StoppedError{Node: f.Node.Name, Step: model.StepBackup, Err: err}
		}
		defer saver.writer.Discard()
	}
	runner.Act = func(ctx context.Context, _ string, current model.Step) error {
		if current == model.StepBackup {
			return saver.save(ctx)
		}
		if err := job.Do(ctx, current); err != nil || current != model.StepVerify {
			return err
		}
		return job.Finish(ctx)
	}
	return runner.Run(ctx, decision.Stages)
}

// saver makes a machine's backup.
type saver struct {
	job     *wipe.Job
	summary *model.Summary
	writer  *backup.Writer
	// hasEarlier says that an earlier run's backup is still whole.
	hasEarlier bool
}

func (s *saver) start(dir, id string) (err error) {
	s.summary.Notes = backup.Sweep(dir, id)
	earlier, _ := s.job.Login.LastBackup()
	s.hasEarlier = s.list(earlier) == nil
	s.writer, err = backup.Start(dir, id)
	return err
}

// list adds a backup to the summary: among its Backups only if it restores by itself.
func (s *saver) list(folder string) error {
	index, err := backup.Read(folder)
	if err != nil {
		return err
	}
	for _, archive := range index.Archives {
		if len(archive.Lacks) > 0 {
			s.summary.Notes = append(s.summary.Notes, fmt.Sprintf(
				"What was left of the machine is saved in %s. That does not restore by itself, since it lacks %s.",
				folder, strings.Join(archive.Lacks, ", ")))
			return nil
		}
	}
	s.summary.Backups = append(s.summary.Backups, folder)
	return nil
}

func (s *saver) save(interruptible context.Context) error {
	ctx, login := context.WithoutCancel(interruptible), s.job.Login
	written, err := login.LastWrite(ctx)
	if err != nil {
		return err
	}
	// An earlier run's backup stands unless etcd has run since. A new one could be of half-deleted data.
	if _, savedUpTo := login.LastBackup(); !s.hasEarlier || written > savedUpTo {
		if err := s.job.Archive(interruptible, s.writer, true); err != nil {
			return err
		}
		folder, err := s.writer.Finish()
		if err != nil {
			return err
		}
		login.NoteBackup(folder, written)
		if err := s.list(folder); err != nil {
			return err
		}
	}
	if err := s.job.Save(ctx); err != nil {
		return err
	}
	return login.DeleteCredentials(ctx)
}
