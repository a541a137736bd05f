package host

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/state"
)

func version1(t *testing.T) (string, Record) {
	content, err := os.ReadFile("testdata/record-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	record, err := parseRecord(string(content))
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(content)), record
}

func TestRecordOfVersion1OpensWholeAndOthersAreRefused(t *testing.T) {
	fixture, record := version1(t)
	if written, _ := json.MarshalIndent(record, "", "  "); string(written) != fixture {
		t.Errorf("it is now written as:\n%s", written)
	}
	for _, content := range []string{"{", strings.Replace(fixture, `: 1,`, `: 2,`, 1), strings.Replace(fixture, `"/data/kubelet"`, `"/"`, 1)} {
		if _, err := parseRecord(content); err == nil {
			t.Errorf("accepted %s", content)
		}
	}
}

func TestRecordAppliesOnlyToItsOwnNodeAndCluster(t *testing.T) {
	_, earlier := version1(t)
	for name, test := range map[string]struct {
		owner   Owner
		resumes bool
	}{
		"the same":              {earlier.Owner, true},
		"a Node that rejoined":  {Owner{"node1", "another", earlier.CAs}, false},
		"a cluster, new in all": {Owner{"node1", earlier.UID, []certs.Pin{"sha256:other"}}, false},
	} {
		h := &Host{Record: Record{Paths: state.DefaultPaths}}
		if h.adopt(earlier, &test.owner, Facts{}) != test.resumes || (h.Record.Paths == earlier.Paths) != test.resumes {
			t.Errorf("%s: paths are %+v", name, h.Record.Paths)
		}
	}
}

func TestStoppedKubeletsFlagsComeFromItsUnit(t *testing.T) {
	const unit = `ExecStart={ path=/usr/bin/kubelet ; argv[]=/usr/bin/kubelet $KUBELET_KUBECONFIG_ARGS $KUBELET_CONFIG_ARGS $KUBELET_EXTRA_ARGS ; ignore_errors=no ; pid=0 }
Environment="KUBELET_KUBECONFIG_ARGS=--bootstrap-kubeconfig=/b --kubeconfig=/k" KUBELET_CONFIG_ARGS=--config=/c KUBELET_EXTRA_ARGS=--root-dir=/unit`
	args := unitArguments(unit, "# KUBELET_EXTRA_ARGS=--root-dir=/comment\nKUBELET_EXTRA_ARGS=\"--root-dir=/first \\\n --root_dir /last\"\n")
	if got := flagValue(args, "kubeconfig") + flagValue(args, "config") + flagValue(args, "root-dir"); got != "/k/c/last" {
		t.Errorf("got %s from %q", got, args)
	}
}
