package distro

import (
	"context"
	"slices"
	"strings"

	"github.com/kubectl-belay/belay/internal/distros"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/systemd"
)

// JoinUnits are those with which EKS and kOps set a node up at every boot.
func JoinUnits() []string { return []string{"nodeadm-config.service", "kops-configuration.service"} }

// Obstacle says why no layout can be read on the machine, or gives "".
func Obstacle(ctx context.Context, conn *remote.Conn) (string, error) {
	const systemdFolder = "/run/systemd/system"
	folders := []string{systemdFolder}
	for _, other := range distros.All() {
		folders = append(folders, other.DataFolder)
	}
	needed := strings.Fields("systemctl unshare mount umount timeout realpath stat find xargs grep sed ip")
	var kernel, present, installed string
	err := conn.Ask(ctx,
		remote.PrintKernel.With().Into(&kernel),
		remote.ListExisting.With(folders...).Into(&present),
		remote.ListPrograms.With(needed...).Into(&installed))
	if err != nil {
		return "", err
	}
	if name := strings.TrimSpace(kernel); name != "Linux" {
		return "it runs " + name + ", not Linux", nil
	}
	if !slices.Contains(remote.Entries(present), systemdFolder) {
		return "it does not run systemd", nil
	}
	for _, name := range needed {
		if !slices.Contains(strings.Fields(installed), name) {
			return "it lacks " + name, nil
		}
	}
	for _, other := range distros.All() {
		if !slices.Contains(remote.Entries(present), other.DataFolder) {
			continue
		}
		runs, err := runsDistribution(ctx, conn, other)
		if err != nil {
			return "", err
		}
		if runs {
			return "it runs " + other.Name + ", which has its own way to uninstall", nil
		}
	}
	return "", nil
}

// runsDistribution is for one whose data folder exists. One that is switched off still counts if it has files,
// unless the machine has a kubelet of its own.
func runsDistribution(ctx context.Context, conn *remote.Conn, other distros.Distribution) (bool, error) {
	var live, fileless string
	err := conn.Ask(ctx,
		remote.ListLiveUnits.With(other.Units).Into(&live),
		remote.ListFileless.With(other.DataFolder).Into(&fileless))
	if err != nil || live != "" || fileless != "" {
		return live != "", err
	}
	units, err := systemd.Show(ctx, conn, KubeletUnit)
	return err == nil && !units[0].IsLoaded(), err
}
