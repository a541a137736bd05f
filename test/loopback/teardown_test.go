//go:build loopback

package loopback

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/shell"
)

// There is no kubelet here, so a test writes the objects that kubelets and controllers would.
// Every teardown has --skip-host, or is refused before it would log in anywhere.

// create makes objects, with the status that each is written with.
func (u *user) create(objects ...string) {
	u.t.Helper()
	u.write("objects", strings.Join(objects, "\n---\n"))
	expect.OK(u.t, u.sh("kubectl create -f objects"))
	for _, object := range objects {
		if strings.Contains(object, "status:") && !strings.Contains(object, "kind: Node,") {
			expect.OK(u.t, u.Feeding(object).Script(u.t.Context(), "kubectl apply --server-side --force-conflicts --subresource status -f -"))
		}
	}
}

// node is Ready, with one CPU. spec and status are more fields, each with a comma after it.
func node(name, labels, spec, status string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {%s}}, spec: {%s}, "+
		"status: {%s allocatable: {cpu: 1, pods: 110}, conditions: [{type: Ready, status: 'True'}]}}", name, labels, spec, status)
}

// pod is running. controller is a kind or "", and spec is more fields, each with a comma after it.
func pod(name, node, controller, spec string) string {
	if controller != "" {
		controller = fmt.Sprintf("{apiVersion: apps/v1, kind: %s, name: owner, uid: owner, controller: true}", controller)
	}
	if !strings.Contains(spec, "containers:") {
		spec += " containers: [{name: c, image: i}],"
	}
	return fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {app: %[1]s}, ownerReferences: [%s]}, spec: {%s nodeName: %s}, "+
		"status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}", name, controller, spec, node)
}

func budget(name, app, spec, status string) string {
	return fmt.Sprintf("{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %s}, spec: {%s, selector: {matchLabels: {app: %s}}}, "+
		"status: {observedGeneration: 1, %s}}", name, spec, app, status)
}

func (u *user) teardown(args ...string) shell.Result {
	return u.kubectl(append([]string{"teardown", "node", "--skip-host", "--yes"}, args...)...)
}

// blockers expects a refusal, and gives "CODE OBJECT" for each.
func (u *user) blockers(args ...string) []string {
	u.t.Helper()
	type document struct {
		Blockers []struct{ Code, Node, Object, Message, Hint string }
	}
	var found []string
	for _, b := range expect.JSON[document](u.t, expect.Exit(u.t, u.teardown(append(args, "-o", "json")...), 3)).Blockers {
		found = append(found, b.Code+" "+b.Object)
		expect.Equal(u.t, b.Message != "" && b.Hint != "", true)
	}
	return found
}

