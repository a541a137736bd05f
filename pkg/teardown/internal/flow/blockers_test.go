package flow_test

import (
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubectl-belay/belay/internal/rootshell"
	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/containers"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/etcd"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/flow"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/flow/cluster"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/flow/host"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/flow/node"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/journal"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/kube"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/program"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/rules"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/storage"
)

var theCluster = kube.Cluster{UID: clusterUID, CAs: []certs.Pin{"sha256:5ccc7b94"}}

// worker is Ready, and its machine is proved.
func worker(name string) inventory.Node {
	n := inventory.Node{Name: name, Object: readyNode(name)}
	m := &n.Machine
	m.Visited, m.Surveyed, m.KubeletActive = true, true, true
	m.Dest, m.MachineID, m.BootID, m.Credentials.Server = name, "id-"+name, "boot", "https://api"
	m.Survey.Items = []model.Item{{Kind: model.KindKubelet, Name: "kubelet.service"}}
	return n
}

func controlPlane(name string) inventory.Node {
	n := worker(name)
	n.Machine.Parts.ControlPlane = "static-pods"
	n.Machine.ControlPlane.Etcd = program.Program{Args: []string{"etcd"}}
	return n
}

func member(id etcd.ID) etcd.Member {
	return etcd.Member{ID: id, Name: "cp" + id.String(), Healthy: true}
}

// removing changes a snapshot in which nothing blocks: node1 goes, with one pod, and node2 stays.
func removing(change func(s *node.Snapshot, n *inventory.Node)) flow.Decision {
	s := node.Snapshot{Cluster: theCluster, Nodes: []inventory.Node{worker("node1")}, Remaining: []*corev1.Node{readyNode("node2")}}
	s.Nodes[0].Pods = []*corev1.Pod{managedPod("web", "node1")}
	change(&s, &s.Nodes[0])
	return s.Decide()
}

// removingCp1 is removing for one of three control planes.
func removingCp1(change func(s *node.Snapshot, planes *node.ControlPlanes)) flow.Decision {
	return removing(func(s *node.Snapshot, n *inventory.Node) {
		*n = controlPlane("cp1")
		s.ControlPlanes = node.ControlPlanes{
			Staying: []inventory.Node{{Name: "cp2"}, {Name: "cp3"}}, Survivors: []string{"cp2:6443"}, ReachesSurvivor: true,
			Endpoints: []inventory.Endpoint{{What: "the server", Address: "api:6443", LeadsTo: []string{"cp1", "cp2"}}},
			Etcd:      etcd.Cluster{Members: []etcd.Member{member(1), member(2), member(3)}},
			Members:   map[string][]etcd.Member{"cp1": {member(1)}},
		}
		change(s, &s.ControlPlanes)
	})
}

func rebootingCp1(change func(planes *node.ControlPlanes)) flow.Decision {
	return removingCp1(func(s *node.Snapshot, planes *node.ControlPlanes) {
		change(planes)
		s.Goal = model.GoalReboot
		s.Turns.ControlPlanes = map[string]node.ControlPlanes{"cp1": *planes}
	})
}

func cleaning(change func(s *host.Snapshot, m *inventory.Machine)) flow.Decision {
	s := host.Snapshot{Node: inventory.Node{Name: "node1", Machine: worker("node1").Machine}}
	change(&s, &s.Node.Machine)
	return s.Decide()
}

func destroying(change func(s *cluster.Snapshot, cp1, node1 *cluster.Member)) flow.Decision {
	s := cluster.Snapshot{Cluster: theCluster, Members: []cluster.Member{{Node: controlPlane("cp1")}, {Node: worker("node1")}}}
	s.BackupDir = "backups"
	change(&s, &s.Members[0], &s.Members[1])
	return s.Decide()
}

type row struct {
	name     string
	decision flow.Decision
	// want is "CODE: WORDS" for the one blocker, or "" for none.
	want string
}

