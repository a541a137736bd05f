package kubeconfig

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
)

// FuzzRead holds the reader to its promises: it takes no more than client-go does, its errors are
// typed, what it calls mendable is mended, and no edit of what it took can panic.
func FuzzRead(f *testing.F) {
	whole := plain + "contexts:\n- name: prod\n  context: {cluster: prod, user: u}\nusers:\n- name: u\n  user:\n    client-key-data: AAAA\ncurrent-context: prod\n"
	for _, seed := range append([]string{whole, "<<EOT\n" + whole + "EOT\n", strings.ReplaceAll(whole, "    ", "\t"), whole + whole, "a: &a [*a]", "\xff\xfea\x00"}, layouts...) {
		f.Add([]byte(strings.ReplaceAll(seed, "~", "")))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		draft := &Draft{revisions: []revision{revision{path: "f", before: content}.with(content)}}
		config, err := Read("f", bytes.NewReader(content))
		if err != nil {
			invalid, ok := errors.AsType[*InvalidError](err)
			if !ok {
				t.Fatalf("an untyped error: %v", err)
			}
			draft.Mend()
			if _, err := draft.Config(); invalid.Mendable != (err == nil) {
				t.Fatalf("mendable is %t, but then: %v", invalid.Mendable, err)
			}
			draft.Diffs()
			return
		}
		if _, err := clientcmd.Load(content); err != nil {
			t.Fatalf("client-go refuses it: %v", err)
		}
		config.Shadows()
		for _, name := range config.Clusters() {
			config.Cluster(name).Strays(KindCluster)
			_ = draft.Clone().EditEntry(KindCluster, name, FieldEdit{Field: "server", Value: "s"}, FieldEdit{Field: "note"})
		}
		if _, err := draft.RemoveContexts(config.Contexts()...); err == nil {
			if left, err := draft.Config(); err != nil || len(left.Contexts()) > 0 {
				t.Fatalf("removal gave %v:\n%s", err, draft.revisions[0].after)
			}
		}
	})
}
