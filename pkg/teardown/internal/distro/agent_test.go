package distro

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/state"
)

// cannedMachine has only units and files.
type cannedMachine struct {
	units, files map[string]string
	processes    string
}

func (cannedMachine) Close() {}

func (m cannedMachine) Run(_ context.Context, _ time.Duration, calls ...remote.Call) ([]remote.Result, error) {
	results := make([]remote.Result, len(calls))
	for i, call := range calls {
		results[i].Stdout = strings.Join(m.answer(remote.Query(call.Function), call.Args), "")
	}
	return results, nil
}

func (m cannedMachine) answer(query remote.Query, args []string) (parts []string) {
	switch query {
	case remote.ListProcesses:
		return []string{m.processes}
	case remote.ListUnitFiles:
		for name := range m.units {
			parts = append(parts, name+"\x00")
		}
	case remote.ShowUnits:
		for _, name := range args[1:] {
			parts = append(parts, m.units[name]+"Id="+name+"\n\n")
		}
	default:
	}
	for _, arg := range args {
		for file, content := range m.files {
			name, isBelow := strings.CutPrefix(file, arg+"/")
			switch {
			case arg == "":
			case query == remote.ReadFiles && file == arg:
				parts = append(parts, content)
			case query == remote.ListExisting && (file == arg || isBelow):
				parts = append(parts, arg+"\x00")
			case query == remote.ListNames && isBelow:
				parts = append(parts, name+"\x00")
			}
		}
	}
	return parts
}

// unit is enabled, but does not run, unless one of the further properties says otherwise.
func unit(command string, properties ...string) string {
	usual := []string{"LoadState=loaded", "UnitFileState=enabled", "KillMode=process", "ExecStart={ argv[]=" + command + " ; ignore_errors=no }", ""}
	return strings.Join(append(properties, usual...), "\n")
}

const disabled = "UnitFileState=disabled"

type words = map[string]string

