package kubeconfig

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/kubectl-belay/belay/internal/seeded"
	"github.com/kubectl-belay/belay/pkg/internal/charset"
	"github.com/kubectl-belay/belay/pkg/kubeconfig/internal/yamledit"
)

// itemLayouts write an entry from its name, its kind and two fields. Every line but a lone dash has the name in it.
var itemLayouts = []string{
	"- name: %[1]s~\n  %[2]s: # %[1]s\n    %[3]s: %[4]s~\n    %[5]s: %[6]s~\n",
	"- %[2]s: # %[1]s\n      %[3]s: '%[4]s'~\n      %[5]s: \"%[6]s\"~\n  name: %[1]s~\n",
	"- {name: %[1]s, %[2]s: {%[3]s: %[4]s, %[5]s: %[6]s}}~\n",
	"- name: %[1]s\n  %[2]s: # %[1]s\n    %[3]s: >- # %[1]s\n      %[4]s\n    %[5]s: %[6]s\n    note: | # %[1]s\n      # %[1]s\n",
}

const jsonItem = `{"name": "%[1]s", "%[2]s": {"%[3]s": "%[4]s", "%[5]s": "%[6]s"}}`

// drawEntries writes a context, a cluster and a user for each name.
func drawEntries(t *rapid.T, names []string) []byte {
	isJSON := rapid.Bool().Draw(t, "JSON")
	var lists []string
	for _, kind := range rapid.Permutation(kinds).Draw(t, "order") {
		fields := map[Kind][2]string{KindCluster: {"server", "tls-server-name"}, KindContext: {"cluster", "user"}, KindUser: {"token", "as"}}[kind]
		var items []string
		for _, name := range rapid.Permutation(names).Draw(t, "names") {
			layout := jsonItem
			if !isJSON {
				layout = rapid.SampledFrom(itemLayouts).Draw(t, "item")
			}
			items = append(items, fmt.Sprintf(layout, name, kind, fields[0], name, fields[1], name))
		}
		if isJSON {
			lists = append(lists, fmt.Sprintf("%q: [\n  %s\n]", kind.list(), strings.Join(items, ",\n  ")))
		} else {
			lists = append(lists, kind.list()+":~\n"+strings.Join(items, ""))
		}
	}
	if isJSON {
		return dress(t, "{\n"+strings.Join(lists, ",\n")+"\n}")
	}
	return dress(t, "unknown: é~\n"+strings.Join(lists, "")+"kind: Config")
}

// linesWithout gives the lines that mention none of the names, apart from blank ones and the commas of JSON.
func linesWithout(t *rapid.T, content []byte, names ...string) []string {
	text, encoding, err := charset.Decode(content)
	must(t, err)
	lines := []string{string(encoding.Encode(""))}
	for line := range strings.Lines(text) {
		if strings.TrimSpace(line) != "" && !slices.ContainsFunc(names, func(name string) bool { return strings.Contains(line, name) }) {
			lines = append(lines, strings.Replace(line, "}},", "}}", 1))
		}
	}
	return lines
}

func TestEditChangesOnlyItsOwnLinesAndUndoRestoresEveryByte(outer *testing.T) {
	path := newFile(outer, "")
	seeded.Check(outer, func(t *rapid.T) {
		names := []string{"alpha", "bravo", "delta", "gamma"}[:rapid.IntRange(1, 4).Draw(t, "count")]
		before := drawEntries(t, names)
		must(t, os.WriteFile(path, before, 0o600))
		chosen := rapid.SliceOfNDistinct(rapid.SampledFrom(names), 1, len(names), rapid.ID).Draw(t, "chosen")
		draft, err := Open(path)
		must(t, err)
		removes := rapid.Bool().Draw(t, "removes")
		if removes {
			_, err = draft.RemoveContexts(chosen...)
		} else {
			chosen = chosen[:1]
			err = draft.EditEntry(KindUser, chosen[0], FieldEdit{Field: "password", Value: chosen[0] + "SECRET"}, FieldEdit{Field: "token"}, FieldEdit{Field: "as", Value: chosen[0] + "2"})
		}
		// A deeply indented comment would become part of the block of text that then stands above it.
		if text, _, _ := charset.Decode(before); removes && errors.Is(err, yamledit.ErrUnusual) && strings.Contains(text, "# deep") && strings.Contains(text, "note: |") {
			return
		}
		must(t, err)
		if shown := fmt.Sprint(draft.Diffs()); strings.Contains(shown, "SECRET") {
			t.Fatal(shown)
		}
		_, err = Commit(outer.Context(), "test", draft)
		must(t, err)

		after := contentOf(t, path)
		if got, want := linesWithout(t, after, chosen...), linesWithout(t, before, chosen...); !slices.Equal(got, want) {
			t.Fatalf("other lines changed:\n%q\n%q", want, got)
		}
		config, err := Load(path)
		must(t, err)
		for _, name := range names {
			user, isChosen := config.merged.AuthInfos[name], slices.Contains(chosen, name)
			if gone := user == nil && config.merged.Clusters[name] == nil && config.merged.Contexts[name] == nil; gone != (removes && isChosen) ||
				!gone && isChosen != (user.Token == "" && user.Password == name+"SECRET" && user.Impersonate == name+"2") {
				t.Fatalf("%s is wrong in:\n%s", name, after)
			}
		}

		reversal, err := Undo(path)
		must(t, err)
		_, err = Commit(outer.Context(), "undo", reversal.Draft)
		if must(t, err); !bytes.Equal(contentOf(t, path), before) || len(reversal.Discards) > 0 {
			t.Fatalf("undo gave:\n%q", contentOf(t, path))
		}
	})
}

func TestUnshareOnlyAddsACopy(outer *testing.T) {
	path := newFile(outer, "")
	seeded.Check(outer, func(t *rapid.T) {
		must(t, os.WriteFile(path, drawEntries(t, []string{"alpha", "bravo"}), 0o600))
		draft, err := Open(path)
		must(t, err)
		name, err := draft.Unshare("alpha", KindUser)
		must(t, err)
		config, err := draft.Config()
		must(t, err)
		if users := config.merged.AuthInfos; config.Uses("alpha", KindUser) != name || users[name].Token != "alpha" || users["alpha"].Token != "alpha" || len(users) != 3 {
			t.Fatalf("got:\n%s", draft.revisions[0].after)
		}
	})
}

func TestRemovalRefusesToBreakAnAlias(t *testing.T) {
	draft, err := Open(newFile(t, "clusters:\n- {name: a, cluster: &c {server: s}}\n- {name: b, cluster: *c}\ncontexts:\n- {name: a, context: {cluster: a}}\n"))
	must(t, err)
	if _, err := draft.RemoveContexts("a"); err == nil {
		t.Fatalf("got:\n%s", draft.revisions[0].after)
	}
}
