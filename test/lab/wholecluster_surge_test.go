//go:build lab

package lab_test

import (
	"slices"
	"testing"
	"time"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/traffic"
)

// These need kube-proxy, which the cluster then keeps, so they come just before the other test that does.

var liveApps = []traffic.App{
	{Name: "one", Replicas: 1},
	{Name: "guarded", Replicas: 1, HasBudget: true},
	{Name: "two", Replicas: 2},
}

// whileAsking gives what became of the requests that were made during the work.
func whileAsking(t *testing.T, work func()) map[string]traffic.Count {
	client, err := traffic.Start(t.Context(), lab, liveApps...)
	expect.NoError(t, err)
	work()
	counts, err := client.Stop(t.Context())
	expect.NoError(t, err)
	t.Logf("%+v", counts)
	return counts
}

func expectNoRequestFails(t *testing.T, work func()) {
	counts := whileAsking(t, work)
	for _, app := range liveApps {
		if count := counts[app.Name]; count.Requests == 0 || count.Failed > 0 {
			t.Errorf("%d of %d requests to %s failed", count.Failed, count.Requests, app.Name)
		}
	}
}

func ofEach(t *testing.T, nodes []string, path string) []string {
	values := make([]string, len(nodes))
	for i, node := range nodes {
		values[i] = admin(t, "get", "node", node, "-o", "jsonpath="+path)
	}
	return values
}

func expectAllNew(t *testing.T, before, after []string) {
	t.Helper()
	if slices.ContainsFunc(after, func(value string) bool { return slices.Contains(before, value) }) {
		t.Fatalf("%q have become %q", before, after)
	}
}

const bootID = "{.status.nodeInfo.bootID}"

func TestNoRequestFailsWhileWorkersAreRebootedAndReplaced(t *testing.T) {
	onlyInFull(t, "it repeats with real traffic what the loopback tier proves with the real controllers")
	withAddons(t)
	workers := []string{"node1", "node2"}
	apply(t, traffic.Manifests(15*time.Second, liveApps...))

	boots := ofEach(t, workers, bootID)
	expectNoRequestFails(t, func() {
		result := expect.Exit(t, teardown(t, append([]string{"drain", "--reboot", "--surge", "--yes"}, workers...)...), 0,
			"node1 is rebooted, and back at work")
		t.Log(result.Output)
	})
	expectAllNew(t, boots, ofEach(t, workers, bootID))
	expect.Equal(t, admin(t, "get", "nodes", "-o", "jsonpath={.items[*].spec.unschedulable}"), "")

	admin(t, "label", "node", "node2", "team=shop")
	uids := ofEach(t, workers, "{.metadata.uid}")
	expectNoRequestFails(t, func() {
		// Only the tunnel lets this kubectl reach the cluster. The test does the joining, which needs root.
		const then = `echo "join $BELAY_NODE at $BELAY_NODE_ADDRESS"; kubectl wait --timeout 4m --for create "node/$BELAY_NODE"`
		process := workstation().Start(t.Context(),
			teardownLine(append([]string{"node", "--surge", "--rolling", "--then", then, "--yes"}, workers...))...)
		for _, node := range workers {
			expect.Output(t, process.Output, "join "+node+` at 10\.201\.0\.2\d`)
			join(t, node)
		}
		t.Log(expect.Exit(t, process.Wait(), 0, "after a surge", "It has its labels and taints back").Output)
	})
	expectAllNew(t, uids, ofEach(t, workers, "{.metadata.uid}"))
	expect.Equal(t, ofEach(t, []string{"node2"}, "{.metadata.labels.team}"), []string{"shop"})
	admin(t, "label", "node", "node2", "team-")

	t.Log("the client does notice an outage")
	node := admin(t, "get", "pods", "-l", "app=one", "-o", "jsonpath={.items[?(@.status.phase=='Running')].spec.nodeName}")
	counts := whileAsking(t, func() {
		expect.OK(t, teardown(t, "drain", node[:len("node1")], "--yes", "--disable-eviction"), "warning: the Deployment default/one")
		admin(t, "rollout", "status", "--timeout", "3m", "deployment/one")
	})
	expect.Equal(t, counts["one"].Failed > 0, true)
	expect.Equal(t, counts["two"].Failed, 0)
}
