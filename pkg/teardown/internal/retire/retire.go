// Package retire removes a cluster's credentials from the workstation, in one edit that can be undone.
package retire

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/journal"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
)

// Cluster is the one whose credentials go.
type Cluster struct {
	UID    string
	CAs    []certs.Pin
	Server journal.Server
}

// Findings are the credentials that go, and those that only look like the cluster's.
type Findings struct {
	Retire, Keep []model.Credential
	// Digests stand for the contexts that are the cluster's, for when it can no longer be asked.
	Digests []string
}

// Ask judges the contexts while the cluster answers at ours. It changes nothing. Its error is a *model.LocalError.
func Ask(
	ctx context.Context, local model.Local, cluster Cluster, proved []string, ours *rest.Config,
) (Findings, error) {
	disprove := func(target *kubeconfig.Target) string { return ask(ctx, local, cluster, ours, target) }
	e, err := draft(local, &judge{cluster, slices.Clone(proved), disprove})
	return e.Findings, err
}

// Recall is Ask for a cluster that is gone: only the contexts that were proved before are its own.
func Recall(local model.Local, cluster Cluster, proved []string) (Findings, error) {
	e, err := draft(local, &judge{cluster, slices.Clone(proved), unproved})
	return e.Findings, err
}

// Commit reads the files again, since a teardown is long enough for them to change, and gives what it has retired.
func Commit(ctx context.Context, local model.Local, cluster Cluster, proved []string) ([]model.Credential, error) {
	e, err := draft(local, &judge{cluster, slices.Clone(proved), unproved})
	if err != nil || len(e.drafts) == 0 {
		return nil, err
	}
	if _, err := kubeconfig.Commit(ctx, "teardown cluster "+model.IDOf(cluster.UID), e.drafts...); err != nil {
		return nil, &model.LocalError{Err: err}
	}
	return e.Retire, nil
}

// edit is not written yet.
type edit struct {
	Findings
	drafts []*kubeconfig.Draft
}

func draft(local model.Local, j *judge) (edit, error) {
	var e edit
	files := local.Kubeconfigs
	if local.InstallDir != "" {
		auth := filepath.Join(local.InstallDir, "auth")
		e.addInstallDir(auth, j)
		// It goes whole or not at all: the installer would take the remains for its own.
		isInAuth := func(file string) bool { return isSameFile(filepath.Dir(file), auth) }
		files = slices.DeleteFunc(slices.Clone(files), isInAuth)
	}
	if err := e.addFiles(files, j); err != nil {
		return e, &model.LocalError{Err: err}
	}
	e.Digests = j.digests
	return e, nil
}

func isSameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

func (e *edit) addFiles(files []string, j *judge) error {
	if len(files) == 0 {
		return nil
	}
	draft, err := kubeconfig.Open(files...)
	if errors.Is(err, kubeconfig.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	// A removal can expose a later file's context of the same name, so it goes on until none is left.
	var exposed []kubeconfig.Entry
	for round := 0; ; round++ {
		config, err := draft.Config()
		if err != nil {
			return err
		}
		ours, keep := sortVerdicts(config, j.judgeAll(config), exposed)
		if len(ours) == 0 {
			e.Keep = append(e.Keep, keep...)
			if round > 0 {
				e.drafts = append(e.drafts, draft)
			}
			return nil
		}
		removal, err := draft.RemoveContexts(ours...)
		if err != nil {
			return fmt.Errorf("the context %q cannot be removed: %w", ours[0], err)
		}
		exposed = append(exposed, removal.Exposed...)
		for _, entry := range removal.Removed {
			e.Retire = append(e.Retire, model.Credential{Kind: entry.Kind, Name: entry.Name, Path: entry.File})
		}
	}
}

func sortVerdicts(
	config *kubeconfig.Config, verdicts []verdict, exposed []kubeconfig.Entry,
) (ours []string, keep []model.Credential) {
	const kind = kubeconfig.KindContext
	for _, v := range verdicts {
		isIt := func(e kubeconfig.Entry) bool { return e.Kind == kind && e.Name == v.context }
		if slices.ContainsFunc(exposed, isIt) {
			v.whyKept = "it is another cluster's, and comes into force in place of the one that hid it"
		}
		if v.ours {
			ours = append(ours, v.context)
		} else if v.whyKept != "" {
			file := config.FileOf(kind, v.context)
			keep = append(keep, model.Credential{Kind: kind, Name: v.context, Path: file, Reason: v.whyKept})
		}
	}
	return ours, keep
}

func (e *edit) addInstallDir(auth string, j *judge) {
	if _, err := os.Stat(auth); errors.Is(err, fs.ErrNotExist) {
		return
	}
	config, err := kubeconfig.Load(filepath.Join(auth, "kubeconfig"))
	if err != nil {
		e.Keep = append(e.Keep, model.Credential{Path: auth, Reason: "it has no kubeconfig that says whose it is"})
		return
	}
	verdicts := j.judgeAll(config)
	if len(verdicts) == 0 || slices.ContainsFunc(verdicts, func(v verdict) bool { return !v.ours }) {
		e.Keep = append(e.Keep, model.Credential{Path: auth, Reason: "not all of its kubeconfig is this cluster's"})
		return
	}
	draft := new(kubeconfig.Draft)
	draft.RetireFolder(auth)
	e.drafts = append(e.drafts, draft)
	e.Retire = append(e.Retire, model.Credential{Path: auth})
}
