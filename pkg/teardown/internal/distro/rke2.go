package distro

import (
	"context"
	"strings"

	"github.com/kubectl-belay/belay/internal/distros"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/state"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/systemd"
)

// rke2 is an RKE2 agent: k3s's layout, with a kubelet that is a program of its own, and kube-proxy as a static pod.
type rke2 struct{ k3s }

func newRKE2() rke2 { return rke2{k3s{distros.RKE2, "bin"}} }

func (r rke2) read(ctx context.Context, conn *remote.Conn, unit systemd.Unit) (setup, error) {
	found, err := r.k3s.read(ctx, conn, unit)
	// An agent joins through a port of its own, beside the API's.
	found.server = strings.Replace(found.server, ":9345", ":6443", 1)
	return found, err
}

func (r rke2) folders(agent state.Agent) []state.Folder {
	return append(r.k3s.folders(agent), state.Known(agent.DataFolder+"/agent/pod-manifests", `kube-proxy\.yaml`))
}

func (r rke2) kept(agent state.Agent) []model.Kept {
	return append(r.k3s.kept(agent),
		model.Kept{Path: agent.DataFolder + "/bin", Reason: "programs"},
		model.Kept{Path: agent.DataFolder + "/server", Reason: "packaged charts"},
		model.Kept{Path: agent.DataFolder + "/agent/logs", Reason: "logs"})
}

func (r rke2) uninstaller(agent state.Agent, _ state.Paths) Uninstaller {
	uninstaller := r.script(agent, "rke2-uninstall.sh")
	uninstaller.Erases = append(uninstaller.Erases,
		nodeFolder, "/etc/cni", "/opt/cni/bin", "/var/lib/cni", "/var/log/pods", "/var/log/containers", "/var/log/calico")
	return uninstaller
}
