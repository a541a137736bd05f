package distro

import (
	"cmp"
	"crypto/x509"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"

	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/program"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/state"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/systemd"
)

// Saved is a machine as its files in a backup describe it. Each part may be a static pod or a unit.
type Saved struct {
	// APIServer does not exist for a worker, and Etcd where that ran elsewhere.
	APIServer, Etcd program.Program
	// EtcdImage is empty unless etcd is a static pod.
	EtcdImage string
	// Units are to be enabled, and Programs are what they run.
	Units, Programs []string
	// Node is its kubelet's name, if it has a kubelet. FixesName says that a flag sets that, and not the host name.
	Node      string
	FixesName bool
	// Serving is the API server's certificate, or nil.
	Serving *x509.Certificate
	// Login is the controller manager's, which may read every object. It is nil if it cannot be read.
	Login *rest.Config
	// Servers are the URLs by which its kubeconfigs know the API.
	Servers []string
	// Named are the paths that its programs and kubeconfigs name, and Credentials those of them that are secrets or keys.
	Named, Credentials []string
	// EtcdUser is empty unless etcd's unit names one.
	EtcdUser string
	// Folders are those that are the cluster's as a whole, and UnitFiles define the Units.
	Folders, UnitFiles []string
}

// StartsPods says whether the kubelet acts on a file as soon as it is there.
func StartsPods(file string) bool { return path.Dir(file) == manifests }

// ReadSaved takes the host name of the machine that the files are for.
func ReadSaved(files systemd.Files, hostname string) Saved {
	s := Saved{Folders: []string{
		"/etc/kubernetes", "/etc/etcd", kubesprayEtcdPKI, handMadePKI,
		state.DefaultPaths.KubeletRoot, state.DefaultPaths.CNIConfig,
	}}
	programs := map[string]program.Program{}
	for _, name := range staticPods {
		programs[name] = s.readProgram(files, name, hostname)
	}
	s.APIServer = programs["kube-apiserver"]
	s.Etcd = programs["etcd"]
	if config := s.Etcd.File("config-file"); config != "" {
		s.Etcd, _ = s.Etcd.WithEtcdConfig(files.Text(config)) // one that is damaged gives etcd no name, which blocks
	}
	if key := s.APIServer.File("service-account-signing-key-file"); path.Base(key) == "sa.key" && state.IsOwnFile(key) {
		s.Folders = append(s.Folders, path.Dir(key))
	}
	programs["etcd"] = s.Etcd
	for _, name := range staticPods {
		s.Named = append(s.Named, programs[name].NamedPaths()...)
		for _, flag := range slices.Concat(credentialFlags, etcdClientFlags) {
			s.Credentials = append(s.Credentials, programs[name].File(flag))
		}
	}
	s.Serving = cmp.Or(certs.Parse([]byte(files.Text(s.APIServer.File("tls-cert-file"))))...)
	s.readKubeconfigs(files, programs["kube-controller-manager"].File("kubeconfig"))
	if s.APIServer.InPod() {
		s.Units = append(s.Units, KubeletUnit)
	}
	return s
}

func (s *Saved) readProgram(files systemd.Files, name, hostname string) program.Program {
	var pod corev1.Pod
	if yaml.Unmarshal([]byte(files.Text(manifests+"/"+name+".yaml")), &pod) == nil && len(pod.Spec.Containers) > 0 {
		if name == "etcd" {
			s.EtcdImage = pod.Spec.Containers[0].Image
		}
		return program.FromPod(&pod)
	}
	unit := systemd.FromFiles(files, name+".service", hostname)
	if unit.Exists() {
		s.Units = append(s.Units, unit.Name)
		s.Programs = append(s.Programs, unit.Args[0])
		s.UnitFiles = append(s.UnitFiles, unit.Files()...)
	}
	if name == "etcd" {
		s.EtcdUser = unit.User()
	}
	return unit.Program
}

func (s *Saved) readKubeconfigs(files systemd.Files, managers string) {
	for _, file := range []string{managers, kubeadmAdmin, kubeadmKubeconfig, handMadeKubeconfig} {
		l, err := parseLogin(file, files.Text(file))
		if err != nil {
			continue
		}
		s.Named = append(s.Named, l.cluster.CertificateAuthority, l.user.ClientCertificate, l.user.ClientKey)
		config := l.restConfig(
			files.Text(l.cluster.CertificateAuthority), files.Text(l.user.ClientCertificate), files.Text(l.user.ClientKey))
		if !slices.Contains(s.Servers, config.Host) {
			s.Servers = append(s.Servers, config.Host)
		}
		if file == managers {
			s.Login = config
		}
		s.Node = cmp.Or(s.Node, nodeNameIn(config.CertData))
	}
	flags := files.Text(state.DefaultPaths.KubeletRoot + "/kubeadm-flags.env")
	s.FixesName = strings.Contains(flags, "--hostname-override")
}
