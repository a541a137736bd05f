package rules

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-belay/belay/internal/suggest"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/drain"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
)

// Forbidden takes the permissions that are missing.
func Forbidden(denied []string) []model.Blocker {
	var blockers []model.Blocker
	for _, permission := range denied {
		blockers = append(blockers, one(model.Forbidden, "", permission, "you may not "+permission,
			"use a context that may, such as the cluster's admin")...)
	}
	return blockers
}

// Unmatched takes a selector that chooses no Node.
func Unmatched(selector string) []model.Blocker {
	return one(model.NodeNotFound, "", selector, "no Node matches "+selector,
		"check the labels with kubectl get nodes --show-labels, or --ignore-not-found")
}

// NotFound suggests the closest of the cluster's other Nodes.
func NotFound(name string, others []*corev1.Node) []model.Blocker {
	const mostSuggested = 3
	var names []string
	for _, node := range others {
		names = append(names, node.Name)
	}
	hint := "--ignore-not-found, if it is gone already"
	if closest := suggest.Closest(strings.ToLower(name), names, mostSuggested); len(closest) > 0 {
		hint = "the closest names are " + strings.Join(closest, ", ") + "; or " + hint
	}
	return one(model.NodeNotFound, name, name, fmt.Sprintf("there is no Node named %q", name), hint)
}

// UnsupportedWithoutMachine is UnsupportedNode for a run that leaves the machines alone.
func UnsupportedWithoutMachine(n inventory.Node, stackedEtcd bool) []model.Blocker {
	if blockers := foreignControlPlane(n); len(blockers) > 0 {
		return blockers
	}
	_, hasStaticPod := n.StaticPod(inventory.APIServer)
	if !n.IsControlPlane() || hasStaticPod || stackedEtcd {
		return nil
	}
	return one(model.UnsupportedHost, n.Name, n.Name,
		n.Name+" is a control plane without kubeadm's static pods, so only its machine can show how its etcd runs",
		"run again without --skip-host, or "+ownTools)
}

// Unfenced guards against two writers, where a machine is left alone: a silent node may still be running
// what is about to be started elsewhere.
func Unfenced(n inventory.Node) []model.Blocker {
	const hint = "cut its power, then --allow node-unfenced"
	if drain.IsReady(n.Object) {
		return nil
	}
	for _, p := range n.Pods {
		if drain.ControllerKind(p) == drain.StatefulSet && !drain.Finished(p) {
			name := drain.Name(p)
			return one(model.NodeUnfenced, n.Name, name, n.Name+" is not Ready, and may still be running "+name, hint)
		}
	}
	if attached := n.Object.Status.VolumesAttached; len(attached) > 0 {
		name := string(attached[0].Name)
		return one(model.NodeUnfenced, n.Name, name, n.Name+" is not Ready, and may still be writing to "+name, hint)
	}
	return nil
}

// BackupImpossible takes the reason.
func BackupImpossible(dir, reason string) []model.Blocker {
	return one(model.BackupImpossible, "", dir, reason,
		"save etcd with kubectl teardown backup, or yourself, then run again without --backup")
}
