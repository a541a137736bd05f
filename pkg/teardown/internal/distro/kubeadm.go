package distro

import (
	"context"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/program"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/state"
)

const (
	kubeadmKubeconfig = "/etc/kubernetes/kubelet.conf"
	kubeadmAdmin      = "/etc/kubernetes/admin.conf"
	kubeadmPKI        = "/etc/kubernetes/pki"
	manifests         = "/etc/kubernetes/manifests"
	defaultEtcdData   = "/var/lib/etcd"
)

// kubeadm runs its control plane as static pods.
type kubeadm struct{}

func (kubeadm) name() state.ControlPlane { return "static-pods" }

func (kubeadm) credentials() []string {
	return []string{
		kubeadmKubeconfig, "/etc/kubernetes/bootstrap-kubelet.conf",
		kubeadmPKI + "/ca.crt", kubeadmPKI + "/ca.key", kubeadmPKI + "/apiserver.key",
	}
}

// readWorker has nothing to record: its paths are the defaults. Its kubelet's unit must stay enabled,
// since kubeadm join does not enable it, and the node would die at its next reboot.
func (kubeadm) readWorker(context.Context, *discovery) error { return nil }

func (kubeadm) signs(ctx context.Context, d *discovery) (evidence, error) {
	// A worker may have an etcd.yaml of its own, so that is no sign.
	hasFiles, err := d.hasAny(ctx,
		manifests+"/kube-apiserver.yaml", manifests+"/kube-controller-manager.yaml", manifests+"/kube-scheduler.yaml",
		kubeadmPKI+"/ca.key", kubeadmPKI+"/apiserver.key", kubeadmPKI+"/sa.key",
		"/etc/kubernetes/controller-manager.conf", "/etc/kubernetes/scheduler.conf")
	if err != nil || hasFiles {
		return files, err
	}
	if !d.takesLeftovers || !d.HasKubelet || d.Credentials.Exist() || d.runsEtcdOutsidePods() {
		return noSigns, nil
	}
	etcd, err := d.withEtcdConfig(ctx, d.units[etcdUnit].Program)
	if err != nil || etcd.EtcdData() == defaultEtcdData {
		return noSigns, err
	}
	// This would stop the next kubeadm init.
	hasData, err := d.hasAny(ctx, defaultEtcdData+"/member")
	if err != nil || !hasData {
		return noSigns, err
	}
	return leftovers, nil
}

// runsEtcdOutsidePods shows an etcd that is not kubeadm's.
func (d *discovery) runsEtcdOutsidePods() bool {
	return slices.Contains(d.processes, "etcd") || d.units[etcdUnit].IsLive()
}

func (kubeadm) readControlPlane(ctx context.Context, d *discovery, found evidence) error {
	d.Parts.PKI = kubeadmPKI
	if found == leftovers {
		d.Parts.EtcdData = defaultEtcdData
		return nil
	}
	pods, err := d.readStaticPods(ctx)
	if err != nil {
		return err
	}
	apiServer := pods["kube-apiserver"]
	etcd, err := d.withEtcdConfig(ctx, pods["etcd"])
	if err != nil {
		return err
	}
	if key := apiServer.File("service-account-signing-key-file"); path.Base(key) == "sa.key" {
		d.Parts.PKI = path.Dir(key)
	}
	d.ControlPlane.APIServer = apiServer
	d.ControlPlane.Sources = slices.Concat(apiServer.NamedPaths(), etcd.NamedPaths(),
		pods["kube-controller-manager"].NamedPaths(), pods["kube-scheduler"].NamedPaths())

	// Where a manifest has been moved aside, this key shows a stacked member: kubeadm makes it for no other.
	hasPeerKey, err := d.hasAny(ctx, d.Parts.PKI+"/etcd/peer.key")
	switch {
	case !apiServer.UsesEtcd(etcd), !apiServer.Exists() && !hasPeerKey:
	case etcd.Exists():
		d.ControlPlane.Etcd = etcd
		d.Parts.EtcdData = etcd.OnMachine(etcd.EtcdData())
		d.Parts.EtcdLog = etcd.File("wal-dir")
	case hasPeerKey && !d.runsEtcdOutsidePods():
		d.Parts.EtcdData = defaultEtcdData
	}
	return err
}

var staticPods = []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"}

func (d *discovery) readStaticPods(ctx context.Context) (map[string]program.Program, error) {
	contents := make([]string, len(staticPods))
	var questions []remote.Question
	for i, name := range staticPods {
		questions = append(questions, remote.ReadFiles.With(manifests+"/"+name+".yaml").Into(&contents[i]))
	}
	if err := d.conn.Ask(ctx, questions...); err != nil {
		return nil, err
	}
	programs := map[string]program.Program{}
	for i, name := range staticPods {
		var pod corev1.Pod
		if yaml.Unmarshal([]byte(contents[i]), &pod) != nil {
			d.Unsupported = "its " + manifests + "/" + name + ".yaml is not a valid pod"
		}
		programs[name] = program.FromPod(&pod)
	}
	return programs, nil
}

func (k kubeadm) folders(_ state.Paths, parts state.Parts) []state.Folder {
	if parts.ControlPlane != k.name() {
		return nil
	}
	folders := staticPodFolders(parts)
	// An external etcd's certificates were the administrator's, and the next install needs them.
	if parts.EtcdData == "" {
		return folders
	}
	return append(folders,
		state.Known(manifests, `etcd\.yaml`),
		state.Transient(parts.PKI, `apiserver-etcd-client\.(crt|key)`),
		state.Transient(parts.PKI+"/etcd", `(ca|server|peer|healthcheck-client)\.(crt|key)`))
}

func staticPodFolders(parts state.Parts) []state.Folder {
	return []state.Folder{
		state.Known("/etc/kubernetes", `(admin|super-admin|controller-manager|scheduler)\.conf`),
		state.Known(manifests, `(kube-apiserver|kube-controller-manager|kube-scheduler)\.yaml`),
		state.Transient(parts.PKI,
			`(ca|apiserver|apiserver-kubelet-client|front-proxy-ca|front-proxy-client)\.(crt|key)|sa\.(key|pub)`),
	}
}

func (kubeadm) controlPlane(parts state.Parts) Traits {
	essential := []string{KubeletKubeconfig(parts), manifests + "/kube-apiserver.yaml", parts.PKI + "/ca.crt"}
	if parts.EtcdData != "" {
		essential = append(essential, manifests+"/etcd.yaml")
	}
	return Traits{
		Containers:           staticPods,
		CAFiles:              []string{parts.PKI + "/ca.crt"},
		CAKeys:               []string{parts.PKI + "/ca.key"},
		BackupFolders:        []string{parts.PKI, parts.PKI + "/etcd"},
		Essential:            essential,
		NeedsEmptyEtcdFolder: true,
	}
}
