package distro

import (
	"cmp"
	"context"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubectl-belay/belay/internal/distros"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/program"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/state"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/systemd"
)

const (
	k0sRunFolder    = "/run/k0s"
	k0sConfigFolder = "/etc/k0s"
)

// k0s is a k0s worker. Its unit's flags say all: it reads no configuration file.
type k0s struct{}

func (k0s) distribution() distros.Distribution { return distros.K0s }

func (k0s) subcommands() (worker string, server []string) {
	return "worker", []string{"controller", "server"}
}

func (k0s) read(_ context.Context, _ *remote.Conn, unit systemd.Unit) (setup, error) {
	data := cmp.Or(unit.File("data-dir"), distros.K0s.DataFolder)
	root := cmp.Or(unit.File("kubelet-root-dir"), data+"/kubelet")
	found := setup{
		agent:       state.Agent{DataFolder: data, Kubeconfig: data + "/kubelet.conf"},
		serverFiles: []string{data + "/etcd", data + "/db", data + "/pki/ca.key"},
	}
	runtime := unit.Flag("cri-socket")
	socket, isRemote := strings.CutPrefix(runtime, "remote:")
	switch {
	case runtime == "":
		socket = k0sRunFolder + "/containerd.sock"
		found.agent.Containerd = state.Containerd{
			Programs: data + "/bin", Ctr: unit.Args[0] + " ctr", Config: k0sConfigFolder + "/containerd.toml",
			Root: data + "/containerd", State: k0sRunFolder + "/containerd",
		}
	case !isRemote:
		found.oddity = "its --cri-socket does not start with remote:"
	}
	args := []string{
		"kubelet", "--kubeconfig=" + found.agent.Kubeconfig, "--config=" + k0sRunFolder + "/kubelet/config.yaml",
		"--root-dir=" + root, "--cert-dir=" + root + "/pki", "--container-runtime-endpoint=" + socket,
	}
	// systemctl shows no quotes, so the words of --kubelet-extra-args stand among k0s's own flags.
	// None of those that matter here is both k0s's and the kubelet's.
	for _, arg := range unit.Args[1:] {
		args = append(args, strings.TrimPrefix(arg, "--kubelet-extra-args="))
	}
	found.kubelet = program.Program{Args: args, Dir: unit.Dir}
	return found, nil
}

func (k0s) folders(agent state.Agent) []state.Folder {
	return []state.Folder{
		state.Known(agent.DataFolder, `worker-profile\.yaml|kubelet-config\.yaml`).
			WithCredentials(`kubelet(-bootstrap)?\.conf`),
		state.Transient(agent.DataFolder+"/pki", `ca\.crt`),
		state.Holding(k0sRunFolder, `k0s\.yaml|kubelet|nllb|(kubelet|containerd)\.pid`),
	}
}

func (k0s) kept(agent state.Agent) []model.Kept {
	return []model.Kept{
		{Path: agent.DataFolder + "/containerd", Reason: "images"},
		{Path: agent.DataFolder + "/images", Reason: "air-gap archives"},
		{Path: agent.DataFolder + "/bin", Reason: "programs"},
		{Path: k0sConfigFolder, Reason: "configuration"},
	}
}

func (k0s) uninstaller(agent state.Agent, paths state.Paths) Uninstaller {
	command := []string{agent.Program, "reset"}
	if agent.DataFolder != distros.K0s.DataFolder {
		command = append(command, "--data-dir", agent.DataFolder)
	}
	if paths.KubeletRoot != agent.DataFolder+"/kubelet" {
		command = append(command, "--kubelet-root-dir", paths.KubeletRoot)
	}
	if !agent.Containerd.Exists() {
		command = append(command, "--cri-socket", "remote:unix://"+paths.Socket)
	}
	return Uninstaller{
		Command: shellescape.QuoteCommand(command), Program: agent.Program,
		Erases: []string{agent.DataFolder, paths.KubeletRoot, k0sRunFolder},
	}
}