func TestPreflightFindsEveryBlockerAtOnce(t *testing.T) {
	u := newUser(t).underRace()
	// What fits elsewhere depends on every node, so this test has a cluster of its own.
	u.ownCluster()
	cpu := func(amount string) string {
		return "containers: [{name: c, image: i, resources: {requests: {cpu: " + amount + "}}}],"
	}
	u.create(
		node("old", "disk: ssd", "", ""), node("spare", "", "", ""), node("tainted", "disk: ssd", "taints: [{key: gpu, effect: NoSchedule}]", ""),
		pod("resident", "spare", "ReplicaSet", cpu("300m")),
		pod("bare", "old", "", ""),
		pod("cache", "old", "ReplicaSet", "volumes: [{name: v, emptyDir: {}}],"),
		pod("agent", "old", "DaemonSet", "volumes: [{name: v, emptyDir: {}}],"),
		strings.Replace(pod("finished", "old", "", "volumes: [{name: v, emptyDir: {}}],"), "Running", "Succeeded", 1),
		strings.Replace(pod("mirror", "old", "", ""), "labels:", "annotations: {kubernetes.io/config.mirror: x}, labels:", 1),
		pod("never", "old", "StatefulSet", ""), budget("all", "never", "minAvailable: 1", "expectedPods: 1, currentHealthy: 1, desiredHealthy: 1, disruptionsAllowed: 0"),
		pod("later", "old", "ReplicaSet", ""), budget("some", "later", "minAvailable: 1", "expectedPods: 2, currentHealthy: 1, desiredHealthy: 1, disruptionsAllowed: 0"),
		pod("twice", "old", "ReplicaSet", ""), budget("one", "twice", "maxUnavailable: 1", ""), budget("two", "twice", "maxUnavailable: 1", ""),
		pod("big", "old", "ReplicaSet", cpu("600m")), pod("second", "old", "ReplicaSet", cpu("500m")),
		pod("picky", "old", "ReplicaSet", "nodeSelector: {disk: ssd},"),
		pod("tolerant", "old", "ReplicaSet", "nodeSelector: {disk: ssd}, tolerations: [{key: gpu, operator: Exists}],"),
		"{apiVersion: v1, kind: PersistentVolume, metadata: {name: pv}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], local: {path: /var/data}, "+
			"claimRef: {namespace: default, name: data}, nodeAffinity: {required: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [old]}]}]}}}, status: {phase: Bound}}",
	)
	const state = "kubectl get nodes,pods -o jsonpath='{.items[*].metadata.resourceVersion}'"
	before := expect.OK(t, u.sh(state))

	expect.Equal(t, u.blockers("old", "odl"), []string{
		"unmanaged-pod default/bare", "emptydir-data default/cache", "local-volume default/data", "node-not-found odl",
		"disruption-budget default/never", "disruption-budget default/twice", "no-capacity default/second", "no-capacity default/picky",
	})
	expect.Exit(t, u.teardown("old"), 3, "error: old cannot be torn down yet; nothing was changed", "default/bare would not be recreated",
		"default/second fits no other node (1 short of cpu, 1 tainted)", "default/data lives in /var/data on old", "--allow local-volume")
	lifted := []string{"old", "--force", "--delete-emptydir-data", "--disable-eviction", "--allow", "local-volume,no-capacity"}
	expect.OK(t, u.teardown(append(lifted, "--dry-run", "--verbose")...), "default/bare", "accept  local-volume", "Nothing blocks this")
	// What two nodes hold must fit without either.
	expect.Contains(t, strings.Join(u.blockers("old", "spare"), "\n"), "no-capacity default/big", "no-capacity default/resident")
	expect.Equal(t, expect.OK(t, u.sh(state)), before)

	expect.OK(t, u.teardown(append(lifted, "--grace-period", "0")...), "old is out of the cluster")
	expect.Equal(t, expect.OK(t, u.sh("kubectl get nodes,pods -o name")), "node/spare\nnode/tainted\npod/agent\npod/mirror\npod/resident")
}

func TestMistypedNodeIsRefusedUnlessThisWorkstationRemovedIt(t *testing.T) {
	u := newUser(t)
	u.create(node("typo-worker", "pool: typo", "", ""))
	expect.Error(t, u.teardown("typo-wroker"), 3, `node-not-found: there is no Node named "typo-wroker"`, "the closest names are typo-worker")
	expect.Error(t, u.teardown("-l", "pool=tpyo"), 3, "no Node matches pool=tpyo", "--ignore-not-found")
	expect.OK(t, u.teardown("typo-wroker", "--ignore-not-found"), "is not in the cluster")
	expect.OK(t, u.teardown("node/typo-worker"))
	expect.OK(t, u.teardown("typo-worker"), "typo-worker was torn down on")
	expect.OK(t, u.teardown("-l", "pool=typo"), "typo-worker was torn down on")
	expect.Error(t, u.with("XDG_STATE_HOME="+u.path("elsewhere")).teardown("typo-worker"), 3, "node-not-found", "--ignore-not-found")
}

