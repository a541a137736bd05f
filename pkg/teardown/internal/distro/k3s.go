package distro

import (
	"cmp"
	"context"
	"path"
	"slices"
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
	// k3sRunFolder is RKE2's too.
	k3sRunFolder = "/run/k3s"
	// nodeFolder holds the node's password. That stays, since it fits whether or not the cluster still has its hash.
	nodeFolder = "/etc/rancher/node"
)

// k3s is a k3s agent. RKE2 is built on its code, and has the same layout under another name.
type k3s struct {
	distros.Distribution
	// programs is the folder, in the data folder, that it unpacks containerd into.
	programs string
}

func newK3s() k3s { return k3s{distros.K3s, "data/current/bin"} }

func (k k3s) distribution() distros.Distribution { return k.Distribution }

func (k3s) subcommands() (worker string, server []string) { return "agent", []string{"server"} }

func (k k3s) configFolder() string { return "/etc/rancher/" + k.Program }

// variable gives the full name of one in its environment, such as K3S_URL.
func (k k3s) variable(suffix string) string { return strings.ToUpper(k.Program) + "_" + suffix }

func (k k3s) read(ctx context.Context, conn *remote.Conn, unit systemd.Unit) (setup, error) {
	flags := parseFlags(unit.Args)
	// For this one setting, the environment wins over the flag.
	config := cmp.Or(unit.Variable(k.variable("CONFIG_FILE")), flags.last("config"), k.configFolder()+"/config.yaml")
	if strings.Contains(config, "://") {
		return setup{oddity: "takes its configuration from a URL"}, nil
	}
	files, err := configFiles(ctx, conn, unit.Absolute(config))
	if err != nil {
		return setup{}, err
	}
	var merged settings
	for _, file := range files {
		content, err := conn.Do(ctx, remote.ReadFiles.With(file))
		if err != nil {
			return setup{}, err
		}
		var invalid error
		merged, invalid = merged.withFile(content)
		if invalid != nil {
			found := k.setUp(unit, flags)
			found.oddity = "its configuration file " + file + " is not valid YAML"
			return found, nil
		}
	}
	found := k.setUp(unit, slices.Concat(merged, flags))
	return found, k.findPrograms(ctx, conn, &found.agent.Containerd)
}

// configFiles gives the file and then its drop-ins, by name.
func configFiles(ctx context.Context, conn *remote.Conn, config string) ([]string, error) {
	names, err := conn.List(ctx, remote.ListNames.With(config+".d"))
	files := []string{config}
	for _, name := range slices.Sorted(slices.Values(names)) {
		if slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(path.Ext(name))) {
			files = append(files, config+".d/"+name)
		}
	}
	return files, err
}

// setUp takes the settings of the files and the command line, which win over the unit's environment.
func (k k3s) setUp(unit systemd.Unit, s settings) setup {
	data := unit.Absolute(cmp.Or(s.last("data-dir"), unit.Variable(k.variable("DATA_DIR")), k.DataFolder))
	found := setup{
		agent:       state.Agent{DataFolder: data, Kubeconfig: data + "/agent/kubelet.kubeconfig"},
		server:      cmp.Or(s.last("server"), unit.Variable(k.variable("URL"))),
		serverFiles: []string{data + "/server/db", data + "/server/tls", data + "/server/token"},
	}
	const ownSocket = k3sRunFolder + "/containerd/containerd.sock"
	socket := cmp.Or(s.last("container-runtime-endpoint"), ownSocket)
	if socket == ownSocket {
		programs := path.Join(data, k.programs)
		found.agent.Containerd = state.Containerd{
			Programs: programs, Ctr: programs + "/ctr", Config: data + "/agent/etc/containerd/config.toml",
			Root: data + "/agent/containerd", State: path.Dir(ownSocket),
		}
	}
	args := []string{
		"kubelet", "--kubeconfig=" + found.agent.Kubeconfig, "--config-dir=" + data + "/agent/etc/kubelet.conf.d",
		"--container-runtime-endpoint=" + socket,
		"--hostname-override=" + cmp.Or(s.last("node-name"), unit.Variable(k.variable("NODE_NAME"))),
	}
	for _, arg := range s.all("kubelet-arg") {
		args = append(args, "--"+strings.TrimLeft(arg, "-"))
	}
	found.kubelet = program.Program{Args: args, Dir: unit.Dir}
	switch {
	case s.isOn("docker"):
		found.oddity = "with --docker, whose CRI socket goes with the unit"
	case s.isOn("rootless"):
		found.oddity = "with --rootless"
	}
	return found
}

// findPrograms follows k3s, which unpacks nothing into its data folder if the default one has the programs already.
func (k k3s) findPrograms(ctx context.Context, conn *remote.Conn, containerd *state.Containerd) error {
	if !containerd.Exists() {
		return nil
	}
	usual := path.Join(k.DataFolder, k.programs)
	present, err := conn.List(ctx, remote.ListExisting.With(containerd.Programs, usual))
	if slices.Equal(present, []string{usual}) {
		containerd.Programs = usual
		containerd.Ctr = usual + "/ctr"
	}
	return err
}

func (k k3s) folders(agent state.Agent) []state.Folder {
	own := agent.DataFolder + "/agent"
	credentials := `(client|server)-ca\.crt|(kubelet|kubeproxy|` + k.Program + `controller)\.kubeconfig|` +
		`(serving-kubelet|client-(kubelet|kube-proxy|` + k.Program + `-controller))\.(crt|key)`
	return []state.Folder{
		state.Known(agent.DataFolder, ""),
		state.Known(own, "").WithCredentials(credentials),
		state.Known(own+"/pod-manifests", ""),
		// The list of servers would lead the agent back to the old cluster.
		state.Holding(own+"/etc", k.Program+`(-api-server)?-agent-load-balancer\.json|crictl\.yaml|resolv\.conf`),
		state.Transient(own+"/etc/flannel", `net-conf\.json`),
		state.Known(own+"/etc/kubelet.conf.d", `00-`+k.Program+`-defaults\.conf|10-cli-config\.conf|20-cli-config-dir`),
	}
}

func (k k3s) kept(agent state.Agent) []model.Kept {
	data := agent.DataFolder
	return []model.Kept{
		{Path: data + "/storage", Reason: "local-path volumes"},
		{Path: data + "/agent/containerd", Reason: "images"},
		{Path: data + "/agent/images", Reason: "air-gap archives"},
		{Path: data + "/data", Reason: "programs"},
		{Path: k.configFolder(), Reason: "configuration"},
		{Path: data + "/agent/etc/containerd", Reason: "configuration"},
		{Path: nodeFolder, Reason: "the node's password"},
	}
}

func (k k3s) uninstaller(agent state.Agent, _ state.Paths) Uninstaller {
	return k.script(agent, strings.TrimSuffix(agent.Unit, ".service")+"-uninstall.sh")
}

// script is an uninstaller that lies beside the program. It learns of another data folder only from a variable.
func (k k3s) script(agent state.Agent, name string) Uninstaller {
	script := path.Join(path.Dir(agent.Program), name)
	command := []string{script}
	if agent.DataFolder != k.DataFolder {
		command = []string{"env", k.variable("DATA_DIR") + "=" + agent.DataFolder, script}
	}
	return Uninstaller{
		Command: shellescape.QuoteCommand(command), Program: script,
		Erases: []string{agent.DataFolder, state.DefaultPaths.KubeletRoot, k.configFolder(), k3sRunFolder},
	}
}
