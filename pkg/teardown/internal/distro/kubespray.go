package distro

import (
	"context"
	"slices"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/state"
)

const (
	kubesprayEtcdPKI = "/etc/ssl/etcd/ssl"
	// WithEtcdUnit is a layout that the first release does not know.
	WithEtcdUnit state.ControlPlane = "static-pods-and-etcd-unit"
)

// kubespray is kubeadm's control plane, with etcd as a unit on the same machine. kubeadm calls such an etcd
// external, but it is a voter that goes with the machine.
type kubespray struct{ kubeadm }

func (kubespray) name() state.ControlPlane { return WithEtcdUnit }

func (kubespray) credentials() []string { return nil }

func (kubespray) signs(ctx context.Context, d *discovery) (evidence, error) {
	unit := d.units[etcdUnit]
	etcd, err := d.withEtcdConfig(ctx, unit.Program)
	if err != nil || !etcd.Exists() {
		return noSigns, err
	}
	// A package may have brought a unit that has never run.
	hasData, err := d.hasAny(ctx, etcd.EtcdData()+"/member")
	if err != nil || !hasData && !unit.IsLive() {
		return noSigns, err
	}
	pods, err := d.readStaticPods(ctx)
	apiServer := pods["kube-apiserver"]
	if err != nil || pods["etcd"].Exists() || !apiServer.Exists() || !apiServer.UsesEtcd(etcd) {
		return noSigns, err
	}
	return files, nil
}

func (k kubespray) readControlPlane(ctx context.Context, d *discovery, found evidence) error {
	if err := k.kubeadm.readControlPlane(ctx, d, found); err != nil {
		return err
	}
	unit := d.units[etcdUnit]
	etcd, err := d.withEtcdConfig(ctx, unit.Program)
	d.ControlPlane.Etcd = etcd
	d.ControlPlane.EtcdActive = unit.IsActive()
	d.ControlPlane.Sources = slices.Concat(d.ControlPlane.Sources, unit.Files(), etcd.NamedPaths())
	d.Parts.EtcdData = etcd.EtcdData()
	d.Parts.EtcdLog = etcd.File("wal-dir")
	if d.ControlPlane.APIServer.Flag("etcd-servers-overrides") != "" {
		d.Notes = append(d.Notes, "The API server has a second etcd, for events. If a member of that runs here, it "+
			"stays and is not backed up: remove it with etcdctl first, since its certificates go.")
	}
	d.Parts.Units = append(d.Parts.Units, etcdUnit)
	return err
}

func (k kubespray) folders(_ state.Paths, parts state.Parts) []state.Folder {
	if parts.ControlPlane != k.name() {
		return nil
	}
	etcds := state.Transient(kubesprayEtcdPKI, `(ca|(member|admin|node)-.+)(-key)?\.pem|ca\.srl`)
	return append(staticPodFolders(parts), etcds)
}

func (k kubespray) controlPlane(parts state.Parts) Traits {
	traits := k.kubeadm.controlPlane(state.Parts{PKI: parts.PKI, Kubeconfig: parts.Kubeconfig})
	traits.RunsAsUnits = true
	traits.NeedsEmptyEtcdFolder = false
	traits.BackupFolders = append(traits.BackupFolders, kubesprayEtcdPKI)
	traits.Essential = append(traits.Essential, parts.Files...)
	return traits
}
