//go:build loopback

package loopback

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
)

func TestAppsUnderTheRealControllers(t *testing.T) {
	t.Parallel()
	c := startLiveCluster(t)
	t.Run("SideBySide", func(t *testing.T) {
		t.Run("LastReadyPodWaitsForItsReplacement", c.lastReadyPodWaitsForItsReplacement)
		t.Run("PlanNamesEveryCost", c.planNamesEveryCost)
		t.Run("SurgeKeepsOneReplicaUpUnderAnyBudget", c.surgeKeepsOneReplicaUpUnderAnyBudget)
		t.Run("StoppedSurgeIsUndoneAndAKilledOneFinished", c.stoppedSurgeIsUndoneAndAKilledOneFinished)
		t.Run("KilledSurgeDoesNotHideThatTheBudgetNeedsAnother", c.killedSurgeDoesNotHideThatTheBudgetNeedsAnother)
		t.Run("FailedPodDoesNotHideThatABudgetNeverAllows", c.failedPodDoesNotHideThatABudgetNeverAllows)
		t.Run("SurgeThatAQuotaRefusesIsUndoneAtOnce", c.surgeThatAQuotaRefusesIsUndoneAtOnce)
		t.Run("JobIsWaitedFor", c.jobIsWaitedFor)
	})
	// It waits for a new Node, so no other test may make one meanwhile.
	t.Run("PoolIsReplacedOneNodeAtATime", c.poolIsReplacedOneNodeAtATime)
}

func waitsTimeoutsOut() bool { return os.Getenv("BELAY_TEST_FULL") != "" }

const apart = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: " +
	"[{topologyKey: KEY, labelSelector: {matchLabels: {app: APP}}}]}},"

func apartBy(key, app string) string {
	return strings.NewReplacer("KEY", key, "APP", app).Replace(apart)
}

func (c *liveCluster) lastReadyPodWaitsForItsReplacement(t *testing.T) {
	u := c.newTenant(t, "pair", "a", "b", "c", "d")
	u.open("pair-b")
	u.run(4, u.app("Deployment", "web", "replicas: 2,", apartBy("kubernetes.io/hostname", "web")),
		u.app("StatefulSet", "db", "replicas: 2,", apartBy("kubernetes.io/hostname", "db")))
	u.pause(true)
	const command = "node pair-a pair-b --skip-host --parallel 2"
	process := u.start(command)
	for _, app := range []string{"Deployment pair/web", "StatefulSet pair/db"} {
		expect.Output(t, process.Output, "a Ready replacement in the "+app+
			` before evicting \S+, its last Ready pod \(\S+ is starting on pair-[cd]\)`)
	}
	expect.Lacks(t, process.Output.String(), "warning:")
	expect.NoError(t, process.Signal(syscall.SIGKILL))
	process.Wait()

	t.Log("a rerun waits for the replacements that the first run caused, and stops at the timeout")
	u.await(`kubectl get nodes -l pool=pair -o yaml | grep -q timeAdded`)
	if waitsTimeoutsOut() {
		expect.Exit(t, u.start(command, "--timeout", roomyTimeout).Wait(), 1, "timed out after", "--ignore-replacements")
	}
	process = u.start(command)
	expect.Output(t, process.Output, "its last Ready pod")
	u.pause(false)
	expect.Exit(t, process.Wait(), 0, "The evicted workloads:", "Deployment pair/web", "StatefulSet pair/db")
	u.awaitReady(4)
	u.expectOutages("web", 0)
	u.expectOutages("db", 0)

	t.Log("without that care, the same work takes the app down")
	u.create(u.poolNode("e", ""), u.poolNode("f", ""))
	u.pause(true)
	expect.Exit(t, u.start("drain pair-c pair-d --ignore-replacements").Wait(), 0,
		"warning: the Deployment pair/web will have no Ready pod", "no pod is Ready")
	u.pause(false)
	u.awaitReady(4)
	u.expectOutages("web", 1)
}

func (u *tenant) job(name string) string {
	return "{apiVersion: batch/v1, kind: Job, metadata: {name: " + name + "}, spec: {backoffLimit: 0, template: " +
		"{metadata: {labels: {app: " + name + "}}, spec: {restartPolicy: Never, nodeSelector: {pool: " + u.pool + "}, " +
		"volumes: [{name: v, emptyDir: {}}], containers: [{name: c, image: i}]}}}}"
}