func TestBadTeardownUsageExits2(t *testing.T) {
	u := newUser(t)
	for line, cause := range map[string]string{
		"node1":                                  `"node1" is not a command`,
		"node --yes":                             "no node is named",
		"node a":                                 "no terminal to confirm on",
		"host a":                                 "no terminal to confirm on",
		"node a -l b --yes":                      "both names and -l",
		"node -l ' ' --yes":                      "is not a label selector",
		"node a --yes --allow unsafe-mount":      `cannot accept "unsafe-mount"`,
		"node a --yes --parallel 0":              "at least 1",
		"node a --yes --timeout 0":               "above zero",
		"node a b --yes --ssh-host c":            "which node it is for",
		"node a --yes --ssh-host b=c":            "not among the nodes",
		"node a --yes --ssh-host=-oProxyJump":    `starts with "-"`,
		"cluster --yes":                          "needs --confirm ID",
		"cluster --confirm prod":                 "8 hexadecimal digits",
		"cluster --dry-run --backup ''":          "the path is empty",
		"cluster --dry-run --install-dir absent": "absent is not a folder",
		"cluster --dry-run --ssh-host =a":        "names no node",
		"verify":                                 "DEST is missing",
		"verify 'a;b'":                           "is not valid",
	} {
		expect.Error(t, u.sh("kubectl teardown "+line), 2, cause, "")
	}
}

func TestUnsupportedNodesAreRefusedByWhatTheyReport(t *testing.T) {
	u := newUser(t)
	for name, test := range map[string]struct{ info, code, hint string }{
		"k3s":     {"kubeletVersion: v1.34.1+k3s1", "untested-distribution", "--allow untested-distribution"},
		"rke2":    {"kubeletVersion: v1.34.1+rke2r1", "untested-distribution", "--allow untested-distribution"},
		"k0s":     {"kubeletVersion: v1.34.1+k0s", "untested-distribution", "--allow untested-distribution"},
		"crio":    {"containerRuntimeVersion: 'cri-o://1.34'", "untested-distribution", "--allow untested-distribution"},
		"talos":   {"osImage: Talos (v1.11.0)", "unsupported-host", "talosctl reset"},
		"windows": {"operatingSystem: windows", "unsupported-host", "--skip-host"},
	} {
		u.create(node(name, "", "", "nodeInfo: {"+test.info+"},"))
		expect.Exit(t, u.kubectl("teardown", "node", name, "--yes", "--ssh-host", closedPort), 3, test.code, name+" runs", test.hint)
		expect.OK(t, u.teardown(name))
	}
}

func TestEachMissingPermissionIsNamed(t *testing.T) {
	u := newUser(t)
	u.create(node("guarded", "", "", ""), pod("guarded", "guarded", "", ""))
	expect.OK(t, u.sh(`kubectl create clusterrole looker --verb get,list --resource nodes,pods,namespaces,poddisruptionbudgets
		kubectl create clusterrolebinding looker --clusterrole looker --user looker`))
	expect.Eventually(t, func() error { return u.sh("kubectl auth can-i list pods --as looker").Err() })
	expect.Equal(t, u.blockers("guarded", "--force", "--as", "looker"), []string{
		"forbidden list persistentvolumes", "forbidden patch nodes/guarded", "forbidden delete nodes/guarded",
		"forbidden watch pods", "forbidden create pods/eviction in default",
	})
}

func TestDeadNodeGoesWithoutWaitingOnceItIsFenced(t *testing.T) {
	u := newUser(t)
	u.create(strings.Replace(node("dead", "", "", ""), "'True'", "Unknown", 1), pod("dead-0", "dead", "StatefulSet", ""))
	expect.Error(t, u.teardown("dead", "--allow", "no-capacity"), 3, "node-unfenced: dead is not Ready, and may still be running default/dead-0", "--allow node-unfenced")
	expect.OK(t, u.teardown("dead", "--allow", "no-capacity,node-unfenced", "--via", "bastion"), "evicted  1 pod", "kubectl teardown host dead")
	expect.Equal(t, u.loginsTo(u.bastion, api.Address), 1)
	expect.Exit(t, u.kubectl("get", "node", "dead"), 1, "NotFound")
}
