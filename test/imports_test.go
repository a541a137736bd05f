package test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/kubectl-belay/belay/"

var (
	foundations = []string{"pkg/sshclient", "pkg/kubeconfig", "pkg/internal"}
	engines     = []string{"pkg/tunnel", "pkg/audit", "pkg/teardown"}
	// forPeople print, prompt or read flags, which the library never does.
	forPeople = []string{"github.com/spf13/", "github.com/fatih/color", "golang.org/x/term", "k8s.io/cli-runtime/", "log", "os/signal"}
)

// partOf gives the part of the layout that a package belongs to, such as pkg/audit.
func partOf(dir string) string {
	steps := strings.Split(dir, "/")
	return strings.Join(steps[:min(2, len(steps))], "/")
}

func mayImport(dir, imported string) bool {
	from := partOf(dir)
	inside, ours := strings.CutPrefix(imported, module)
	if !ours {
		return !strings.HasPrefix(from, "pkg/") || !slices.ContainsFunc(forPeople, func(p string) bool { return strings.HasPrefix(imported, p) })
	}
	switch to := partOf(inside); {
	case from == to:
		return true
	case strings.HasPrefix(from, "cmd/"):
		return strings.HasPrefix(to, "plugins/")
	case strings.HasPrefix(from, "plugins/"):
		return to == "plugins/internal" || strings.HasPrefix(to, "pkg/")
	case slices.Contains(engines, from):
		return slices.Contains(foundations, to)
	default:
		return to == "pkg/internal"
	}
}

func TestImportsRunOneWay(t *testing.T) {
	checked := 0
	err := fs.WalkDir(os.DirFS(".."), ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") || strings.HasPrefix(name, "test/") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), "../"+name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			checked++
			if imported := strings.Trim(spec.Path.Value, `"`); !mayImport(path.Dir(name), imported) {
				t.Errorf("%s must not import %s", name, imported)
			}
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Fatalf("checked %d imports: %v", checked, err)
	}
}

func TestWrongImportsAreCaught(t *testing.T) {
	for dir, imported := range map[string]string{
		"cmd/kubectl-bastion":      module + "pkg/tunnel",
		"plugins/bastion":          module + "plugins/teardown",
		"plugins/internal/cli":     module + "plugins/bastion",
		"plugins/teardown":         module + "test/internal/pki",
		"pkg/audit/internal/probe": module + "pkg/tunnel",
		"pkg/tunnel":               module + "plugins/internal/console",
		"pkg/sshclient":            module + "pkg/kubeconfig",
		"pkg/kubeconfig":           module + "pkg/audit",
		"pkg/teardown":             "github.com/fatih/color",
	} {
		if mayImport(dir, imported) {
			t.Errorf("%s may import %s", dir, imported)
		}
	}
}