func discover(t *testing.T, m cannedMachine) Installation {
	found, err := Discover(t.Context(), remote.NewConn(m, nil), true)
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func TestAgentsPathsComeFromItsUnitAndItsConfiguration(t *testing.T) {
	const config, k3sSocket = "/etc/rancher/k3s/config.yaml", " /run/k3s/containerd/containerd.sock"
	for name, test := range map[string]struct {
		unit  string
		files words
		// want has the data folder, the kubelet's root, the socket, the folder of containerd, and the API.
		want string
	}{
		"k3s": {unit("/bin/k3s agent"), nil, "/var/lib/rancher/k3s /var/lib/kubelet" + k3sSocket + " /var/lib/rancher/k3s/data/current/bin"},
		"drop-ins, by name": {unit("/bin/k3s agent"), words{
			config: "{data-dir: /a, kubelet-arg: [root-dir=/k]}", config + ".d/2.YML": "data-dir: /c", config + ".d/1.yaml": "data-dir: /b",
			config + ".d/3.yaml.bak": "data-dir: /no",
		}, "/c /k" + k3sSocket + " /c/data/current/bin"},
		"a list that is added to": {unit("/bin/k3s agent -d /a"), words{config: "kubelet-arg: --root-dir=/k", config + ".d/1.yaml": "kubelet-arg+: [v=2]"},
			"/a /k" + k3sSocket + " /a/data/current/bin"},
		"a list that is replaced": {unit("/bin/k3s agent -d /a"), words{config: "kubelet-arg: root-dir=/k", config + ".d/1.yaml": "kubelet-arg: [v=2]"},
			"/a /var/lib/kubelet" + k3sSocket + " /a/data/current/bin"},
		"flags beat files": {unit("/bin/k3s --debug agent -c /c.yaml --data-dir=/flag --kubelet-arg root-dir=/last"),
			words{"/c.yaml": "{data-dir: /file, kubelet-arg: root-dir=/first, server: 'https://api:6443'}", config: "server: no"},
			"/flag /last" + k3sSocket + " /flag/data/current/bin https://api:6443"},
		"the environment": {unit("/bin/k3s agent -c /no.yaml", "Environment=K3S_CONFIG_FILE=/c.yaml", "EnvironmentFiles=/env (ignore_errors=yes)"),
			words{"/env": "K3S_DATA_DIR='/env'\nK3S_URL=\"https://api\"", "/c.yaml": "kubelet-arg: root-dir=/k", "/no.yaml": "data-dir: /no"},
			"/env /k" + k3sSocket + " /env/data/current/bin https://api"},
		"programs in the default folder": {unit("/bin/k3s agent -d /a"), words{"/var/lib/rancher/k3s/data/current/bin/ctr": ""},
			"/a /var/lib/kubelet" + k3sSocket + " /var/lib/rancher/k3s/data/current/bin"},
		"another runtime": {unit("/bin/k3s agent -d /a --container-runtime-endpoint unix:///run/crio/crio.sock"), nil, "/a /var/lib/kubelet /run/crio/crio.sock"},
		"RKE2": {unit("/bin/rke2 agent"), words{"/etc/rancher/rke2/config.yaml.d/50-rancher.yaml": `{"server": "https://api:9345", "node-label": [{"a": 1}]}`},
			"/var/lib/rancher/rke2 /var/lib/kubelet" + k3sSocket + " /var/lib/rancher/rke2/bin https://api:6443"},
		"k0s":             {unit("/bin/k0s worker --token-file=/t"), nil, "/var/lib/k0s /var/lib/k0s/kubelet /run/k0s/containerd.sock /var/lib/k0s/bin"},
		"k0s's flags":     {unit("/bin/k0s worker --data-dir=/a --kubelet-root-dir /k --cri-socket=remote:unix:///s.sock"), nil, "/a /k /s.sock"},
		"k0s's kubelet's": {unit("/bin/k0s worker --data-dir=/a --kubelet-extra-args=--root-dir=/k --v=2"), nil, "/a /k /run/k0s/containerd.sock /a/bin"},
	} {
		found := discover(t, cannedMachine{units: words{"any.service": test.unit}, files: test.files})
		agent := found.Parts.Agent
		got := strings.TrimSpace(fmt.Sprintln(agent.DataFolder, found.Paths.KubeletRoot, found.Paths.Socket, agent.Containerd.Programs, found.Endpoint))
		if got != test.want || found.Unsupported != "" {
			t.Errorf("%s: got %q, %s", name, got, found.Unsupported)
		}
	}
}

func TestMachineIsTakenForAnAgentOnlyIfThatIsAllItIs(t *testing.T) {
	const kubelet = "/bin/kubelet --kubeconfig=" + kubeadmKubeconfig
	joined := words{"/var/lib/rancher/k3s/agent/kubelet.kubeconfig": ""}
	for name, test := range map[string]struct {
		machine cannedMachine
		// want is the agent's unit, or words of the refusal, or "" for any other layout.
		want string
	}{
		"torn down":              {cannedMachine{units: words{"a": unit("/k3s agent", disabled)}}, "a"},
		"beside RKE2's server":   {cannedMachine{units: words{"a": unit("/rke2 agent", disabled), "s": unit("/rke2 server", disabled)}}, "a"},
		"beside a timer's job":   {cannedMachine{units: words{"a": unit("/k3s agent"), "b": unit("/k3s etcd-snapshot save"), "c@.service": ""}}, "a"},
		"after another":          {cannedMachine{units: words{"a": unit("/k3s agent", disabled), "b": unit("/k0s worker")}}, "b"},
		"beside an idle kubelet": {cannedMachine{units: words{"a": unit("/k3s agent", disabled), KubeletUnit: unit(kubelet)}, files: joined}, "a"},
		"kubeadm's since": {cannedMachine{
			units: words{"s": unit("/k3s server", disabled), KubeletUnit: unit(kubelet)},
			files: words{kubeadmKubeconfig: "", "/var/lib/rancher/k3s/server/token": ""},
		}, ""},
		"kubeadm's, and torn down": {cannedMachine{units: words{"a": unit("/k3s agent", disabled), KubeletUnit: unit(kubelet)}}, ""},

		"a server":              {cannedMachine{units: words{"s": unit("/k3s server")}}, "it is a server of k3s"},
		"a stopped server":      {cannedMachine{units: words{"s": unit("/rke2 server -d /a", disabled)}, files: words{"/a/server/db/etcd": ""}}, "it is a server of RKE2"},
		"a controller":          {cannedMachine{units: words{"s": unit("/k0s controller --enable-worker")}}, "it is a server of k0s"},
		"a controller's folder": {cannedMachine{units: words{"a": unit("/k0s worker")}, files: words{"/var/lib/k0s/db/state.db": ""}}, "it is a server of k0s"},
		"two agents":            {cannedMachine{units: words{"a": unit("/k3s agent"), "b": unit("/rke2 agent")}}, "has two agents, a and b"},
		"a wrapper":             {cannedMachine{units: words{"a": unit("/bin/sh -c k3s agent")}, files: joined}, "has no unit that runs its worker"},
		"run by hand":           {cannedMachine{units: words{"a": unit("/k3s agent", disabled)}, processes: "k3s-agent"}, "outside its unit"},
		"another KillMode":      {cannedMachine{units: words{"a": unit("/k3s agent", "KillMode=mixed")}}, "lacks KillMode=process"},
		"rootless":              {cannedMachine{units: words{"a": unit("/k3s agent --rootless --debug")}}, "with --rootless"},
		"a URL":                 {cannedMachine{units: words{"a": unit("/k3s agent -c https://configs/k3s")}}, "from a URL"},
		"k0s on Docker":         {cannedMachine{units: words{"a": unit("/k0s worker --cri-socket docker:unix:///d")}}, "does not start with remote:"},
		"MicroK8s":              {cannedMachine{files: words{"/var/snap/microk8s/current": ""}}, "it runs MicroK8s"},
	} {
		found := discover(t, test.machine)
		isRight := found.Unsupported == "" && found.Parts.Agent.Unit == test.want
		if strings.Contains(test.want, " ") {
			isRight = strings.Contains(found.Unsupported, test.want)
		}
		if !isRight {
			t.Errorf("%s: the agent is %q, and the refusal %q", name, found.Parts.Agent.Unit, found.Unsupported)
		}
	}
}

func TestOnlyAnAgentsOwnFilesGo(t *testing.T) {
	files := strings.Fields(`/d/agent/client-k3s-controller.key /d/agent/containerd /d/agent/etc/containerd /d/agent/etc/k3s-agent-load-balancer.json
		/d/agent/etc/kubelet.conf.d/00-k3s-defaults.conf /d/agent/etc/kubelet.conf.d/50-mine.conf /d/agent/images /d/agent/kubelet.kubeconfig
		/d/agent/mine.key /d/agent/pod-manifests/kube-proxy.yaml /d/agent/pod-manifests/mine.yaml /d/bin /d/containerd /d/data /d/images
		/d/kubelet.conf /d/pki/ca.crt /d/storage /etc/k0s/containerd.toml /etc/rancher/k3s/config.yaml /etc/rancher/node/password
		/run/k0s/containerd /run/k0s/kubelet /var/lib/kubernetes/ca.crt`)
	for distribution, want := range map[string]string{
		"k3s": "/d/agent/client-k3s-controller.key /d/agent/etc/k3s-agent-load-balancer.json " +
			"/d/agent/etc/kubelet.conf.d/00-k3s-defaults.conf /d/agent/kubelet.kubeconfig",
		"RKE2": "/d/agent/kubelet.kubeconfig /d/agent/pod-manifests/kube-proxy.yaml",
		"k0s":  "/d/kubelet.conf /d/pki/ca.crt /run/k0s/kubelet",
	} {
		got := deletedFrom(t, state.Parts{Agent: state.Agent{Distribution: distribution, DataFolder: "/d"}}, files...)
		if !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%s: deletes %q", distribution, got)
		}
	}
}
