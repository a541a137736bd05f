package distro

import (
	"context"
	"slices"
	"strings"

	"github.com/kubectl-belay/belay/internal/distros"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
)

// JoinUnits are those with which EKS, kOps and Rancher set a node up at every boot.
func JoinUnits() []string {
	return []string{"nodeadm-config.service", "kops-configuration.service", "rancher-system-agent.service"}
}

// Obstacle says why no layout can be read on the machine, or gives "".
func Obstacle(ctx context.Context, conn *remote.Conn) (string, error) {
	const systemdFolder = "/run/systemd/system"
	needed := strings.Fields("systemctl unshare mount umount timeout realpath stat find xargs grep sed ip")
	var kernel, present, installed string
	err := conn.Ask(ctx,
		remote.PrintKernel.With().Into(&kernel),
		remote.ListExisting.With(systemdFolder).Into(&present),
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
	return "", nil
}

// refuseUnrecognised is for a machine with no agent that counts, and takes the usual data folders that it has.
// A distribution that is switched off is still refused if it has files, unless the machine has a kubelet of its own.
func (d *discovery) refuseUnrecognised(ctx context.Context, folders []string) error {
	for _, other := range distros.All() {
		if !slices.Contains(folders, other.DataFolder) {
			continue
		}
		var live, fileless string
		err := d.conn.Ask(ctx,
			remote.ListLiveUnits.With(other.Units).Into(&live),
			remote.ListFileless.With(other.DataFolder).Into(&fileless))
		if err != nil {
			return err
		}
		if live == "" && (fileless != "" || d.units[KubeletUnit].IsLoaded()) {
			continue
		}
		d.Unsupported = "it runs " + other.Name + ", but has no unit that runs its worker in the usual way"
		if other == distros.MicroK8s {
			d.Unsupported = "it runs MicroK8s, which has its own way to leave a cluster"
			d.NeedsToolsOf = other
		}
		return nil
	}
	return nil
}
