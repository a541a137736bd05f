package machine

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/containers"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/distro"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/state"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/systemd"
)

// Survey is all that Kubernetes has on a machine. It is the plan before a teardown, and has no Items after one.
type Survey struct {
	Items []model.Item
	// UntilReboot is what only a reboot removes safely. It is not among the Items.
	UntilReboot []model.Item
	// Keep is the data inside state folders, and Unknown the files there that Kubernetes did not make.
	Keep, Unknown []string
	// EncryptionConfig is set where the file with the key that encrypts Secrets stays on the machine.
	EncryptionConfig string
	// OfDistribution is what stays of an agent's distribution.
	OfDistribution []model.Kept
	// Unsafe are the mounts that the kubelet would delete through.
	Unsafe []string
	// ReadOnly and Full are the folders that a teardown would write to, and could not.
	ReadOnly, Full []string
	// Notes say what cannot be removed safely, and what to do about it.
	Notes []string
}

// Has says whether there is an item of one of the kinds.
func (s Survey) Has(kinds ...model.Kind) bool {
	return slices.ContainsFunc(s.Items, func(item model.Item) bool { return slices.Contains(kinds, item.Kind) })
}

func (s *Survey) add(kind model.Kind, names ...string) {
	for _, name := range names {
		s.Items = append(s.Items, model.Item{Kind: kind, Name: name})
	}
}

// Survey only reads. The claims are the paths that are known to be in use.
func (m *Machine) Survey(ctx context.Context, claims state.Claims) (Survey, error) {
	unsafe, err := m.protect(ctx, claims)
	if err != nil {
		return Survey{}, err
	}
	survey, err := m.Leftovers(ctx)
	survey.Unsafe = unsafe
	return survey, err
}

// ContainerClaims gives the host paths that each pod's containers mount, for when no cluster can say.
func (m *Machine) ContainerClaims(ctx context.Context) (state.Claims, error) {
	paths, err := m.runtime.HostPaths(ctx)
	return state.Claims{HostPaths: paths}, err
}

// Leftovers is Survey with the keep-list as it stands.
func (m *Machine) Leftovers(ctx context.Context) (Survey, error) {
	survey := Survey{Keep: slices.Clone(m.record.Keep), Notes: slices.Clone(m.notes)}
	if err := m.surveyProcesses(ctx, &survey); err != nil {
		return survey, err
	}
	tree, err := m.readTree(ctx)
	if err != nil {
		return survey, err
	}
	devices, err := m.kubeletLoopDevices(ctx, tree)
	if err != nil {
		return survey, err
	}
	for _, device := range devices {
		survey.add(model.KindLoopDevice, device.path())
	}
	for _, mount := range tree.Mounts() {
		survey.add(model.KindMount, mount.Point)
	}
	deletions, unknown, err := m.sortOut(ctx, tree)
	if err != nil {
		return survey, err
	}
	survey.Unknown = unknown
	if err := m.surveyEncryptionConfig(ctx, &survey); err != nil {
		return survey, err
	}
	var changed []string
	for _, deletion := range deletions {
		for _, relative := range deletion.Paths {
			survey.add(model.KindPath, path.Join(deletion.Folder.Real, relative))
			changed = append(changed, deletion.Folder.Real)
		}
	}
	pods, err := m.readNetwork(ctx, tree.Table)
	if err != nil {
		return survey, err
	}
	survey.Items = append(survey.Items, pods.items...)
	survey.UntilReboot = pods.untilReboot
	survey.Notes = append(survey.Notes, slices.Compact(pods.notes)...)
	for _, file := range unknown {
		if distro.TraitsOf(m.record.Parts).NeedsEmptyEtcdFolder && path.Dir(file) == m.record.Parts.EtcdData {
			note := "kubeadm takes only an empty folder for etcd, so move " + file + " away first."
			survey.Notes = append(survey.Notes, note)
		}
	}
	if err := m.surveyAgent(ctx, &survey, tree.Table); err != nil {
		return survey, err
	}
	return survey, m.surveyDisks(ctx, &survey, slices.Compact(changed))
}

func (m *Machine) surveyEncryptionConfig(ctx context.Context, survey *Survey) error {
	file := m.record.Parts.EncryptionConfig
	if file == "" || slices.Contains(m.record.Parts.Files, file) {
		return nil
	}
	present, err := m.conn.List(ctx, remote.ListExisting.With(file))
	if len(present) > 0 {
		survey.EncryptionConfig = file
	}
	return err
}

// kubeletStartUp is how long a kubelet without a kubeconfig may last. After a teardown and a reboot, systemd starts
// one every few seconds and it exits at once. That is how kubeadm expects to find it, so it is no leftover.
const kubeletStartUp = 5 * time.Second

func (m *Machine) surveyProcesses(ctx context.Context, survey *Survey) error {
	names := slices.Concat([]string{distro.KubeletUnit}, m.record.Parts.Units, distro.JoinUnits())
	if m.record.Parts.Agent.Exists() {
		names = append(names, containers.TemporaryUnit)
	}
	units, err := systemd.Show(ctx, m.conn, names...)
	if err != nil {
		return err
	}
	var kubeconfig, uptime, cgroups string
	err = m.conn.Ask(ctx,
		remote.ListExisting.With(distro.KubeletKubeconfig(m.record.Parts)).Into(&kubeconfig),
		remote.ReadFiles.With("/proc/uptime").Into(&uptime),
		remote.ListPodCgroups.With().Into(&cgroups))
	if err != nil {
		return err
	}
	seconds, _, _ := strings.Cut(uptime, " ")
	sinceBoot, err := time.ParseDuration(seconds + "s")
	if err != nil {
		return fmt.Errorf("cannot read /proc/uptime: %w", err)
	}
	kubelet := units[0]
	if kubelet.IsActive() && (kubeconfig != "" || sinceBoot-kubelet.StartedAfterBoot() >= kubeletStartUp) {
		survey.add(model.KindKubelet, kubelet.Name)
	}
	for _, unit := range units[1:] {
		switch {
		case !unit.IsLive() && !unit.IsChanging():
		case slices.Contains(distro.JoinUnits(), unit.Name):
			survey.Notes = append(survey.Notes,
				unit.Name+" can join this machine to its cluster again at the next boot. Disable it, or retire the machine.")
		default:
			survey.add(model.KindUnit, unit.Name)
		}
	}
	err = m.surveyContainers(ctx, survey)
	survey.add(model.KindCgroup, strings.Fields(cgroups)...)
	return err
}

// surveyContainers lists sandbox records and shims only where they have outlived the containers.
func (m *Machine) surveyContainers(ctx context.Context, survey *Survey) error {
	ids, err := m.runtime.List(ctx)
	survey.add(model.KindContainer, ids...)
	if err != nil || len(ids) > 0 {
		return err
	}
	remnants, err := m.runtime.Remnants(ctx)
	survey.add(model.KindSandbox, remnants.Sandboxes...)
	survey.add(model.KindShim, remnants.Shims...)
	return err
}
