package distro

import (
	"context"
	"slices"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/state"
)

const (
	// handMadeKubeconfig shows a worker of this layout, even once its unit is gone.
	handMadeKubeconfig = "/var/lib/kubelet/kubeconfig"
	handMadePKI        = "/var/lib/kubernetes"
	// handMadeNames are those that guides give to credentials, for where the unit that named them is gone.
	handMadeNames = `(ca|kubernetes|kube-api-?server|service-accounts?|etcd(-server)?|kubelet|kube-proxy)` +
		`((-key)?\.pem|\.crt|\.key)|kubeconfig|kube-(controller-manager|scheduler|proxy)\.kubeconfig|` +
		`(encryption|kubelet|kube-proxy)-config\.yaml|kube-scheduler\.yaml`
)

var handMadeCAKeys = []string{handMadePKI + "/ca.key", handMadePKI + "/ca-key.pem"}

// plainUnits is a cluster that was built "the hard way": each program is a systemd unit, with any paths.
type plainUnits struct{}

func (plainUnits) name() state.ControlPlane { return "units" }

func (plainUnits) credentials() []string {
	return append([]string{handMadeKubeconfig}, handMadeCAKeys...)
}

func (plainUnits) readWorker(ctx context.Context, d *discovery) error {
	present, err := d.conn.List(ctx, remote.ListExisting.With(kubeadmKubeconfig, handMadeKubeconfig))
	if err != nil {
		return err
	}
	kubeconfig := d.units[KubeletUnit].File("kubeconfig")
	switch {
	case d.HasKubelet && kubeconfig != kubeadmKubeconfig:
		d.Parts.Kubeconfig = kubeconfig
		d.Parts.Units = []string{KubeletUnit}
	case slices.Equal(present, []string{handMadeKubeconfig}):
		d.Parts.Kubeconfig = handMadeKubeconfig
	}
	proxy := d.units[ProxyUnit]
	if proxy.IsLive() || proxy.IsLoaded() && d.Parts.Kubeconfig != "" {
		d.Parts.Units = append(d.Parts.Units, ProxyUnit)
	}
	return nil
}

// signs does not go by the units' files alone, since they outlive a teardown.
func (plainUnits) signs(ctx context.Context, d *discovery) (evidence, error) {
	apiServer, manager, scheduler := d.units[apiServerUnit], d.units[managerUnit], d.units[schedulerUnit]
	if apiServer.IsLive() || manager.IsLive() || scheduler.IsLive() {
		return liveUnits, nil
	}
	signs := append([]string{
		apiServer.File("tls-private-key-file"), apiServer.File("service-account-signing-key-file"),
		handMadePKI + "/encryption-config.yaml",
	}, handMadeCAKeys...)
	etcd, err := d.withEtcdConfig(ctx, d.units[etcdUnit].Program)
	if err != nil {
		return noSigns, err
	}
	hasUnits := apiServer.IsLoaded() || manager.IsLoaded() || scheduler.IsLoaded()
	if hasUnits && etcd.Exists() && apiServer.UsesEtcd(etcd) {
		signs = append(signs, etcd.EtcdData()+"/member")
	}
	hasFiles, err := d.hasAny(ctx, signs...)
	if err != nil || !hasFiles {
		return noSigns, err
	}
	return files, nil
}

func (plainUnits) readControlPlane(ctx context.Context, d *discovery, _ evidence) error {
	etcd, err := d.withEtcdConfig(ctx, d.units[etcdUnit].Program)
	if err != nil {
		return err
	}
	plane := &d.ControlPlane
	plane.APIServer = d.units[apiServerUnit].Program
	plane.APIServerActive = d.units[apiServerUnit].IsActive()
	plane.CAKey = d.units[managerUnit].File("cluster-signing-key-file")
	switch {
	case !plane.APIServer.UsesEtcd(etcd):
	case etcd.Exists():
		plane.Etcd = etcd
		plane.EtcdActive = d.units[etcdUnit].IsActive()
		d.Parts.EtcdData = etcd.EtcdData()
		d.Parts.EtcdLog = etcd.File("wal-dir")
	case !slices.Contains(d.processes, "etcd"):
		d.Parts.EtcdData = defaultEtcdData
	}
	for _, name := range controllerUnits {
		unit, has := d.units[name]
		if has && (name != etcdUnit || plane.Etcd.Exists()) {
			d.Parts.Units = append(d.Parts.Units, name)
			plane.Sources = slices.Concat(plane.Sources, unit.Files(), unit.NamedPaths())
		}
	}
	return nil
}

func (p plainUnits) folders(paths state.Paths, parts state.Parts) []state.Folder {
	var folders []state.Folder
	if parts.ControlPlane == p.name() {
		folders = append(folders,
			state.Transient(handMadePKI, handMadeNames),
			state.Transient("/etc/kubernetes/config", handMadeNames),
			state.Transient("/run/kubernetes", `apiserver\.(crt|key)`))
		if parts.EtcdData != "" {
			folders = append(folders, state.Transient("/etc/etcd", handMadeNames))
		}
	}
	if parts.Kubeconfig != "" {
		folders = append(folders,
			state.Transient("/var/lib/kube-proxy", handMadeNames),
			state.Transient(handMadePKI, handMadeNames),
			state.Known(paths.KubeletRoot, handMadeNames),
			state.Known(state.DefaultPaths.KubeletRoot, handMadeNames))
	}
	return folders
}

func (plainUnits) controlPlane(parts state.Parts) Traits {
	return Traits{
		RunsAsUnits:   true,
		CAFiles:       []string{handMadePKI + "/ca.crt", handMadePKI + "/ca.pem"},
		CAKeys:        handMadeCAKeys,
		BackupFolders: []string{handMadePKI, "/etc/etcd"},
		Essential:     parts.Files,
	}
}