func ofPodsAndVolumes() []row {
	type snapshot = *node.Snapshot
	type it = *inventory.Node
	localVolume := &corev1.PersistentVolume{Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeBound}}
	localVolume.Spec.ClaimRef = &corev1.ObjectReference{Namespace: "default", Name: "data"}
	localVolume.Spec.HostPath = &corev1.HostPathVolumeSource{Path: "/data"}
	usesIt := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "all"},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}, MinAvailable: new(intstr.FromInt32(1))},
		Status:     policyv1.PodDisruptionBudgetStatus{ExpectedPods: 1, CurrentHealthy: 1, DesiredHealthy: 1},
	}
	return []row{
		{"nothing", removing(func(snapshot, it) {}), ""},
		{"a bare pod", removing(func(_ snapshot, n it) { n.Pods[0].OwnerReferences = nil }), "unmanaged-pod: default/web would not"},
		{"a bare pod, forced", removing(func(s snapshot, n it) { n.Pods[0].OwnerReferences, s.Policy.Force = nil, true }), ""},
		{"an emptyDir", removing(func(_ snapshot, n it) {
			n.Pods[0].Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
		}), "emptydir-data: default/web"},
		{"a budget", removing(func(s snapshot, _ it) { s.Budgets = append(s.Budgets, budget) }), `disruption-budget: budget "all" can never`},
		{"two budgets", removing(func(s snapshot, _ it) { s.Budgets = append(s.Budgets, budget, budget) }), "disruption-budget: two budgets"},
		{"a local volume", removing(func(s snapshot, n it) {
			s.Volumes, n.Pods[0].Spec.Volumes = append(s.Volumes, localVolume), []corev1.Volume{{VolumeSource: usesIt}}
		}), "local-volume: default/data lives in /data on node1"},
		{"a budget, allowed", removing(func(s snapshot, _ it) {
			s.Budgets, s.Policy.Allow = append(s.Budgets, budget), []model.Code{model.DisruptionBudget}
		}), ""},
		{"a last replica", removing(func(s snapshot, _ it) {
			s.Storage.Replicas = []storage.Replica{{Volume: "v", Node: "node1"}, {Volume: "v", Node: "node2", Failed: true}}
		}), "last-replica: node1 holds the only good replica"},
		{"an OSD", removing(func(s snapshot, _ it) { s.Storage.OSDs = []storage.OSD{{ID: "3", Node: "node1"}} }), "last-replica: OSD 3"},
		{"no other node", removing(func(s snapshot, _ it) { s.Remaining = nil }), "no-capacity: default/web"},
		{"no other node, allowed", removing(func(s snapshot, _ it) { s.Remaining, s.Policy.Allow = nil, model.Allowable() }), ""},
	}
}

func ofNodesAndMachines() []row {
	type snapshot = *node.Snapshot
	type it = *inventory.Node
	failing := func(err error) flow.Decision { return removing(func(_ snapshot, n it) { n.Machine.Failure = err }) }
	return []row{
		{"a typo", removing(func(_ snapshot, n it) { *n = inventory.Node{Name: "nod2"} }), "node-not-found: closest names are node2"},
		{"done before", removing(func(s snapshot, n it) { n.Object, n.Pods, s.Records = nil, nil, journal.Nodes{"node1": {}} }), ""},
		{"a selector", removing(func(s snapshot, _ it) { s.Nodes, s.Unmatched = nil, "a=b" }), "node-not-found: no Node matches a=b"},
		{"a permission", removing(func(s snapshot, _ it) { s.Denied = kube.Denied{"watch pods"} }), "forbidden: may not watch pods"},
		{"no sudo", failing(rootshell.ErrNotRoot), "forbidden: give the login sudo"},
		{"no SSH", failing(errors.New("refused")), "host-unreachable: or --skip-host"},
		{"no shell", failing(rootshell.ErrNoShell), "unsupported-host: its own tools"},
		{"no ctr", failing(containers.ErrRuntime), "unsupported-host: start containerd"},
		{"k3s's folder", removing(func(_ snapshot, n it) { n.Machine.Unsupported = "it runs k3s" }), "unsupported-host: it runs k3s"},
		{"another machine", removing(func(_ snapshot, n it) { n.Machine.MachineID = "x" }), "identity-mismatch: machine ID"},
		{"a damaged kubeconfig", removing(func(_ snapshot, n it) { n.Machine.Unreadable = "/k" }), "credential-unreadable: /k"},
		{"a mount in an emptyDir", removing(func(s snapshot, n it) {
			n.Machine.Survey.Unsafe, s.Policy.Allow = []string{"/m"}, []model.Code{model.UnsafeMount}
		}), "unsafe-mount: /m"},
		{"silent, with a disk", removing(func(s snapshot, n it) {
			s.Policy.SkipHost, n.Machine = true, inventory.Machine{}
			n.Object.Status = corev1.NodeStatus{VolumesAttached: []corev1.AttachedVolume{{Name: "disk"}}}
		}), "node-unfenced: writing to disk"},
		{"full", removing(func(_ snapshot, n it) { n.Machine.Survey.Full = []string{"/var/lib/belay"} }), "disk-full: --allow disk-full"},
		{"read-only", removing(func(s snapshot, n it) {
			n.Machine.Survey.ReadOnly, s.Policy.Allow = []string{"/etc", "/var"}, model.Allowable()
		}), "disk-read-only: /etc on node1"},
		{"no state folder", removing(func(s snapshot, _ it) { s.StateFailure = errors.New("/s is full") }), "state-unwritable: /s is full"},
	}
}

