package host

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/shell"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/state"
)

const kubeletKubeconfig = "/etc/kubernetes/kubelet.conf"

type kubelet struct {
	installed, active bool
	unsupported       string
	paths             state.Paths
}

const (
	unitScript = `systemctl show kubelet.service -p LoadState -p ActiveState -p ExecStart -p Environment`
	// systemd's own process stands in for the kubelet's until it has called exec.
	commandLineScript = `pid=$(systemctl show kubelet.service -p MainPID --value)
! grep -qsx kubelet /proc/$pid/comm || cat /proc/$pid/cmdline 2>/dev/null || :`
	environmentScript = `systemctl show kubelet.service -p EnvironmentFiles | sed -n 's/^EnvironmentFiles=\(.*\) (.*/\1/p' |
while read -r file; do [ ! -f "$file" ] || { cat "$file"; echo; }; done`
	strayKubeletScript = `grep -lsx kubelet /proc/[0-9]*/comm || :`
)

// readKubelet takes the flags from the running process, else from its unit.
func (h *Host) readKubelet(ctx context.Context) (kubelet, error) {
	var unit, commandLine, environment, strays string
	err := h.ask(ctx, question{unitScript, &unit}, question{commandLineScript, &commandLine},
		question{environmentScript, &environment}, question{strayKubeletScript, &strays})
	if err != nil {
		return kubelet{}, err
	}
	k := kubelet{installed: property(unit, "LoadState") == "loaded", active: property(unit, "ActiveState") == "active", paths: state.DefaultPaths}
	if !k.installed {
		if strays != "" {
			k.unsupported = "its kubelet is not the systemd unit kubelet.service"
		}
		return k, nil
	}
	args := records(commandLine)
	if len(args) == 0 {
		args = unitArguments(unit, environment)
	}
	if kubeconfig := flagValue(args, "kubeconfig"); kubeconfig != kubeletKubeconfig {
		k.unsupported = fmt.Sprintf("kubeadm did not set up its kubelet, whose --kubeconfig is %q", kubeconfig)
		return k, nil
	}
	var content string
	if err := h.ask(ctx, question{readIfPresent(flagValue(args, "config")), &content}); err != nil {
		return k, err
	}
	var config struct {
		PodLogs  string `yaml:"podLogsDir"`
		Endpoint string `yaml:"containerRuntimeEndpoint"`
	}
	if err := yaml.Unmarshal([]byte(content), &config); err != nil {
		k.unsupported = "its kubelet's configuration file is not valid YAML"
	}
	endpoint := strings.TrimPrefix(cmp.Or(flagValue(args, "container-runtime-endpoint"), config.Endpoint, k.paths.Socket), "unix://")
	k.paths.KubeletRoot = path.Clean(cmp.Or(flagValue(args, "root-dir"), k.paths.KubeletRoot))
	k.paths.Certificates = path.Clean(cmp.Or(flagValue(args, "cert-dir"), k.paths.Certificates))
	k.paths.PodLogs = path.Clean(cmp.Or(config.PodLogs, k.paths.PodLogs))
	if k.paths.Socket = path.Clean(endpoint); !strings.Contains(endpoint, "containerd") {
		k.unsupported = fmt.Sprintf("its container runtime, at %s, is not containerd", endpoint)
	}
	return k, nil
}

// property reads a line of `systemctl show`.
func property(shown, name string) string {
	for line := range strings.SplitSeq(shown, "\n") {
		if value, found := strings.CutPrefix(line, name+"="); found {
			return value
		}
	}
	return ""
}

var (
	unitCommand      = regexp.MustCompile(`argv\[\]=(.*?) ; ignore_errors=`)
	inlineAssignment = regexp.MustCompile(`"(\w+)=([^"]*)"|(\w+)=(\S*)`)
	fileAssignment   = regexp.MustCompile(`(?m)^\s*(\w+)=["']?(.*?)["']?\s*$`)
)

// unitArguments expands ExecStart as systemd would: a file's variable wins over the unit's.
func unitArguments(unit, environmentFiles string) []string {
	variables := map[string]string{}
	for _, match := range inlineAssignment.FindAllStringSubmatch(property(unit, "Environment"), -1) {
		variables[match[1]+match[3]] = match[2] + match[4]
	}
	for _, match := range fileAssignment.FindAllStringSubmatch(strings.ReplaceAll(environmentFiles, "\\\n", ""), -1) {
		variables[match[1]] = match[2]
	}
	match := unitCommand.FindStringSubmatch(property(unit, "ExecStart"))
	if match == nil {
		return nil
	}
	return strings.Fields(os.Expand(match[1], func(name string) string { return variables[name] }))
}

// flagValue gives the last value, which is the one that counts.
func flagValue(args []string, name string) (value string) {
	for i, arg := range args {
		key, inline, hasInline := strings.Cut(arg, "=")
		switch {
		case strings.ReplaceAll(key, "_", "-") != "--"+name:
		case hasInline:
			value = inline
		case i+1 < len(args):
			value = args[i+1]
		}
	}
	return value
}

// StopKubelet also removes its credentials, or a reboot would register the Node again. The unit
// stays enabled: kubeadm join does not enable it, and the node would die at its next reboot.
func (h *Host) StopKubelet(ctx context.Context) error {
	const stop shell.Script = `[ "$(systemctl show kubelet.service -p LoadState --value)" != loaded ] || systemctl stop kubelet.service`
	if _, err := h.shell.Do(ctx, stop); err != nil {
		return err
	}
	return h.deleteFrom(ctx, state.Folder.HoldsCredentials)
}
