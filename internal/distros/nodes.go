package distros

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

const (
	k0sRoleLabel        = "node.k0sproject.io/role"
	microK8sLabel       = "microk8s.io/cluster"
	microK8sWorkerLabel = "node.kubernetes.io/microk8s-worker"
	microK8sServerLabel = "node.kubernetes.io/microk8s-controlplane"
	talosLabels         = "talos.dev/owned-labels"
)

// OfNode goes by what a Node says of itself.
func OfNode(node *corev1.Node) Distribution {
	info := node.Status.NodeInfo
	_, tag, _ := strings.Cut(info.KubeletVersion, "+")
	switch {
	case strings.HasPrefix(info.OSImage, Talos.Name):
		return Talos
	case strings.HasPrefix(tag, K3s.Program), hasAny(node.Annotations, K3s.argsAnnotation()):
		return K3s
	case strings.HasPrefix(tag, RKE2.Program), hasAny(node.Annotations, RKE2.argsAnnotation()):
		return RKE2
	case strings.HasPrefix(tag, K0s.Program), hasAny(node.Labels, k0sRoleLabel):
		return K0s
	case hasAny(node.Labels, microK8sLabel, microK8sWorkerLabel, microK8sServerLabel):
		return MicroK8s
	}
	return Distribution{}
}

// IsServer looks for a distribution's own signs that a Node's machine may hold the datastore. The usual
// role labels are not enough: MicroK8s sets none, and anyone can take one off.
func IsServer(node *corev1.Node) bool {
	switch d := OfNode(node); d {
	case K3s, RKE2:
		var args []string
		_ = json.Unmarshal([]byte(node.Annotations[d.argsAnnotation()]), &args) // it is only one of the signs
		return slices.Index(args, "server") == 0 || hasAny(node.Annotations, "etcd."+d.Program+".cattle.io/node-name")
	case K0s:
		return node.Labels[k0sRoleLabel] == "control-plane"
	case MicroK8s:
		// A node joins as a member of the datastore, unless it is told to be a worker.
		return !hasAny(node.Labels, microK8sWorkerLabel) || hasAny(node.Labels, microK8sServerLabel)
	case Talos:
		return strings.Contains(node.Annotations[talosLabels], "node-role.kubernetes.io/control-plane")
	default:
		return false
	}
}

// argsAnnotation lists the arguments that k3s or RKE2 was started with.
func (d Distribution) argsAnnotation() string { return d.Program + ".io/node-args" }

func hasAny(marks map[string]string, keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool {
		_, has := marks[key]
		return has
	})
}

// PasswordSecret names the Secret in kube-system that holds the hash of a node's password, or is "".
func (d Distribution) PasswordSecret(node string) string {
	if !d.HasNodePassword {
		return ""
	}
	return strings.ToLower(node) + ".node-password." + d.Program
}
