package distro

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/program"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/state"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/systemd"
)

// The units that Kubernetes may have.
const (
	KubeletUnit   = "kubelet.service"
	ProxyUnit     = "kube-proxy.service"
	schedulerUnit = "kube-scheduler.service"
	managerUnit   = "kube-controller-manager.service"
	apiServerUnit = "kube-apiserver.service"
	etcdUnit      = "etcd.service"
)

// controllerUnits are in the order that they stop: each before the one that it talks to.
var controllerUnits = []string{schedulerUnit, managerUnit, apiServerUnit, etcdUnit}

// discovery is an Installation while it is being read.
type discovery struct {
	Installation
	conn  *remote.Conn
	units map[string]systemd.Unit
	// processes are those of Kubernetes's programs that run outside pods.
	processes []string
	// takesLeftovers says that etcd's data alone may be taken for a control plane.
	takesLeftovers bool
}

// Discover only reads. withoutCluster says that no cluster vouches for what the machine is.
func Discover(ctx context.Context, conn *remote.Conn, withoutCluster bool) (Installation, error) {
	d := &discovery{conn: conn, takesLeftovers: withoutCluster}
	d.Paths = state.DefaultPaths
	d.Stamps = remote.Stamps{}
	err := inTurn(ctx, d.stampUsualCredentials, d.readUnits, d.readDistribution)
	switch {
	case err != nil || d.Unsupported != "":
	case d.Parts.Agent.Exists():
		err = inTurn(ctx, d.readCredentials, d.readLoneEtcd)
	default:
		err = inTurn(ctx, d.readKubelet, d.readCredentials, d.readControlPlane, d.readUnitFiles)
	}
	return d.Installation, err
}

func inTurn(ctx context.Context, reads ...func(context.Context) error) error {
	for _, read := range reads {
		if err := read(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (d *discovery) readUnits(ctx context.Context) error {
	const programs = "kubelet|kube-apiserver|etcd|k3s(-agent|-server)?|rke2|k0s"
	processes, err := d.conn.Do(ctx, remote.ListProcesses.With(programs))
	if err != nil {
		return err
	}
	d.processes = strings.Fields(processes)
	d.units, err = systemd.Read(ctx, d.conn, append([]string{KubeletUnit, ProxyUnit}, controllerUnits...)...)
	return err
}

func (d *discovery) readKubelet(ctx context.Context) error {
	kubelet := d.units[KubeletUnit]
	d.HasKubelet = kubelet.IsLoaded()
	d.KubeletActive = kubelet.IsActive()
	switch {
	case !d.HasKubelet && slices.Contains(d.processes, "kubelet"):
		d.Unsupported = "its kubelet is not the systemd unit " + KubeletUnit
	case d.HasKubelet && kubelet.File("kubeconfig") == "":
		d.Unsupported = "its kubelet has no --kubeconfig, so it serves no cluster"
	}
	for _, l := range layouts() {
		if err := l.readWorker(ctx, d); err != nil {
			return err
		}
	}
	return d.readKubeletPaths(ctx, kubelet.Program)
}

func (d *discovery) readKubeletPaths(ctx context.Context, kubelet program.Program) error {
	d.NameOverride = kubelet.Flag("hostname-override")
	config, err := d.readKubeletConfig(ctx, kubelet)
	if err != nil {
		return err
	}
	endpoint := cmp.Or(kubelet.Flag("container-runtime-endpoint"), config.Endpoint, d.Paths.Socket)
	d.Paths.Socket = path.Clean(strings.TrimPrefix(endpoint, "unix://"))
	d.Paths.KubeletRoot = path.Clean(cmp.Or(kubelet.Flag("root-dir"), d.Paths.KubeletRoot))
	d.Paths.Certificates = path.Clean(cmp.Or(kubelet.Flag("cert-dir"), d.Paths.Certificates))
	d.Paths.PodLogs = path.Clean(cmp.Or(config.PodLogs, d.Paths.PodLogs))
	return nil
}

type kubeletConfig struct {
	PodLogs  string `yaml:"podLogsDir"`
	Endpoint string `yaml:"containerRuntimeEndpoint"`
}

// readKubeletConfig reads the file and then its drop-ins, each of which overrides those before it.
func (d *discovery) readKubeletConfig(ctx context.Context, kubelet program.Program) (kubeletConfig, error) {
	var config kubeletConfig
	files := []string{kubelet.File("config")}
	if folder := kubelet.File("config-dir"); folder != "" {
		dropIns, err := d.conn.List(ctx, remote.ListDropIns.With(folder))
		if err != nil {
			return config, err
		}
		slices.SortFunc(dropIns, func(a, b string) int {
			return slices.Compare(strings.Split(a, "/"), strings.Split(b, "/"))
		})
		files = append(files, dropIns...)
	}
	for _, file := range files {
		content, err := d.conn.Do(ctx, remote.ReadFiles.With(file))
		if err != nil {
			return config, err
		}
		if yaml.Unmarshal([]byte(content), &config) != nil {
			d.Unsupported = "its kubelet's configuration file " + file + " is not valid YAML"
		}
	}
	return config, nil
}

func (d *discovery) readControlPlane(ctx context.Context) error {
	var best layout
	strongest := noSigns
	for _, l := range layouts() {
		found, err := l.signs(ctx, d)
		if err != nil {
			return err
		}
		if found > strongest {
			best = l
			strongest = found
		}
	}
	if strongest < liveUnits && slices.Contains(d.processes, "kube-apiserver") {
		d.Unsupported = "its API server is neither a static pod nor the systemd unit " + apiServerUnit
		return nil
	}
	if strongest == noSigns {
		return d.readLoneEtcd(ctx)
	}
	d.Parts.ControlPlane = best.name()
	if err := best.readControlPlane(ctx, d, strongest); err != nil {
		return err
	}
	d.Parts.EncryptionConfig = d.ControlPlane.APIServer.File("encryption-provider-config")
	return d.readControlPlaneCA(ctx)
}

func (d *discovery) readLoneEtcd(ctx context.Context) (err error) {
	if unit := d.units[etcdUnit]; unit.IsActive() {
		d.LoneEtcd.EtcdActive = true
		d.Notes = append(d.Notes, "The machine runs etcd.service, which stays, with its data. If that is a member of "+
			"a cluster's etcd, remove it with etcdctl before you retire the machine.")
		d.LoneEtcd.Etcd, err = d.withEtcdConfig(ctx, unit.Program)
	}
	return err
}

// hasAny says whether one of the paths is on the machine.
func (d *discovery) hasAny(ctx context.Context, paths ...string) (bool, error) {
	present, err := d.conn.List(ctx, remote.ListExisting.With(paths...))
	return len(present) > 0, err
}

// withEtcdConfig gives etcd as its configuration file has it, if it has one.
func (d *discovery) withEtcdConfig(ctx context.Context, etcd program.Program) (program.Program, error) {
	file := etcd.File("config-file")
	if file == "" {
		return etcd, nil
	}
	content, err := d.conn.Do(ctx, remote.ReadFiles.With(file))
	if err != nil {
		return etcd, err
	}
	configured, invalid := etcd.WithEtcdConfig(content)
	if invalid != nil {
		d.Unsupported = "its etcd's configuration file is not valid YAML"
	}
	return configured, nil
}
