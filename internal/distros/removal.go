package distros

import (
	"fmt"
	"strings"
)

// RemovalSteps is a hint that says how the distribution's own tools remove a server, or any node of MicroK8s or
// Talos. None of those tools waits for a drain, so that comes first.
func (d Distribution) RemovalSteps(node, address string) string {
	const checkQuorum = "save a snapshot, and check that the other servers alone are a healthy majority of etcd"
	deleteNode := "kubectl delete node " + node
	steps := []string{"kubectl teardown drain " + node}
	switch d {
	case K3s:
		// A server that still runs when its member goes can join again by itself.
		steps = append(steps, checkQuorum,
			"on the machine, systemctl disable --now k3s",
			deleteNode+", which removes its etcd member",
			"on the machine, k3s-uninstall.sh, which erases its local volumes and snapshots")
	case RKE2:
		// Its etcd is a static pod, which outlives the unit.
		steps = append(steps, checkQuorum,
			"on the machine, systemctl disable --now rke2-server, and rke2-killall.sh",
			deleteNode+", which removes its etcd member",
			"on the machine, rke2-uninstall.sh, which erases its data folder with the snapshots")
	case K0s:
		steps = append(steps, checkQuorum, deleteNode,
			"kubectl delete controlnode "+node,
			"on the machine, k0s etcd leave",
			"there too, k0s stop, then k0s reset, which erases its data folder, and a reboot")
	case MicroK8s:
		steps = append(steps, "on the machine, microk8s leave", "on a node that stays, microk8s remove-node "+node)
	case Talos:
		steps = append(steps,
			"talosctl reset --nodes "+address+", which leaves etcd, wipes the system disk and powers off",
			"once it is down, "+deleteNode)
	}
	for i, step := range steps {
		steps[i] = fmt.Sprintf("(%d) %s", i+1, step)
	}
	return "in this order: " + strings.Join(steps, "; ")
}
