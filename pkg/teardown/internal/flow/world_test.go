package flow_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"math"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/flow"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/flow/cluster"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/flow/host"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/flow/node"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/wipe"
)

var errInjected = errors.New("the connection was cut")

// world is a cluster of cp1 and node1, whose API and machines fail when they are told to.
type world struct {
	t        *testing.T
	ca       string
	api      *fakeAPI
	machines map[string]*fakeMachine

	mutex sync.Mutex
	calls int
	// failAt is the number of the call that fails, and failsLate says that it takes effect first.
	failAt    int
	failsLate bool
	// failsAlone makes it a program on the machine that fails, and not the connection.
	failsAlone bool
	// changes are the calls that have changed something.
	changes []string
}

// call is made with the mutex held.
func (w *world) call(name string, changes bool, do func()) error {
	w.calls++
	fails := w.calls == w.failAt
	if !fails || w.failsLate {
		do()
		if changes {
			w.changes = append(w.changes, name)
		}
	}
	if fails {
		return errInjected
	}
	return nil
}

func certificate(name string) string {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}}
	der, _ := x509.CreateCertificate(rand.Reader, template, template, public, private)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

// newWorld empties the workstation's state folder, which the test must have set.
func newWorld(t *testing.T) *world {
	if err := os.RemoveAll(os.Getenv("XDG_STATE_HOME")); err != nil {
		t.Fatal(err)
	}
	w := &world{t: t, ca: certificate("kubernetes"), machines: map[string]*fakeMachine{}, failAt: math.MaxInt}
	pod := hookedPod("web", "node1")
	pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: podData}}}}
	front := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "front"}}
	front.Spec.Type = corev1.ServiceTypeLoadBalancer
	w.api = &fakeAPI{
		world: w, pods: []*corev1.Pod{pod}, services: []*corev1.Service{front},
	}
	for _, name := range []string{"cp1", "node1"} {
		w.addWorker(name)
	}
	w.machines["node1"].write(podData+"/file", "precious")
	cp1 := w.machines["cp1"]
	cp1.write("/etc/kubernetes/manifests/kube-apiserver.yaml", "spec: {containers: [{command: [kube-apiserver, '--etcd-servers=https://localhost:2379']}]}")
	cp1.write("/etc/kubernetes/manifests/etcd.yaml", "spec: {}")
	for _, file := range []string{etcdData, "/etc/kubernetes/pki/ca.key", "/etc/kubernetes/pki/sa.key", "/etc/kubernetes/pki/etcd/peer.key"} {
		cp1.write(file, "secret")
	}
	return w
}

func (w *world) addWorker(name string) {
	w.api.nodes = append(w.api.nodes, readyNode(name))
	w.machines[name] = &fakeMachine{world: w, name: name, files: map[string]string{}, written: map[string]int{}}
	w.join(name)
}

func (w *world) join(name string) {
	m := w.machines[name]
	m.kubelet, m.container, m.mounted, m.chain = true, true, true, true
	for file, content := range map[string]string{
		"/etc/machine-id": "id-" + name, "/proc/sys/kernel/random/boot_id": "boot", "/proc/uptime": "100.0 1.0", "/run/systemd/system/x": "",
		kubeletConf: "{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}], " +
			"clusters: [{name: c, cluster: {server: 'https://api'}}], users: [{name: u, user: {}}]}",
		"/etc/kubernetes/pki/ca.crt":                      w.ca,
		"/var/lib/kubelet/pki/kubelet-client-current.pem": certificate("system:node:" + name),
		podMount + "/file":                                "",
	} {
		m.write(file, content)
	}
	if m.layout == k3sAgent {
		m.becomeAgent()
	}
}

func (w *world) wayTo(_ context.Context, name, _ string) model.Way {
	return model.Way{Dest: name, Connect: func(context.Context) (model.Machine, error) {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		if w.machines[name].isDown {
			return nil, errInjected
		}
		return fakeLogin{w.machines[name]}, w.call("log in to "+name, false, func() {})
	}}
}

func (w *world) access() model.Access {
	config := &rest.Config{Host: "https://api", WrapTransport: func(http.RoundTripper) http.RoundTripper { return w.api }}
	return model.Access{Config: config, WayTo: w.wayTo}
}

// command is a preflight.
type command func(context.Context, *world, *wipe.Logins) (flow.Flow, error)

func nodeCommand(ctx context.Context, w *world, logins *wipe.Logins) (flow.Flow, error) {
	return node.Inspect(ctx, model.Request{Access: w.access(), Names: []string{"node1"}}, logins)
}

func selectorCommand(ctx context.Context, w *world, logins *wipe.Logins) (flow.Flow, error) {
	w.api.nodes[1].Labels = map[string]string{"pool": "old"}
	return node.Inspect(ctx, model.Request{
		Access: w.access(), Selector: labels.SelectorFromSet(w.api.nodes[1].Labels), Policy: model.Policy{IgnoreNotFound: true},
	}, logins)
}

func clusterCommand(ctx context.Context, w *world, logins *wipe.Logins) (flow.Flow, error) {
	return cluster.Inspect(ctx, model.ClusterRequest{Access: w.access(), ID: model.IDOf(clusterUID)}, logins)
}

func hostCommand(name, backupDir string) command {
	return func(ctx context.Context, w *world, logins *wipe.Logins) (flow.Flow, error) {
		return host.Inspect(ctx, model.HostRequest{Way: w.wayTo(ctx, name, ""), BackupDir: backupDir}, logins)
	}
}

// run is one run of a command, with a pause after its preflight.
func (w *world) run(inspect command, pace model.Pace, atPrompt func(flow.Decision)) (model.Summary, error) {
	logins := wipe.NewLogins(func(_ context.Context, login model.Machine, _ model.Way) (remote.Shell, error) {
		return &fakeShell{fakeMachine: login.(fakeLogin).fakeMachine}, nil
	})
	defer logins.Close()
	found, err := inspect(w.t.Context(), w, logins)
	if err != nil {
		return model.Summary{}, err
	}
	atPrompt(found.Decide())
	result, err := flow.Apply(w.t.Context(), found, logins, pace)
	return result.Summary, err
}

func (w *world) finish(inspect command) (model.Summary, error) {
	return w.run(inspect, model.Pace{}, func(flow.Decision) {})
}

// expectClean also expects that node1's data is still there, and that only its machine keeps a record.
func (w *world) expectClean(names ...string) {
	w.t.Helper()
	for _, name := range names {
		m := w.machines[name]
		left := slices.Concat(m.below("/etc/kubernetes"), m.below("/var/lib"), m.agentsState())
		var want []string
		if name == "node1" {
			want = []string{"/var/lib/belay/teardown.json", podData + "/file"}
		}
		isUnfinished := strings.Contains(m.files["/var/lib/belay/teardown.json"], `"finished": false`)
		if m.kubelet || m.container || m.mounted || m.chain || m.temporary || isUnfinished || !slices.Equal(left, want) {
			w.t.Fatalf("with a failure at call %d, %s ends with %q, after %q", w.failAt, name, left, w.changes)
		}
	}
}
