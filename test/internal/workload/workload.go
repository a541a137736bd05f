// Package workload writes the manifests of what runs on the lab's workers.
package workload

import (
	"fmt"
	"strings"
)

// Idle is a container that does nothing, and stops at once when it is asked to. fields are added to it.
func Idle(fields ...string) string {
	return "{" + strings.Join(append([]string{
		"name: main", "image: lab.internal/busybox:1", `command: [sh, -c, "trap exit TERM; sleep 2147483647 & wait"]`,
	}, fields...), ", ") + "}"
}

// Preferring is a pod's affinity for a node that it can live without.
func Preferring(node string) string {
	return fmt.Sprintf("affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100, "+
		"preference: {matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%s]}]}}]}}", node)
}

// Pod is a bare pod on a node. spec is the fields of its spec.
func Pod(name, node, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {nodeName: %s, %s}}\n", name, node, spec)
}

// Controller is a Deployment, StatefulSet or DaemonSet whose pods are labelled app=NAME.
// fields are those of its own spec, each with a comma after it, and podSpec those of its pods'.
func Controller(kind, name, fields, podSpec string) string {
	return fmt.Sprintf("---\n{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {%s selector: {matchLabels: {app: %[2]s}}, "+
		"template: {metadata: {labels: {app: %[2]s}}, spec: {%[4]s}}}}\n", kind, name, fields, podSpec)
}

// Budget keeps one pod of the app available.
func Budget(app string) string {
	return fmt.Sprintf("---\n{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %s}, "+
		"spec: {minAvailable: 1, selector: {matchLabels: {app: %[1]s}}}}\n", app)
}

// Debug is the bare pod that someone left on node1.
func Debug() string { return Pod("debug", "node1", "containers: ["+Idle()+"]") }

// Everyday is what any worker has after a while: a Deployment with a secret, a DaemonSet that
// mounts the host's folders, a finished Job, and a bare pod.
func Everyday() string {
	return "---\n{apiVersion: v1, kind: Secret, metadata: {name: web}, stringData: {key: value}}\n" +
		Controller("Deployment", "web", "replicas: 3,", Preferring("node1")+", volumes: [{name: s, secret: {secretName: web}}], containers: ["+
			Idle("volumeMounts: [{name: s, mountPath: /secret}, {name: s, mountPath: /key, subPath: key}]")+"]") +
		Controller("DaemonSet", "agent", "", "volumes: [{name: r, hostPath: {path: /}}, {name: l, hostPath: {path: /var/log}}, "+
			"{name: k, hostPath: {path: /var/lib/kubelet}}, {name: p, hostPath: {path: /var/lib/kubelet/pods}}], containers: ["+
			Idle("volumeMounts: [{name: r, mountPath: /host}, {name: l, mountPath: /logs}, {name: p, mountPath: /pods}, "+
				"{name: k, mountPath: /kubelet, mountPropagation: HostToContainer}]")+"]") +
		"---\n{apiVersion: batch/v1, kind: Job, metadata: {name: once}, spec: {template: {spec: {nodeName: node1, restartPolicy: Never, " +
		"containers: [{name: main, image: \"lab.internal/busybox:1\", command: [\"true\"]}]}}}}\n" +
		Debug()
}

// AwaitEveryday is a script, for a host that has kubectl, that waits until Everyday runs.
const AwaitEveryday = `kubectl rollout status --timeout 3m deployment/web daemonset/agent
kubectl wait --timeout 3m --for condition=Complete job/once
kubectl wait --timeout 3m --for condition=Ready pod/debug`
