package flow_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/internal/distros"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/containers"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/flow"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/flow/cluster"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/flow/host"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/flow/node"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/wipe"
)

var optIn = []model.Code{model.UntestedDistribution}

func untestedNodeCommand(ctx context.Context, w *world, logins *wipe.Logins) (flow.Flow, error) {
	return node.Inspect(ctx, model.Request{Access: w.access(), Names: []string{"node1"}, Policy: model.Policy{Allow: optIn}}, logins)
}

func untestedHostCommand(ctx context.Context, w *world, logins *wipe.Logins) (flow.Flow, error) {
	return host.Inspect(ctx, model.HostRequest{Way: w.wayTo(ctx, "node1", ""), Allow: optIn}, logins)
}

func ofDistributions() []row {
	type snapshot = *node.Snapshot
	type it = *inventory.Node
	k0sWorker := func(n it) {
		n.Object.Status.NodeInfo.KubeletVersion, n.Machine.Parts.Agent.Distribution = "v1+k0s", "k0s"
	}
	// skippingHost has every opt-in, and a Node with these marks, which are its labels and its annotations.
	skippingHost := func(goal model.Goal, image string, marks map[string]string) flow.Decision {
		return removing(func(s snapshot, n it) {
			s.Goal, s.Policy.SkipHost, s.Policy.Allow, n.Machine = goal, true, model.Allowable(), inventory.Machine{}
			n.Object.Labels, n.Object.Annotations, n.Object.Status.NodeInfo.OSImage = marks, marks, image
		})
	}
	k3sServer := map[string]string{"k3s.io/node-args": `["server"]`}
	const drainFirst = "unsupported-host: (1) kubectl teardown drain node1; "
	return []row{
		{"a k0s worker", removing(func(_ snapshot, n it) { k0sWorker(n) }), "untested-distribution: node1 runs k0s"},
		{"a k0s worker, allowed", removing(func(s snapshot, n it) { k0sWorker(n); s.Policy.Allow = optIn }), ""},
		{"a k0s worker's reboot", removing(func(s snapshot, n it) { k0sWorker(n); s.Goal = model.GoalReboot }), "untested-distribution: k0s"},
		{"an agent that its Node does not show", removing(func(_ snapshot, n it) { n.Machine.Parts.Agent.Distribution = "k3s" }), "untested-distribution: k3s"},
		{"an agent that its machine does not show", removing(func(s snapshot, n it) {
			n.Object.Status.NodeInfo.KubeletVersion, s.Policy.Allow = "v1+k3s1", optIn
		}), "unsupported-host: no unit that runs its worker"},
		{"CRI-O", removing(func(_ snapshot, n it) { n.Machine.Paths.Socket = "/run/crio/crio.sock" }), "untested-distribution: /run/crio/crio.sock"},
		{"CRI-O that its machine does not show", removing(func(s snapshot, n it) {
			n.Object.Status.NodeInfo.ContainerRuntimeVersion, s.Policy.Allow = "cri-o://1", optIn
		}), "unsupported-host: is set to containerd"},
		{"a runtime that is down", removing(func(_ snapshot, n it) { n.Machine.Failure = containers.ErrCrictl }), "unsupported-host: start the container runtime"},
		{"a server that only its machine shows", removing(func(_ snapshot, n it) {
			n.Machine.Unsupported, n.Machine.NeedsToolsOf = "it is a server", distros.RKE2
		}), drainFirst},
		{"a MicroK8s worker", removing(func(_ snapshot, n it) {
			n.Object.Labels, n.Machine = map[string]string{"node.kubernetes.io/microk8s-worker": ""}, inventory.Machine{}
		}), drainFirst + "(2) on the machine, microk8s leave"},

		{"an agent, left alone", skippingHost(model.GoalRemove, "", map[string]string{"k3s.io/node-args": `["agent"]`}), ""},
		{"a k3s server", skippingHost(model.GoalRemove, "", k3sServer), drainFirst},
		{"a k3s server's drain", skippingHost(model.GoalDrain, "", k3sServer), ""},
		{"a k3s server's reboot", skippingHost(model.GoalReboot, "", k3sServer), "unsupported-host: reboot it yourself"},
		{"a k0s controller", skippingHost(model.GoalRemove, "", map[string]string{"node.k0sproject.io/role": "control-plane"}), "unsupported-host: k0s etcd leave"},
		{"a MicroK8s voter", skippingHost(model.GoalRemove, "", map[string]string{"microk8s.io/cluster": "true"}), "unsupported-host: microk8s remove-node node1"},
		{"a Talos voter", skippingHost(model.GoalRemove, "Talos (v1.11)", map[string]string{"node-role.kubernetes.io/control-plane": ""}), "unsupported-host: talosctl reset"},

		{"an agent alone", cleaning(func(_ *host.Snapshot, m *inventory.Machine) { m.Parts.Agent.Distribution = "RKE2" }), "untested-distribution: RKE2"},
		{"an agent that is clean", cleaning(func(_ *host.Snapshot, m *inventory.Machine) { m.Parts.Agent.Distribution, m.Survey.Items = "RKE2", nil }), ""},
		{"an agent's backup", cleaning(func(s *host.Snapshot, m *inventory.Machine) {
			m.Parts.Agent.Distribution, s.Allow, s.BackupDir = "RKE2", optIn, "backups"
		}), "unsupported-host: without --backup"},
		{"a cluster on CRI-O", destroying(func(_ *cluster.Snapshot, _, n *cluster.Member) { n.Machine.Paths.Socket = "/crio.sock" }), "untested-distribution: /crio.sock"},
	}
}

