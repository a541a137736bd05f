//go:build loopback

package loopback

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/kubectl-belay/belay/test/internal/apiserver"
	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/pki"
	"github.com/kubectl-belay/belay/test/internal/shell"
)

// liveCluster has the real controllers and scheduler. It plays every kubelet: it makes a pod Ready once that has
// a node, and lets it go once it is deleted. It sees every change to a pod, so no outage escapes it.
type liveCluster struct {
	*apiserver.Server

	mutex sync.Mutex
	pods  map[types.UID]*corev1.Pod
	// paused are the namespaces whose new pods do not become Ready.
	paused map[string]bool
	// outages counts, by NAMESPACE/APP, the times that the last Ready pod has gone.
	outages   map[string]int
	addresses int
}

func startLiveCluster(t *testing.T) *liveCluster {
	dir := t.TempDir()
	server, err := apiserver.Start(t.Context(), clusterBin, dir, apiserver.Options{})
	expect.NoError(t, err)
	t.Cleanup(server.Stop)
	expect.NoError(t, server.StartControllers(t.Context(), clusterBin, dir))
	c := &liveCluster{
		Server: server, pods: map[types.UID]*corev1.Pod{}, paused: map[string]bool{}, outages: map[string]int{},
	}
	watcher, err := server.Client.CoreV1().Pods("").Watch(t.Context(), metav1.ListOptions{ResourceVersion: "0"})
	expect.NoError(t, err)
	go func() {
		for event := range watcher.ResultChan() {
			if pod, isPod := event.Object.(*corev1.Pod); isPod {
				c.see(t.Context(), pod, event.Type == watch.Deleted)
			}
		}
	}()
	return c
}

func appOf(pod *corev1.Pod) string { return pod.Namespace + "/" + pod.Labels["app"] }

func serves(pod *corev1.Pod) bool {
	return pod != nil && pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodRunning
}

func (c *liveCluster) see(ctx context.Context, pod *corev1.Pod, isGone bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	served := serves(c.pods[pod.UID])
	c.pods[pod.UID] = pod
	if isGone {
		delete(c.pods, pod.UID)
	} else {
		c.play(ctx, pod)
	}
	for _, other := range c.pods {
		if appOf(other) == appOf(pod) && serves(other) {
			return
		}
	}
	if served {
		c.outages[appOf(pod)]++
	}
}

// play ignores a failure: the pod has changed, and that change is still to be seen.
func (c *liveCluster) play(ctx context.Context, pod *corev1.Pod) {
	pods := c.Client.CoreV1().Pods(pod.Namespace)
	pod = pod.DeepCopy()
	switch grace := pod.DeletionGracePeriodSeconds; {
	case grace != nil && *grace > 0:
		now := metav1.DeleteOptions{GracePeriodSeconds: new(int64), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))}
		_ = pods.Delete(ctx, pod.Name, now)
	case grace == nil && pod.Spec.NodeName != "" && pod.Status.Phase == corev1.PodPending && !c.paused[pod.Namespace]:
		c.addresses++
		pod.Status.Phase = corev1.PodRunning
		pod.Status.PodIPs = []corev1.PodIP{{IP: fmt.Sprintf("10.1.%d.%d", c.addresses/250, c.addresses%250+1)}}
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: "True", LastTransitionTime: metav1.Now()}}
		_, _ = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	}
}

// tenant has a namespace and a pool of nodes of the same name, in a liveCluster.
type tenant struct {
	*user
	cluster *liveCluster
	pool    string
}

// newTenant makes the nodes POOL-a and so on. They start cordoned but for the first, so that its pods land there.
func (c *liveCluster) newTenant(t *testing.T, pool string, nodes ...string) *tenant {
	u := &tenant{newUser(t), c, pool}
	config := pki.Kubeconfig(c.URL(), c.CA, c.Admin)
	u.write(".kube/config", config)
	expect.OK(t, u.kubectl("config", "set-context", "--current", "--namespace", pool))
	objects := []string{"{apiVersion: v1, kind: Namespace, metadata: {name: " + pool + "}}"}
	for i, letter := range nodes {
		objects = append(objects, u.poolNode(letter, fmt.Sprintf("unschedulable: %t", i > 0)))
	}
	u.create(objects...)
	return u
}