func ofControlPlanes() []row {
	type snapshot = *node.Snapshot
	type planes = *node.ControlPlanes
	return []row{
		{"one of three", removingCp1(func(snapshot, planes) {}), ""},
		{"another is down", removingCp1(func(_ snapshot, p planes) { p.Etcd.Members[2].Healthy = false }), "etcd-quorum: bring cp3 back"},
		{"the one that is down goes too, and first", removingCp1(func(s snapshot, p planes) {
			p.Etcd.Members[2].Healthy = false
			s.Nodes, p.Members["cp3"] = append(s.Nodes, controlPlane("cp3")), p.Etcd.Members[2:]
		}), ""},
		{"a reboot of one of three", rebootingCp1(func(planes) {}), ""},
		{"a reboot while another is down", rebootingCp1(func(p planes) { p.Etcd.Members[2].Healthy = false }), "etcd-quorum: bring cp3 back"},
		{"a reboot of one of two", rebootingCp1(func(p planes) { p.Etcd.Members = p.Etcd.Members[:2] }), "etcd-quorum: 1 of 2 voters"},
		{"a reboot of the one that is down", rebootingCp1(func(p planes) { p.Etcd.Members[0].Healthy = false }), ""},
		{"a reboot of the last", rebootingCp1(func(p planes) { *p = node.ControlPlanes{} }), "last-control-plane: without --reboot"},
		{"a drain of the last", removingCp1(func(s snapshot, p planes) { *p, s.Goal = node.ControlPlanes{}, model.GoalDrain }), ""},
		{"two members fit", removingCp1(func(_ snapshot, p planes) { p.Members["cp1"] = p.Etcd.Members[:2] }), "etcd-quorum: both fit cp1"},
		{"etcd is silent", removingCp1(func(_ snapshot, p planes) { p.EtcdFailure = errors.New("mute") }), "etcd-quorum: mute"},
		{"the last", removingCp1(func(_ snapshot, p planes) { *p = node.ControlPlanes{} }), "last-control-plane: teardown cluster"},
		{"its endpoint", removingCp1(func(_ snapshot, p planes) { p.Endpoints[0].LeadsTo = []string{"cp1"} }), "endpoint-loss: only to cp1"},
		{"its endpoint, and no other in reach", removingCp1(func(s snapshot, p planes) {
			p.Endpoints[0].LeadsTo, p.ReachesSurvivor, s.Policy.Allow = []string{"cp1"}, false, model.Allowable()
		}), "host-unreachable: no other API server"},
	}
}

func ofHostsAndClusters() []row {
	type alone = *host.Snapshot
	type whole = *cluster.Snapshot
	type one = *cluster.Member
	stopped := func(s whole, cp1 one) {
		s.Earlier.ControlPlanesBegun, cp1.Machine.KubeletActive, cp1.Machine.Lacks = true, false, []string{"/kubelet.conf"}
	}
	moveOn := func(m one) { m.Object, m.Recorded, m.Entry = nil, true, journal.Machine{MachineID: "earlier"} }
	return []row{
		{"a silent cluster", cleaning(func(alone, *inventory.Machine) {}), ""},
		{"a cluster in doubt", cleaning(func(s alone, _ *inventory.Machine) {
			s.Membership = rules.Membership{Standing: rules.InDoubt, Words: "a cluster", Hint: "wait"}
		}), "cluster-alive: node1 is the node node1 of a cluster"},
		{"a host's damaged CA", cleaning(func(_ alone, m *inventory.Machine) { m.Unreadable = "/ca" }), "credential-unreadable: /ca"},
		{"a host's full disk", cleaning(func(_ alone, m *inventory.Machine) { m.Survey.Full = []string{"/run"} }), "disk-full: /run"},

		{"a cluster", destroying(func(whole, one, one) {}), ""},
		{"unreachable", destroying(func(_ whole, _, n one) { n.Machine.Failure = errors.New("x") }), "host-unreachable: --skip-unreachable"},
		{"unreachable, skipped", destroying(func(s whole, _, n one) { n.Machine.Failure, s.SkipUnreachable = errors.New("x"), true }), ""},
		{"no sudo is not skipped", destroying(func(s whole, _, n one) {
			n.Machine.Failure, s.SkipUnreachable = rootshell.ErrNotRoot, true
		}), "forbidden: sudo"},
		{"no controller", destroying(func(_ whole, _, n one) { n.Object = nil }), "identity-mismatch: it runs no control plane"},
		{"moved on", destroying(func(_ whole, _, n one) { moveOn(n) }), "identity-mismatch: no longer cluster 0c6e8f0e's"},
		{"moved on, skipped", destroying(func(s whole, _, n one) { moveOn(n); s.SkipUnreachable = true }), ""},
		{"a cluster's state folder", destroying(func(s whole, _, _ one) { s.StateFailure = errors.New("/s") }), "state-unwritable: /s"},
		{"external etcd", destroying(func(s whole, _, _ one) { s.ExternalEtcd = []string{"e"} }), "backup-impossible: is external"},
		{"no API", destroying(func(s whole, _, _ one) { s.FromRecord = true }), "backup-impossible: gone too far"},
		{"cp1 is half gone", destroying(func(s whole, cp1, _ one) { stopped(s, cp1) }), "backup-impossible: cp1 lacks /kubelet.conf"},
		{"half gone, after a backup", destroying(func(s whole, cp1, _ one) { stopped(s, cp1); s.EarlierBackups = []string{"old"} }), ""},
		{"half gone, but not by this teardown", destroying(func(s whole, cp1, _ one) {
			stopped(s, cp1)
			s.Earlier.ControlPlanesBegun, s.EarlierBackups = false, []string{"old"}
		}), "backup-impossible: cp1 lacks"},
	}
}

