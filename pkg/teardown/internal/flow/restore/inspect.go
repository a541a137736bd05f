// Package restore is `teardown restore`: a backup goes back onto the machine that it was made of.
package restore

import (
	"context"
	"slices"
	"time"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/backup"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/distro"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/flow"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/machine"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/wipe"
)

// Source is one machine of a backup.
type Source struct {
	distro.Saved
	Files *backup.Contents
}

// Snapshot is what the preflight found.
type Snapshot struct {
	Folder string
	// Backup is nil, and Damage says why, unless it is whole.
	Backup  *backup.Backup
	Damage  error
	Sources []Source
	// Node has no Object.
	Node inventory.Node
	// Record is the machine's, of whichever restore.
	Record machine.RestoreRecord
	// These are read only if one of the Sources is the machine's. Hashes are those of its files that the backup has too.
	Needs   machine.RestoreNeeds
	Hashes  map[string]string
	Answers Answers
	Now     time.Time
}

// Flow is a Snapshot, and the login that it was read through.
type Flow struct {
	Snapshot
	request model.RestoreRequest
	logins  *wipe.Logins
}

// Inspect changes nothing, and fails only if the context ends.
func Inspect(ctx context.Context, request model.RestoreRequest, logins *wipe.Logins) (flow.Flow, error) {
	opened, damage := backup.Open(request.Backup)
	return look(ctx, &Flow{Snapshot{Folder: request.Backup, Backup: opened, Damage: damage}, request, logins})
}

// LookAgain does not read the backup again. Each of its files is checked once more as it is sent.
func (f *Flow) LookAgain(ctx context.Context) (flow.Flow, error) {
	return look(ctx, &Flow{Snapshot{Folder: f.Folder, Backup: f.Backup, Damage: f.Damage}, f.request, f.logins})
}

func look(ctx context.Context, f *Flow) (flow.Flow, error) {
	way := f.request.Way
	f.Now = time.Now()
	f.Node = inventory.Node{Name: way.Dest, KnownControlPlane: true}
	if f.Damage == nil {
		f.Node.Machine = f.logins.Read(ctx, way.Dest, way, machine.Owner{})
	}
	if f.Node.Machine.IsReadable() {
		f.login().SurveyAlone(ctx, &f.Node.Machine)
	}
	if f.Node.Machine.Surveyed {
		f.Node.Machine.Failure = f.readSources(ctx)
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return f, nil
}

func (f *Flow) login() *wipe.Login { return f.logins.Of(f.Node.Machine) }

func (f *Flow) readSources(ctx context.Context) (err error) {
	for _, files := range f.Backup.Machines {
		f.Sources = append(f.Sources, Source{distro.ReadSaved(files, f.Node.Machine.Name), files})
	}
	f.Record, err = f.login().ReadRestoreRecord(ctx)
	source, fits := f.source()
	if err != nil || !fits || f.whyUnfit(source) != "" {
		return err
	}
	programs := source.Programs
	if source.EtcdImage != "" {
		programs = append(slices.Clone(programs), "ctr")
	}
	f.Needs, err = f.login().ReadRestoreNeeds(ctx, programs, source.etcdData(), source.etcdLog(), source.Files.Links())
	if err != nil {
		return err
	}
	f.Hashes, err = f.login().Hashes(ctx, slices.DeleteFunc(source.Files.Paths(), source.isEtcds)...)
	if err != nil {
		return err
	}
	f.Answers = f.findAnswers(ctx, source)
	// Every address seems silent through a login that has been lost.
	return f.login().Ping(ctx)
}
