//go:build lab

package lab_test

import (
	"encoding/json"
	"flag"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/workload"
)

var update = flag.Bool("update", false, "write the golden plans in testdata/plans again")

// changing is what differs from one run of the lab to the next.
var changing = []struct {
	pattern *regexp.Regexp
	stands  string
}{
	{regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`), "UID"},
	{regexp.MustCompile(`\b(veth|CNI-)[0-9a-f]+`), "${1}ID"},
	{regexp.MustCompile(`(\b|_)[0-9a-f]{8,}\b`), "${1}ID"},
	{regexp.MustCompile(`kube-api-access-\w+`), "kube-api-access-ID"},
	{regexp.MustCompile(`kubelet-client-2[\d-]+`), "kubelet-client-TIME"},
	{regexp.MustCompile(`10\.244\.(\d+)\.\d+/32`), "10.244.$1.POD/32"},
	{regexp.MustCompile(`/sys/fs/cgroup/[^/]+/kubepods`), "/sys/fs/cgroup/kubepods"},
}

func steady(text string) string {
	text = strings.ReplaceAll(text, lab.Home, "HOME")
	for _, change := range changing {
		text = change.pattern.ReplaceAllString(text, change.stands)
	}
	return text
}

// sortItems puts each run of lines about items in order, and drops repeats: random IDs gave them their order.
func sortItems(text string, item *regexp.Regexp) string {
	var lines, run []string
	for line := range strings.Lines(text) {
		if item.MatchString(line) {
			run = append(run, line)
			continue
		}
		slices.Sort(run)
		lines = append(append(lines, slices.Compact(run)...), line)
		run = nil
	}
	return strings.Join(lines, "")
}

var (
	textItem = regexp.MustCompile(`^ +(container|cgroup|mount|path|firewall|link|namespace) `)
	jsonItem = regexp.MustCompile(`^ +\{"kind": "(container|cgroup|mount|path|firewall|link|namespace)"`)
	keptPath = regexp.MustCompile(`(?m) /\S+ \(.*\)$`)
	// jsonPair is an object of one or two strings, which gets one line.
	jsonPair = regexp.MustCompile(`\{\n +("\w+": ".*")(?:(,)\n +("\w+": ".*"))?\n +\},?`)
)

// expectGoldenPlan compares a dry run, as text and as JSON, with testdata/plans/NAME.
func expectGoldenPlan(t *testing.T, name string, args ...string) {
	t.Helper()
	args = slices.Concat(args, []string{"--dry-run"})
	brief := expect.OK(t, teardown(t, args...))
	text := expect.OK(t, teardown(t, slices.Concat(args, []string{"--verbose"})...))
	document := expect.OK(t, teardown(t, append(args, "-o", "json")...))
	expect.Equal(t, json.Valid([]byte(document)), true)
	// The short plan counts what goes, and names all that is kept.
	expect.Lacks(t, brief, "Steps", "path /")
	for _, kept := range keptPath.FindAllString(text, -1) {
		expect.Contains(t, brief, kept)
	}
	for file, got := range map[string]string{
		"testdata/plans/" + name + ".txt":      sortItems(steady(text)+"\n\n", textItem),
		"testdata/plans/" + name + ".json.txt": sortItems(jsonPair.ReplaceAllString(steady(document), "{$1$2$3}")+"\n", jsonItem),
	} {
		if *update {
			expect.NoError(t, os.WriteFile(file, []byte(got), 0o600))
		}
		expect.Equal(t, got, readFile(t, file))
	}
}

// It needs machines with no history, so its file's tests come first. The control plane's plan is checked
// where the cluster has three.
func TestPlansOfAWorkerAHostAndAClusterAreTheGoldenOnes(t *testing.T) {
	withWorkers(t)
	afterwards(t, "node1", "rm -r /var/data")
	on(t, "node1", "mkdir /var/data")
	apply(t, "{apiVersion: v1, kind: Service, metadata: {name: front}, spec: {type: LoadBalancer, ports: [{port: 80}]}}")
	expect.OK(t, lab.Apply(t.Context(), localVolume("data", "/var/data")+workload.Pod("db", "node1",
		"volumes: [{name: d, persistentVolumeClaim: {claimName: data}}], containers: ["+
			workload.Idle("volumeMounts: [{name: d, mountPath: /data}]", "lifecycle: {preStop: {exec: {command: ['true']}}}")+"]")))
	admin(t, "wait", "--timeout", "3m", "--for", "condition=Ready", "pod/db")

	expectGoldenPlan(t, "worker", "node", "node1", "--force", "--allow", "local-volume")
	expectGoldenPlan(t, "cluster", "cluster", "--backup", "backups")
	admin(t, "delete", "node", "node2")
	expectGoldenPlan(t, "host", "host", "node2")
	expect.OK(t, teardown(t, "host", "node2", "--yes"))
}
