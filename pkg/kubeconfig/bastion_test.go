package kubeconfig

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/kubectl-belay/belay/internal/seeded"
	"github.com/kubectl-belay/belay/pkg/kubeconfig/internal/yamledit"
)

const plain = "clusters:\n- name: prod\n  cluster:\n    server: https://a\n"

// newFile also gives the test a folder of its own for backups.
func newFile(t *testing.T, content string) string {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	path := filepath.Join(t.TempDir(), "config")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contentOf(t rapid.TB, path string) []byte {
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

func savedIn(t rapid.TB, path string) Bastion {
	config, err := Load(path)
	must(t, err)
	bastion, err := SavedBastion(config.Cluster("prod").Cluster)
	must(t, err)
	return bastion
}

// isOneInsertion says whether after is before with one run of bytes added.
func isOneInsertion(before, after []byte) bool {
	same := 0
	for same < len(before) && before[same] == after[same] {
		same++
	}
	return bytes.HasSuffix(after[same:], before[same:])
}

func TestSetOnlyAddsAndUnsetRestoresEveryByte(outer *testing.T) {
	path := newFile(outer, "")
	vias := rapid.SampledFrom([]string{"gate", "yes", "null", "1.5", "10:22", "[::1]:22,b", "é@gate"})
	seeded.Check(outer, func(t *rapid.T) {
		before := drawFile(t)
		must(t, os.WriteFile(path, before, 0o600))
		for range 2 {
			via := vias.Draw(t, "via")
			_, err := SetBastion(outer.Context(), path, "prod", via, "")
			must(t, err)
			after := contentOf(t, path)
			if savedIn(t, path) != (Bastion{Version: 1, Via: via}) || !isOneInsertion(before, after) || json.Valid(before) != json.Valid(after) {
				t.Fatalf("set %s gave:\n%s", via, after)
			}
		}
		_, err := UnsetBastion(outer.Context(), path, "prod")
		must(t, err)
		if after := contentOf(t, path); !bytes.Equal(before, after) {
			t.Fatalf("unset gave:\n%q\nnot:\n%q", after, before)
		}
	})
}

func TestSetFillsAnEmptyExtensionsList(t *testing.T) {
	for _, empty := range []string{"", " []", " null # none", " ~"} {
		path := newFile(t, plain+"    extensions:"+empty+"\nkind: Config\n")
		_, err := SetBastion(t.Context(), path, "prod", "gate", "")
		if must(t, err); savedIn(t, path).Via != "gate" {
			t.Errorf("%q gave:\n%s", empty, contentOf(t, path))
		}
	}
}

func TestVersion1StillOpensAndKeepsItsMode(t *testing.T) {
	fixture := string(contentOf(t, "testdata/bastion-v1.yaml"))
	path := newFile(t, fixture)
	if got := savedIn(t, path); got != (Bastion{1, "ops@gate:2222,inner", "proxy"}) {
		t.Fatalf("read %+v", got)
	}
	_, err := SetBastion(t.Context(), path, "prod", "other", "")
	if must(t, err); string(contentOf(t, path)) != strings.Replace(fixture, "ops@gate:2222,inner", "other", 1) {
		t.Fatalf("set gave:\n%s", contentOf(t, path))
	}
}

func TestSetRefusesWhatItWouldDamage(t *testing.T) {
	for content, want := range map[string]error{
		"clusters:\n- name: prod\n  cluster: &c\n    server: a\n- name: b\n  cluster: *c\n":                     yamledit.ErrShared,
		"clusters:\n- name: b\n  cluster: &c\n    server: a\n- name: prod\n  cluster: *c\n":                     yamledit.ErrShared,
		"x: &c {extensions: [{name: x, extension: {}}]}\n" + plain + "    <<: *c\n":                             yamledit.ErrShared,
		plain + "    extensions: [{name: belay/bastion, extension: {version: 2, via: [written, otherwise]}}]\n": ErrNewerBastion,
	} {
		path := newFile(t, content)
		if _, err := SetBastion(t.Context(), path, "prod", "gate", ""); !errors.Is(err, want) || string(contentOf(t, path)) != content {
			t.Errorf("got %v, and:\n%s", err, contentOf(t, path))
		}
	}
}