func boundClaim(name, mode string) []string {
	return []string{
		strings.NewReplacer("namespace: default", "namespace: costs", "ReadWriteOnce", mode).
			Replace(boundVolume(name, "nfs: {server: nas, path: /}")),
		"{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: " + name + ", annotations: " +
			"{pv.kubernetes.io/bind-completed: 'yes'}}, spec: {volumeName: " + name + ", accessModes: [" + mode + "], " +
			"resources: {requests: {storage: 1Gi}}}, status: {phase: Bound}}",
	}
}

type costsDocument struct {
	Warnings  []struct{ Code, Node, Object, Message, Hint string }
	Nodes     []struct{ Surge []string }
	Workloads []struct{ Name, State string }
}

func (c *liveCluster) planNamesEveryCost(t *testing.T) {
	u := c.newTenant(t, "costs", "a", "b")
	u.create(append(boundClaim("once", "ReadWriteOnce"), boundClaim("many", "ReadWriteMany")...)...)
	u.run(10, u.job("report"),
		u.app("Deployment", "one", "", ""),
		u.app("Deployment", "two", "replicas: 2,", ""),
		u.app("Deployment", "recreate", "strategy: {type: Recreate},", ""),
		u.app("Deployment", "nosurge", "strategy: {rollingUpdate: {maxSurge: 0}},", ""),
		u.app("Deployment", "once", "", using("once")),
		u.app("Deployment", "many", "", using("many")),
		u.app("Deployment", "zoned", "", apartBy("zone", "zoned")),
		u.app("StatefulSet", "db", "", ""))
	u.await(`test "$(kubectl get deployments -o jsonpath='{.items[*].status.updatedReplicas}')" = '1 1 1 1 1 2 1'`)
	look := func(flags string) (costsDocument, string) {
		document := expect.JSON[costsDocument](t, expect.Exit(t, u.start("drain costs-a -o json "+flags).Wait(), 0))
		var lines []string
		for _, w := range document.Warnings {
			lines = append(lines, w.Code+" "+w.Object+": "+strings.TrimPrefix(w.Hint, "no flag avoids it; it cannot be surged, since "))
		}
		return document, strings.Join(lines, "\n")
	}
	_, warnings := look("--dry-run --delete-emptydir-data")
	expect.Equal(t, warnings, `outage costs/db: a StatefulSet's pod has a fixed name, so two cannot run
outage costs/many: --surge starts the replacement first
outage costs/nosurge: its maxSurge is 0
outage costs/once: its claim once is ReadWriteOnce
outage costs/one: --surge starts the replacement first
outage costs/recreate: its strategy is Recreate
job-cut-short costs/report: --wait-for-jobs
outage costs/zoned: a second pod would find no node`)
	document, warnings := look("--dry-run --surge --wait-for-jobs")
	expect.Lacks(t, warnings, "costs/one", "costs/many", "costs/report")
	expect.Equal(t, len(document.Nodes[0].Surge), 3)
	expect.Equal(t, expect.OK(t, u.sh("kubectl get pods -l belay/surged -o name")), "")

	brief := expect.Exit(t, u.start("node costs-a --skip-host --dry-run --wait-for-jobs").Wait(), 0, "evict   10 pods",
		"wait    for the Job costs/report to end", "warning: the Deployment costs/one will have no Ready pod")
	expect.Lacks(t, brief.Output, "Steps")
	expect.Exit(t, u.start("node costs-a --skip-host --dry-run --wait-for-jobs --verbose").Wait(), 0, "costs/db-0\n", "Steps")

	t.Log("with nowhere to go, every pod stays Pending, and none is waited for")
	expect.OK(t, u.kubectl("cordon", "costs-b"))
	document, warnings = look("--delete-emptydir-data --allow no-capacity")
	expect.Contains(t, warnings, "pending costs/db-0: add a node that fits", "outage costs/two")
	states := map[string]string{}
	for _, w := range document.Workloads {
		states[w.Name] = w.State
	}
	expect.Equal(t, len(states), 9)
	expect.Equal(t, states["costs/report"], "cut-short")
	expect.Equal(t, states["costs/two"], "pending")
}