func (u *tenant) poolNode(letter, spec string) string {
	name := u.pool + "-" + letter
	return node(name, "pool: "+u.pool+", zone: one, kubernetes.io/hostname: "+name, spec,
		"addresses: [{type: InternalIP, address: 192.0.2.7}],")
}

// app is a Deployment or a StatefulSet in the pool. fields and podSpec each have a comma after them.
func (u *tenant) app(kind, name, fields, podSpec string) string {
	return fmt.Sprintf("{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {%s selector: {matchLabels: {app: %[2]s}}, "+
		"template: {metadata: {labels: {app: %[2]s}}, spec: {%[4]s nodeSelector: {pool: %[5]s}, "+
		"containers: [{name: c, image: i}]}}}}", kind, name, fields, podSpec, u.pool)
}

func liveBudget(app, spec string) string {
	return fmt.Sprintf("{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %s}, "+
		"spec: {%s, selector: {matchLabels: {app: %[1]s}}}}", app, spec)
}

// run makes the objects, waits until that many pods are Ready, and then opens all of the pool's nodes.
func (u *tenant) run(ready int, objects ...string) {
	u.t.Helper()
	u.create(objects...)
	u.awaitReady(ready)
	u.open("-l", "pool="+u.pool)
}

// open uncordons nodes, and waits for the controller to lift their taints.
func (u *tenant) open(nodes ...string) {
	u.t.Helper()
	expect.OK(u.t, u.kubectl(append([]string{"uncordon"}, nodes...)...))
	u.await(`! kubectl get nodes "$@" -o yaml | grep -q io/unschedulable`, nodes...)
}

func (u *tenant) await(script string, args ...string) {
	u.t.Helper()
	expect.Eventually(u.t, func() error { return u.sh(script, args...).Err() })
}

// awaitReady waits until the namespace has just so many pods, all of them Ready.
func (u *tenant) awaitReady(want int) {
	u.t.Helper()
	expect.Eventually(u.t, func() error {
		u.cluster.mutex.Lock()
		defer u.cluster.mutex.Unlock()
		var all, ready int
		for _, pod := range u.cluster.pods {
			if pod.Namespace == u.pool {
				all++
			}
			if pod.Namespace == u.pool && serves(pod) {
				ready++
			}
		}
		if all != want || ready != want {
			return fmt.Errorf("%d of %d pods are Ready, and not %d", ready, all, want)
		}
		return nil
	})
}

// pause keeps new pods from becoming Ready, until it is called with false.
func (u *tenant) pause(paused bool) {
	c := u.cluster
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.paused[u.pool] = paused
	for _, pod := range c.pods {
		if pod.Namespace == u.pool {
			c.play(u.t.Context(), pod)
		}
	}
}

func (u *tenant) expectOutages(app string, want int) {
	u.t.Helper()
	u.cluster.mutex.Lock()
	defer u.cluster.mutex.Unlock()
	expect.Equal(u.t, u.cluster.outages[u.pool+"/"+app], want)
}

// start takes the arguments of `kubectl teardown`, with spaces between them.
func (u *tenant) start(line string, more ...string) *shell.Process {
	return u.Start(u.t.Context(), append(strings.Fields("kubectl teardown "+line+" --yes"), more...)...)
}

// pasted runs the rest of the line that follows the words, as a user would.
func (u *user) pasted(output, words string) shell.Result {
	u.t.Helper()
	expect.Contains(u.t, output, words)
	_, rest, _ := strings.Cut(output, words)
	line, _, _ := strings.Cut(rest, "\n")
	return u.sh(line)
}
