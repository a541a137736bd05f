package machine

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/state"
)

func fixture(t *testing.T, name string) (string, Record) {
	content, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	record, err := parseRecord("file", string(content))
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(content)), record
}

func TestRecordOfEachVersionOpensWholeAndOthersAreRefused(t *testing.T) {
	for name, path := range map[string]string{
		"record-v1.json": `"/data/kubelet"`, "record-v1-controller.json": `"/srv/etcd"`, "record-v2.json": `"/srv/etcd"`,
		"record-v3.json": `"/srv/k3s"`, "record-v3-crio.json": `"/var/run/crio/crio.sock"`,
	} {
		stored, record := fixture(t, name)
		if written, _ := json.MarshalIndent(record, "", "  "); string(written) != stored {
			t.Errorf("it is now written as:\n%s", written)
		}
		if got := versionFor(record.Paths, record.Parts); got != record.Version {
			t.Errorf("%s would be written as version %d", name, got)
		}
		for _, content := range []string{"{", strings.NewReplacer(`: 1,`, `: 4,`, `: 2,`, `: 4,`, `: 3,`, `: 4,`).Replace(stored), strings.Replace(stored, path, `"/"`, 1)} {
			if _, err := parseRecord("file", content); err == nil {
				t.Errorf("accepted %s", content)
			}
		}
	}
}

func TestRecordAppliesOnlyToItsOwnNodeAndClusterButItsDataStaysData(t *testing.T) {
	_, byNode := fixture(t, "record-v1.json")
	byHost := byNode
	byHost.UID = ""
	for name, test := range map[string]struct {
		earlier           Record
		owner             Owner
		resumes, findings bool
	}{
		"the same":                      {byNode, byNode.Owner, true, true},
		"without the cluster":           {byNode, Owner{}, true, true},
		"a Node that rejoined":          {byNode, Owner{"node1", "another", byNode.CAs}, false, false},
		"a cluster, new in all":         {byNode, Owner{"node1", byNode.UID, []certs.Pin{"sha256:other"}}, false, false},
		"begun without the cluster":     {byHost, byNode.Owner, false, true},
		"begun so, but as another node": {byHost, Owner{"node2", "another", byNode.CAs}, false, false},
	} {
		var facts Facts
		facts.Paths = state.DefaultPaths
		record, resumes := newRecord(facts, test.owner, test.earlier)
		hasFindings := record.Paths == byNode.Paths && slices.Equal(record.Network.Files, byNode.Network.Files)
		if resumes != test.resumes || hasFindings != test.findings || !slices.Equal(record.Keep, byNode.Keep) {
			t.Errorf("%s: resumes is %t, with %+v", name, resumes, record)
		}
	}
}

func TestDiskIsFullOnlyIfRootCannotWrite(t *testing.T) {
	for name, test := range map[string]struct {
		disk disk
		want bool
	}{
		"a small one with room":        {disk{true, 4096, 64, 64, 100, 100}, false},
		"no block":                     {disk{true, 4096, 0, 0, 100, 100}, true},
		"only the kernel's reserve":    {disk{true, 4096, 0, 4096, 100, 100}, true},
		"root's reserve":               {disk{true, 4096, 0, 100000, 100, 100}, false},
		"no inode":                     {disk{true, 4096, 9000, 9000, 0, 100}, true},
		"btrfs, which counts no inode": {disk{true, 4096, 9000, 9000, 0, 0}, false},
	} {
		if test.disk.isFull() != test.want {
			t.Errorf("%s: got %t", name, !test.want)
		}
	}
}

func TestLinkedFolderIsArchivedAsAPlainOne(t *testing.T) {
	entry := func(kind, path, target string) string {
		return strings.Join([]string{kind, "700", "0", "0", "9", "1", path, target, ""}, "\x00")
	}
	headers, err := parseHeaders(entry("l", "/etc/kubernetes/pki", "/disk/pki") + entry("l", "/pki/current.pem", "old.pem") +
		entry("d", "/etc/kubernetes/pki", "") + entry("f", "/etc/kubernetes/pki/ca.key", "") + entry("s", "/pki/socket", ""))
	var names []string
	for _, header := range headers {
		names = append(names, header.Name)
	}
	if want := []string{"pki/current.pem", "etc/kubernetes/pki/ca.key"}; err != nil || !slices.Equal(names, want) {
		t.Errorf("got %q, %v", names, err)
	}
}

func TestRestoreRecordOfVersion1OpensWhole(t *testing.T) {
	stored, unread := os.ReadFile("testdata/restore-v1.json")
	record, err := parseRestoreRecord(string(stored))
	written, _ := json.MarshalIndent(record, "", "  ")
	if unread != nil || err != nil || string(written)+"\n" != string(stored) {
		t.Errorf("%v, %v, and it is now written as:\n%s", unread, err, written)
	}
	if _, err := parseRestoreRecord(`{"version": 2}`); err == nil {
		t.Error("a newer release's record is taken")
	}
}
