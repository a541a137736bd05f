package flow_test

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
)

// layout is how a fake machine runs its kubelet.
type layout int

const (
	kubeadm layout = iota
	k3sAgent
	crio
)

const (
	agentFolder     = "/srv/k3s/agent"
	agentKubeconfig = agentFolder + "/kubelet.kubeconfig"
	agentCRI        = agentFolder + "/containerd/io.containerd.grpc.v1.cri"
	agentTasks      = "/run/k3s/containerd/io.containerd.runtime.v2.task/k8s.io"
	agentVolume     = "/srv/k3s/storage/pvc/file"
)

var containerID = strings.Repeat("c", 64)

// inLayout has node1 join again.
func inLayout(l layout) func(*world) {
	return func(w *world) {
		w.machines["node1"].layout = l
		w.join("node1")
		w.api.secrets = []*corev1.Secret{{ObjectMeta: metav1.ObjectMeta{Name: "node1.node-password.k3s"}}}
	}
}

func (m *fakeMachine) kubeconfig() string {
	if m.layout == k3sAgent {
		return agentKubeconfig
	}
	return kubeletConf
}

func (m *fakeMachine) kubeletUnit() (name, command string) {
	switch m.layout {
	case k3sAgent:
		return "k3s-agent.service", "/usr/local/bin/k3s agent"
	case crio:
		return "kubelet.service", "kubelet --kubeconfig=" + kubeletConf + " --container-runtime-endpoint=unix:///run/crio/crio.sock"
	default:
		return "kubelet.service", "kubelet --kubeconfig=" + kubeletConf
	}
}

// becomeAgent moves what a join has written to k3s's places.
func (m *fakeMachine) becomeAgent() {
	for from, to := range map[string]string{
		"/etc/kubernetes/pki/ca.crt":                      agentFolder + "/server-ca.crt",
		"/var/lib/kubelet/pki/kubelet-client-current.pem": agentFolder + "/client-kubelet.crt",
	} {
		m.write(to, m.files[from])
		delete(m.files, from)
	}
	delete(m.files, kubeletConf)
	sandbox := agentCRI + "/sandboxes/" + containerID
	for file, content := range map[string]string{
		agentKubeconfig: "{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}], " +
			"clusters: [{name: c, cluster: {server: 'https://127.0.0.1:6444', certificate-authority: server-ca.crt}}], " +
			"users: [{name: u, user: {client-certificate: client-kubelet.crt}}]}",
		"/etc/rancher/k3s/config.yaml":                  "data-dir: /overridden",
		"/etc/rancher/k3s/config.yaml.d/data.yaml":      "data-dir: /srv/k3s",
		"/srv/k3s/data/current/bin/containerd":          "",
		"/srv/k3s/data/current/bin/ctr":                 "",
		"/usr/local/bin/k3s-agent-uninstall.sh":         "",
		agentFolder + "/etc/containerd/config.toml":     "",
		agentFolder + "/containerd/images":              "",
		agentVolume:                                     "precious",
		sandbox + "/hostname":                           "",
		agentTasks + "/" + containerID + "/config.json": `{"mounts": [{"source": "` + podData + `"}, {"source": "` + sandbox + `/hostname"}]}`,

		"/var/lib/kubelet/pods/" + clusterUID + "/etc-hosts": "",
	} {
		m.write(file, content)
	}
}

// agentsState is what a teardown must delete of an agent's, or a complaint if it has deleted the volume.
func (m *fakeMachine) agentsState() []string {
	if m.layout == k3sAgent && m.files[agentVolume] == "" {
		return []string{"no " + agentVolume}
	}
	return slices.DeleteFunc(m.below(agentFolder), func(file string) bool {
		return file == agentFolder+"/etc/containerd/config.toml" || file == agentFolder+"/containerd/images"
	})
}

func (m *fakeMachine) actInLayout(act remote.Act) {
	switch act {
	case remote.DisableAndStopAgent:
		m.kubelet = false
	case remote.ContainerdStartAlone:
		if m.kubelet {
			m.t.Error("a second containerd was started beside the agent's")
		}
		m.temporary = true
	case remote.ContainerdDeleteContainers:
		if m.layout == crio || m.layout == k3sAgent && !m.temporary {
			m.t.Error("ctr was run with no containerd to talk to")
		}
		delete(m.files, agentTasks+"/"+containerID+"/config.json")
	case remote.CrictlRemovePods:
		m.container = m.kubelet
	default:
	}
}

func (m *fakeMachine) queryInLayout(query remote.Query, args []string) (answer string, isOwn bool) {
	switch query {
	case remote.ListUnitFiles:
		return when(m.layout == k3sAgent, "k3s-agent.service\x00"), true
	case remote.ListNames:
		for _, folder := range args {
			for _, file := range m.below(folder) {
				name, _, _ := strings.Cut(strings.TrimPrefix(file, folder+"/"), "/")
				answer += name + "\x00"
			}
		}
		return answer, true
	case remote.CrictlListIDs:
		return when(m.container, "container\n"), true
	case remote.CrictlListContainers:
		return `{"containers": []}`, true
	default:
		return "", false
	}
}
