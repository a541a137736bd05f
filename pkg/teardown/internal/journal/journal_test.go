package journal

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/internal/userdir"
)

// openFixture expects the record to be written back as it was read.
func openFixture[Record storable](t *testing.T, folder, name string) Record {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	path, err := userdir.State(folder)
	if err == nil {
		err = os.CopyFS(path, os.DirFS("testdata/"+folder))
	}
	stored, _ := os.ReadFile("testdata/" + folder + "/" + name)
	_ = os.WriteFile(path+"/newer.json", []byte(strings.Replace(string(stored), `"version": 1`, `"version": 2`, 1)), 0o600)
	records := load[Record](folder)
	if err != nil || len(records) != 1 {
		t.Fatal(records, err)
	}
	if written, _ := json.MarshalIndent(records[0], "", "  "); string(written) != strings.TrimSpace(string(stored)) {
		t.Errorf("it is now written as:\n%s", written)
	}
	return records[0]
}

func TestDetourOfVersion1OpensWhole(t *testing.T) {
	if d := openFixture[Fallback](t, fallbacksFolder, "detour-v1.json"); !slices.Equal(d.Servers, []string{"10.0.0.12:6443"}) {
		t.Error(d)
	}
}

func TestTurnOfVersion1OpensWholeAndCountsForAWeek(t *testing.T) {
	turn := openFixture[Turn](t, "turns", "turn-v1.json")
	if turn.Stage != StageAway || turn.Workloads[0].Ready != 2 {
		t.Error(turn)
	}
	for age, want := range map[time.Duration]int{6 * 24 * time.Hour: 1, 8 * 24 * time.Hour: 0} {
		turn.Time = time.Now().Add(-age)
		if err := store(turnsFolder(turn.Cluster), turn.Node, turn); err != nil {
			t.Fatal(err)
		}
		if got := ReadTurns(turn.Cluster, turn.Goal); len(got) != want {
			t.Errorf("after %s, it finds %v", age, got)
		}
	}
}

func TestClusterRecordVouchesOnlyForTheMachinesThatItLeft(t *testing.T) {
	r := openFixture[Cluster](t, clustersFolder, "cluster-v1.json")
	before, after := r.Started.Unix()-1, r.Started.Unix()+1
	for name, test := range map[string]struct {
		id        string
		cas       []certs.Pin
		installed int64
		want      bool
	}{
		"the one that was skipped":   {"bbbb", r.CAs, before, true},
		"installed again, same CA":   {"bbbb", r.CAs, after, false},
		"another CA":                 {"bbbb", []certs.Pin{"sha256:other"}, before, false},
		"one that was done":          {"aaaa", r.CAs, 0, false},
		"another cluster of that CA": {"cccc", r.CAs, before, false},
	} {
		if r.HasLeft(Machine{MachineID: test.id, Installed: test.installed}, test.cas) != test.want {
			t.Errorf("%s: got %t", name, !test.want)
		}
	}
}

func TestWorkstationRecordOfVersion1OpensWhole(t *testing.T) {
	const cluster = "0c6e8f0e-7a53-4d0c-8a49-5f3d9a7c1b20"
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	folder, err := userdir.State(nodesFolder(cluster))
	if err == nil {
		err = os.CopyFS(folder, os.DirFS("testdata"))
	}
	if err != nil {
		t.Fatal(err)
	}
	got := ReadNodes(cluster)
	want := Nodes{"node1": {header{1, cluster}, "node1", "6b1f4d52-0f0c-4f6e-9d0b-3f1f6a1f2c11", map[string]string{"pool": "old"}, nil, time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)}}
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(Node{})); diff != "" {
		t.Error(diff)
	}
	if other := ReadNodes("another cluster"); len(other) > 0 {
		t.Errorf("another cluster has %v", other)
	}
}

func TestTrialWriteLeavesNothingAndNamesTheFolderAndTheCause(t *testing.T) {
	home := t.TempDir()
	t.Setenv("XDG_STATE_HOME", home)
	err := CheckClustersWritable()
	if left, _ := os.ReadDir(home); err != nil || len(left) > 0 {
		t.Errorf("%v, and %v is left", err, left)
	}
	if err := os.WriteFile(home+"/belay", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	folder, _ := userdir.StatePath(clustersFolder)
	if err := CheckClustersWritable(); err == nil || !strings.HasPrefix(err.Error(), folder+" cannot be written: ") {
		t.Errorf("below a file: %v", err)
	}
}