func (c *liveCluster) surgeKeepsOneReplicaUpUnderAnyBudget(t *testing.T) {
	u := c.newTenant(t, "surge", "a", "b")
	u.run(5, u.app("Deployment", "plain", "minReadySeconds: 1,", ""),
		"{apiVersion: v1, kind: Service, metadata: {name: plain}, spec: {selector: {app: plain}, ports: [{port: 80}]}}",
		u.app("Deployment", "least", "", ""), liveBudget("least", "minAvailable: 1"),
		u.app("Deployment", "whole", "", ""), liveBudget("whole", "minAvailable: 100%"),
		u.app("Deployment", "none", "replicas: 2,", ""), liveBudget("none", "maxUnavailable: 0"))
	u.await(`test "$(kubectl get pdb -o jsonpath='{.items[*].status.currentHealthy}')" = '1 2 1'`)
	const specs = `kubectl get deployments,replicasets -o jsonpath='{.items[*].metadata.generation}'`
	before := expect.OK(t, u.sh(specs))
	refusal := expect.Exit(t, u.start("drain surge-a").Wait(), 3, "surge-a cannot be drained yet")
	expect.Equal(t, strings.Count(refusal.Stderr, "hint: --surge"), 4)
	u.grantReleasedRole()
	expect.Exit(t, u.start("drain surge-a --surge --as veteran").Wait(), 3, "you may not patch pods in surge")

	result := expect.Exit(t, u.start("drain surge-a --surge --via bastion").Wait(), 0,
		"surge-a is drained, and stays cordoned", "1 Ready on surge-b, after a surge", "2 Ready on surge-b, after a surge")
	expect.Lacks(t, result.Output, "warning")
	u.awaitReady(5)
	for _, app := range []string{"plain", "least", "whole", "none"} {
		u.expectOutages(app, 0)
	}
	expect.Equal(t, expect.OK(t, u.sh(specs)), before)
	expect.OK(t, u.pasted(result.Stdout, "To put it back to work: "), "surge-a uncordoned")
	expect.Equal(t, u.loginsTo(u.bastion, c.Address), 2)
}

func (c *liveCluster) stoppedSurgeIsUndoneAndAKilledOneFinished(t *testing.T) {
	u := c.newTenant(t, "undo", "a", "b")
	u.run(1, u.app("Deployment", "web", "", ""))
	const pods = `kubectl get pods -o jsonpath='{range .items[*].metadata}{.uid} {.labels} {.annotations} {.ownerReferences}{end}'`
	before := expect.OK(t, u.sh(pods))
	expectUndone := func() {
		u.awaitReady(1)
		expect.Equal(t, expect.OK(t, u.sh(pods)), before)
	}
	u.pause(true)
	const command, waiting = "node undo-a --skip-host --surge", `which keeps serving meanwhile \(undo/web-.* is starting on undo-b\)`

	process := u.start(command)
	expect.Output(t, process.Output, waiting)
	expect.NoError(t, process.Signal(syscall.SIGINT))
	expect.Exit(t, process.Wait(), 1, "interrupted while waiting for a Ready replacement", "is undone")
	expectUndone()

	kill := func() {
		process := u.start(command)
		expect.Output(t, process.Output, waiting)
		expect.NoError(t, process.Signal(syscall.SIGKILL))
		process.Wait()
	}
	kill()
	expect.Exit(t, u.start(command, "--dry-run").Wait(), 0, "An earlier run began the surge")
	if waitsTimeoutsOut() {
		expect.Exit(t, u.start(command, "--timeout", roomyTimeout).Wait(), 1, "timed out after", "is undone")
		expectUndone()
		kill()
	}
	process = u.start(command)
	expect.Output(t, process.Output, waiting)
	u.pause(false)
	expect.Exit(t, process.Wait(), 0, "1 Ready on undo-b, after a surge")
	u.awaitReady(1)
	u.expectOutages("web", 0)
}

