package kubeconfig

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

var addition = Addition{
	Name: "new", Namespace: "shop", Via: "ops@gate",
	Cluster: &clientcmdapi.Cluster{Server: "https://new:6443"}, User: &clientcmdapi.AuthInfo{Token: "123"},
}

func TestEntriesAreAddedToEveryFormOfFile(t *testing.T) {
	for name, content := range map[string]string{
		"no bytes":        "",
		"comments":        "---\n# kept",
		"bare keys":       "apiVersion: v1\nclusters: # kept\ncontexts:\ncurrent-context: \"\"\nkind: Config\nusers:",
		"kubectl's nulls": "clusters: null # kept\ncontexts: ~\nusers: null\n",
		"empty lists":     "clusters: [] # kept\r\ncontexts: [ ]\r\n# kept too\r\nusers: []\r\n",
		"indented":        "clusters:\n    - name: old # kept\n      cluster: {server: \"https://old\"}\nusers: [{name: old}]\n",
		"JSON":            "{\n  \"clusters\": null,\n  \"users\": [],\n  \"contexts\": [{\"name\": \"old\"}]\n}\n",
		"empty JSON":      "{}",
		"UTF-16":          "\xff\xfeu\x00s\x00e\x00r\x00s\x00:\x00\n\x00",
	} {
		t.Run(name, func(t *testing.T) {
			draft, err := ReadDraft("config", strings.NewReader(content))
			if err == nil {
				err = draft.Add(addition)
			}
			if err != nil {
				t.Fatal(err)
			}
			after := string(draft.revisions[0].after)
			config, _ := draft.Config()
			saved, _ := SavedBastion(config.merged.Clusters["new"])
			got := []string{
				config.CurrentContext(), config.Uses("new", KindUser), config.merged.Contexts["new"].Namespace,
				config.merged.AuthInfos["new"].Token, saved.Via,
			}
			if !slices.Equal(got, []string{"new", "new", "shop", "123", "ops@gate"}) {
				t.Errorf("got %q from:\n%s", got, after)
			}
			for _, kept := range []string{"# kept", "old"} {
				if strings.Count(after, kept) != strings.Count(content, kept) {
					t.Errorf("%q is lost from:\n%s", kept, after)
				}
			}
			if draft.Add(addition) == nil {
				t.Error("the name was taken twice")
			}
		})
	}
}

func TestFileThatAppearsMeanwhileIsNotOverwritten(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	path := filepath.Join(t.TempDir(), "config")
	draft, err := OpenOrMake(path)
	if err == nil {
		err = draft.Add(addition)
	}
	if err == nil {
		err = os.WriteFile(path, []byte("# another's\n"), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	_, err = Commit(t.Context(), "test", draft)
	content, _ := os.ReadFile(path)
	if err == nil || string(content) != "# another's\n" {
		t.Errorf("the file has %q: %v", content, err)
	}
}
