package machine

import (
	"context"
	"slices"
	"strings"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/distro"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/mounts"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
)

// surveyAgent adds what stays of a distribution and, once nothing else is left, what its uninstaller would do.
func (m *Machine) surveyAgent(ctx context.Context, survey *Survey, table *mounts.Table) error {
	agent := m.record.Parts.Agent
	if !agent.Exists() {
		return nil
	}
	kept := distro.Kept(agent)
	uninstaller := distro.UninstallerOf(agent, m.record.Paths)
	present, err := m.conn.List(ctx, remote.ListExisting.With(append(pathsOf(kept), uninstaller.Program)...))
	if err != nil {
		return err
	}
	survey.OfDistribution = slices.DeleteFunc(kept, func(k model.Kept) bool { return !slices.Contains(present, k.Path) })
	if len(survey.Items) > 0 {
		return nil
	}

	// The mount table has no links in its paths.
	resolved, err := m.realPaths(ctx, uninstaller.Erases)
	if err != nil {
		return err
	}
	uninstaller.Erases = append(uninstaller.Erases, resolved...)
	if !slices.Contains(present, uninstaller.Program) {
		uninstaller.Command = ""
	}
	stays := slices.Concat(pathsOf(survey.OfDistribution), survey.Keep, survey.Unknown)
	survey.Notes = append(survey.Notes,
		agent.Distribution+" is still installed. To join again: systemctl enable --now "+agent.Unit)
	survey.Notes = append(survey.Notes, uninstallNotes(uninstaller, stays, table)...)
	return nil
}

func pathsOf(kept []model.Kept) []string {
	paths := make([]string, len(kept))
	for i, k := range kept {
		paths[i] = k.Path
	}
	return paths
}

// uninstallNotes take the paths that a teardown has kept. The uninstaller has no Command if the machine lacks it.
func uninstallNotes(uninstaller distro.Uninstaller, kept []string, table *mounts.Table) []string {
	if uninstaller.Command == "" {
		return []string{"The machine lacks its uninstaller, " + uninstaller.Program + "."}
	}
	isErased := func(p string) bool {
		return slices.ContainsFunc(uninstaller.Erases, func(folder string) bool {
			_, inside := mounts.Below(folder, p)
			return inside
		})
	}
	notes := []string{"To uninstall it instead, as root: " + uninstaller.Command}
	var lost, mounted []string
	for _, p := range kept {
		if isErased(p) && !slices.Contains(lost, p) {
			lost = append(lost, p)
		}
	}
	if len(lost) > 0 {
		notes = append(notes, "That would delete what was kept in "+strings.Join(lost, ", ")+".")
	}
	for _, mount := range table.Select(isErased) {
		mounted = append(mounted, mount.Point)
	}
	if len(mounted) > 0 {
		return append(notes, "It could also erase what is still mounted at "+strings.Join(slices.Compact(mounted), ", ")+
			". Kubernetes did not mount that, so unmount it yourself first.")
	}
	return append(notes, "Nothing is mounted under the folders that it deletes any more.")
}