func TestNodeOfClusterAPIIsWarnedOfByItsMachine(t *testing.T) {
	for _, goal := range []model.Goal{model.GoalRemove, model.GoalDrain, model.GoalReplace} {
		plan := removing(func(s *node.Snapshot, n *inventory.Node) {
			s.Goal, n.Pods = goal, nil
			n.Object.Annotations = map[string]string{"cluster.x-k8s.io/machine": "pool-x7", "cluster.x-k8s.io/cluster-namespace": "fleet-default"}
		}).Plan
		if got := plan.Warnings; len(plan.Blockers) > 0 || len(got) != 1 || !strings.Contains(got[0].Message, "Machine fleet-default/pool-x7") {
			t.Errorf("%q: %+v, with %+v", goal, got, plan.Blockers)
		}
	}
}

func TestAgentLosesItsSecretAndIsToldHowToUninstall(t *testing.T) {
	inFakeTime(t, func(t *testing.T) {
		w := newWorld(t)
		inLayout(k3sAgent)(w)
		summary, err := w.finish(untestedNodeCommand)
		if err != nil || len(w.api.secrets) > 0 {
			t.Fatalf("%v, with %v", err, w.api.secrets)
		}
		got := fmt.Sprint(summary.Outcomes[0].Kept, summary.Outcomes[0].Notes)
		for _, want := range []string{
			"{/srv/k3s/storage local-path volumes}", "env K3S_DATA_DIR=/srv/k3s /usr/local/bin/k3s-agent-uninstall.sh",
			"would delete what was kept in /srv/k3s/storage, ", podData + ".", "Nothing is mounted",
		} {
			if !strings.Contains(got, want) {
				t.Errorf("%q is not in %s", want, got)
			}
		}
	})
}

func TestUserWhoMayNotDeleteTheNodesPasswordIsToldThatItStays(t *testing.T) {
	inFakeTime(t, func(t *testing.T) {
		w := newWorld(t)
		inLayout(k3sAgent)(w)
		w.api.forbidsSecrets = true
		summary, err := w.finish(untestedNodeCommand)
		if err != nil || w.api.node("node1") != nil {
			t.Fatalf("the Node should be gone: %v", err)
		}
		const want = "You may not delete the Secret kube-system/node1.node-password.k3s."
		if notes := fmt.Sprint(summary.Outcomes[0].Notes); !strings.Contains(notes, want) {
			t.Errorf("%q is not in %s", want, notes)
		}
	})
}

func TestAgentThatDiffersIsRefusedBeforeAnyChange(t *testing.T) {
	const dropIn = "/etc/rancher/k3s/config.yaml.d/last.yml"
	for want, file := range map[string][2]string{
		"it is a server of k3s":                           {"/srv/k3s/server/token", ""},
		"also has /etc/kubernetes/kubelet.conf":           {kubeletConf, ""},
		"lacks /moved/agent/kubelet.kubeconfig":           {dropIn, "data-dir: /moved"},
		"lacks /moved/pods":                               {dropIn, "kubelet-arg: root-dir=/moved"},
		`its data folder, "/", is not a plain`:            {dropIn, "data-dir: /"},
		`its data folder, "/my data", is not a plain`:     {dropIn, "data-dir: /my data"},
		"its kubelet has another kubeconfig":              {dropIn, "kubelet-arg: [kubeconfig=/mine]"},
		"with --docker":                                   {dropIn, "docker: true"},
		"configuration file " + dropIn + " is not valid ": {dropIn, "token: [secret"},
	} {
		inFakeTime(t, func(t *testing.T) {
			w := newWorld(t)
			inLayout(k3sAgent)(w)
			w.machines["node1"].write(file[0], file[1])
			_, err := w.finish(untestedNodeCommand)
			refusal, isRefused := errors.AsType[*model.BlockedError](err)
			if !isRefused || refusal.Blockers[0].Code != model.UnsupportedHost || !strings.Contains(err.Error(), want) || len(w.changes) > 0 {
				t.Errorf("want %q, got %v, after %q", want, err, w.changes)
			}
		})
	}
}
