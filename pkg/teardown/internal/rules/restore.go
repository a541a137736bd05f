package rules

import (
	"fmt"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
)

// BackupDamaged is for a backup that would not start a cluster.
func BackupDamaged(folder, reason string) []model.Blocker {
	return one(model.BackupDamaged, "", folder, folder+" cannot be restored: "+reason,
		"choose another backup: each is a folder with a backup.json in it")
}

// NotTheBackups takes the reason for each of the backup's machines.
func NotTheBackups(n inventory.Node, reasons []string) []model.Blocker {
	dest := n.Machine.Dest
	return one(model.IdentityMismatch, n.Name, dest,
		dest+" is none of the backup's machines: "+strings.Join(reasons, "; "),
		"certificates and etcd name the machine, so restore to one with the old name and address")
}

// StillAnswers takes the API servers that have the backup's CA. A restore would give the cluster a second history.
func StillAnswers(n inventory.Node, servers []string) []model.Blocker {
	if len(servers) == 0 {
		return nil
	}
	return one(model.ClusterAlive, n.Name, servers[0], "the backup's cluster still answers at "+strings.Join(servers, ", "),
		"join the machine to that cluster instead; or, to go back to the backup, tear the cluster down first")
}

// InUse takes what the machine has of any cluster.
func InUse(n inventory.Node, state []model.Item) []model.Blocker {
	if len(state) == 0 {
		return nil
	}
	dest := n.Machine.Dest
	return one(model.MachineInUse, n.Name, dest,
		fmt.Sprintf("%s holds a cluster's state: %s %s (%d in all)", dest, state[0].Kind, state[0].Name, len(state)),
		"if none of it is needed, remove it; for all that Kubernetes made, see: kubectl teardown host "+
			shellescape.Quote(dest)+" --dry-run")
}

// LacksPrograms takes those that the restored control plane would run, or the restore itself.
func LacksPrograms(n inventory.Node, missing []string) []model.Blocker {
	if len(missing) == 0 {
		return nil
	}
	dest := n.Machine.Dest
	return one(model.UnsupportedHost, n.Name, dest, dest+" lacks "+strings.Join(missing, ", "),
		"a backup holds no programs, so install the versions that the machine had")
}

// NoRoom takes bytes.
func NoRoom(n inventory.Node, folder string, free, needed int64) []model.Blocker {
	if free >= needed {
		return nil
	}
	return one(model.DiskFull, n.Name, folder,
		fmt.Sprintf("%s on %s has %d MiB free, and the restore needs %d", folder, n.Machine.Dest, free>>20, needed>>20),
		"make room there")
}

// NothingToBackUp is BackupImpossible for a run that does nothing else.
func NothingToBackUp(dir, reason, hint string) []model.Blocker {
	return one(model.BackupImpossible, "", dir, reason, hint)
}

// CannotForward is for a machine through which the cluster can be neither looked for nor waited for.
func CannotForward(n inventory.Node) []model.Blocker {
	dest := n.Machine.Dest
	return one(model.ClusterAlive, n.Name, dest,
		"the backup's cluster may still run: it cannot be asked, because the sshd of "+dest+" forbids forwarding",
		"set AllowTcpForwarding there, or restore by hand as the manual shows")
}