func (c *liveCluster) killedSurgeDoesNotHideThatTheBudgetNeedsAnother(t *testing.T) {
	u := c.newTenant(t, "floor", "a", "b")
	u.run(2, u.app("Deployment", "web", "replicas: 2,", ""), liveBudget("web", "minAvailable: 2"))
	u.await(`test "$(kubectl get pdb web -o jsonpath='{.status.currentHealthy}')" = 2`)
	u.pause(true)
	const command = "drain floor-a --surge"
	process := u.start(command)
	expect.Output(t, process.Output, "which keeps serving meanwhile .* is starting on floor-b")
	expect.NoError(t, process.Signal(syscall.SIGKILL))
	process.Wait()
	u.await(`test "$(kubectl get pdb web -o jsonpath='{.status.expectedPods}')" = 3`)

	expect.Exit(t, u.start("drain floor-a --dry-run").Wait(), 3, "can never allow its eviction")
	process = u.start(command)
	expect.Output(t, process.Output, "which keeps serving meanwhile")
	u.pause(false)
	expect.Exit(t, process.Wait(), 0, "2 Ready on floor-b, after a surge")
	u.expectOutages("web", 0)
}

func (c *liveCluster) failedPodDoesNotHideThatABudgetNeverAllows(t *testing.T) {
	u := c.newTenant(t, "failed", "a", "b")
	u.run(1, u.app("Deployment", "web", "", ""), liveBudget("web", "minAvailable: 1"))
	first := expect.OK(t, u.kubectl("get", "pods", "-o", "jsonpath={.items[0].metadata.name}"))
	u.patchStatus("pod", first, `{"phase":"Failed","conditions":[{"type":"Ready","status":"False"}]}`)
	u.await(`test "$(kubectl get pdb web -o jsonpath='{.status.currentHealthy} {.status.expectedPods}')" = '1 2'`)
	node := expect.OK(t, u.kubectl("get", "pods", "-o", "jsonpath={.items[?(@.status.phase=='Running')].spec.nodeName}"))
	expect.Exit(t, u.start("drain --dry-run", node).Wait(), 3, "can never allow its eviction", "hint: --surge")
}

func (c *liveCluster) surgeThatAQuotaRefusesIsUndoneAtOnce(t *testing.T) {
	u := c.newTenant(t, "quota", "a", "b")
	quota := func(name, scopes string) {
		u.create("{apiVersion: v1, kind: ResourceQuota, metadata: {name: " + name + "}, spec: {" + scopes + " hard: {pods: 1}}}")
		expect.OK(t, u.kubectl("wait", "--timeout", "3m", "--for", "jsonpath={.status.used.pods}=1", "quota/"+name))
	}
	u.run(1, u.app("Deployment", "web", "", ""))
	quota("scoped", "scopes: [BestEffort],")
	expect.Exit(t, u.start("drain quota-a --surge").Wait(), 1, "cannot make a replacement", "exceeded quota", "is undone")
	u.expectOutages("web", 0)
	quota("plain", "")
	expect.Exit(t, u.start("drain quota-a --surge --dry-run").Wait(), 0, "the quota plain has no room for a second pod's pods")
	expect.OK(t, u.sh(`kubectl expose --port 80 --name pinned "$(kubectl get replicasets -o name)"`))
	expect.Exit(t, u.start("drain quota-a --surge --dry-run").Wait(), 0, "the Service pinned selects on pod-template-hash")
}

func (c *liveCluster) jobIsWaitedFor(t *testing.T) {
	u := c.newTenant(t, "jobs", "a")
	u.run(1, u.job("report"))
	expect.Exit(t, u.start("drain jobs-a --wait-for-jobs --timeout 1s").Wait(), 1, "timed out after 1s")
	process := u.start("drain jobs-a --wait-for-jobs")
	expect.Output(t, process.Output, "waiting for the Job jobs/report to end")
	u.patchStatus("pod", expect.OK(t, u.kubectl("get", "pods", "-o", "jsonpath={.items[0].metadata.name}")), `{"phase":"Succeeded"}`)
	expect.Exit(t, process.Wait(), 0, "its pod ran to its end")
	expect.OK(t, u.kubectl("wait", "--timeout", "3m", "--for", "condition=Complete", "job/report"))
}