func TestEveryBlocker(t *testing.T) {
	// Only a second look gives this one.
	seen := []string{string(model.PlanChanged)}
	for _, r := range slices.Concat(ofPodsAndVolumes(), ofNodesAndMachines(), ofDistributions(), ofControlPlanes(), ofHostsAndClusters(), ofRestores(t)) {
		code, words, _ := strings.Cut(r.want, ": ")
		seen = append(seen, code)
		got := r.decision.Plan.Blockers
		isRight := len(got) == 1 && string(got[0].Code) == code && got[0].Hint != "" &&
			strings.Contains(got[0].Message+"\n"+got[0].Hint, words)
		if !isRight && (code != "" || len(got) > 0) {
			t.Errorf("%s: got %+v, want %q", r.name, got, r.want)
		}
	}
	source, err := os.ReadFile("../model/blocker.go")
	codes := regexp.MustCompile(`Code = "(.+?)"`).FindAllSubmatch(source, -1)
	if len(codes) == 0 {
		t.Fatal("no code was found", err)
	}
	for _, code := range codes {
		if !slices.Contains(seen, string(code[1])) {
			t.Errorf("no row gives %s", code[1])
		}
	}
}

func TestWorkerThatWasDoneIsTornDownAgainOnlyIfItHasRejoined(t *testing.T) {
	for name, test := range map[string]struct {
		readySince metav1.Time
		machineID  string
		want       string
	}{
		"in this cluster again":          {metav1.Unix(20, 0), "id-node1", "node1 cp1"},
		"another's, and not Ready since": {metav1.Unix(5, 0), "other", "cp1"},
	} {
		decision := destroying(func(s *cluster.Snapshot, _, node1 *cluster.Member) {
			s.Earlier.Started = metav1.Unix(10, 0).Time
			node1.Recorded, node1.Entry.State, node1.Machine.MachineID = true, model.StateDone, test.machineID
			node1.Object.Status.Conditions[0].LastTransitionTime = test.readySince
		})
		if got := strings.Join(inventory.Names(decision.Work), " "); got != test.want || len(decision.Plan.Blockers) > 0 {
			t.Errorf("%s: %s go, with %v", name, got, decision.Plan.Blockers)
		}
	}
}

func TestClusterDeletesOnlyPodsWithHooksOrClaimsAndNoneThatWouldTakeItsData(t *testing.T) {
	ephemeral := hookedPod("ephemeral", "node1")
	ephemeral.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{}}}}
	withClaim := func(name string) *corev1.Pod {
		p := managedPod(name, "node1")
		claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}
		p.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}}}
		return p
	}
	osd := withClaim("osd")
	osd.Labels = map[string]string{"app": "rook-ceph-osd"}
	decision := destroying(func(s *cluster.Snapshot, _, node1 *cluster.Member) {
		s.FragileClaims = []string{"default/owner"}
		node1.Pods = []*corev1.Pod{
			hookedPod("hooked", "node1"), ephemeral, managedPod("plain", "node1"), withClaim("db"), withClaim("owner"), osd,
		}
	})
	if got := decision.Plan.Nodes[0].Evict; !slices.Equal(got, []string{"default/hooked", "default/db"}) {
		t.Errorf("it deletes %q", got)
	}
	first := slices.Index(decision.Plan.Steps, model.PlannedStep{Step: model.StepVolumeUsers})
	if first < 0 || decision.Plan.Steps[first+1] != (model.PlannedStep{Step: model.StepEvict, Node: "node1"}) {
		t.Errorf("its steps are %v", decision.Plan.Steps)
	}
}
