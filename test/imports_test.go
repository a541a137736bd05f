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
	forPeople = []string{
		"github.com/spf13/", "github.com/fatih/color", "golang.org/x/term", "k8s.io/cli-runtime/", "log", "os/signal",
	}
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
		isLibrary := strings.HasPrefix(from, "pkg/") || strings.HasPrefix(from, "internal/")
		isForPeople := slices.ContainsFunc(forPeople, func(p string) bool { return strings.HasPrefix(imported, p) })
		return !isLibrary || !isForPeople
	}
	to := partOf(inside)
	switch {
	case from == to:
		return true
	case strings.HasPrefix(from, "cmd/"):
		return strings.HasPrefix(to, "plugins/")
	case strings.HasPrefix(from, "internal/"):
		return false
	case strings.HasPrefix(to, "internal/"):
		return true
	case strings.HasPrefix(from, "plugins/"):
		return to == "plugins/internal" || strings.HasPrefix(to, "pkg/")
	case slices.Contains(engines, from):
		return slices.Contains(foundations, to)
	default:
		return to == "pkg/internal"
	}
}

// importsByFile reads the product's own files, for every operating system.
func importsByFile(t *testing.T) map[string][]string {
	imports := map[string][]string{}
	for _, top := range []string{"cmd", "plugins", "pkg", "internal"} {
		err := fs.WalkDir(os.DirFS(".."), top, func(name string, _ fs.DirEntry, err error) error {
			if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), "../"+name, nil, parser.ImportsOnly)
			if err != nil {
				return err
			}
			imports[name] = nil
			for _, spec := range file.Imports {
				imports[name] = append(imports[name], strings.Trim(spec.Path.Value, `"`))
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if len(imports) == 0 {
		t.Fatal("no source was found")
	}
	return imports
}

func TestImportsRunOneWay(t *testing.T) {
	for file, imports := range importsByFile(t) {
		for _, imported := range imports {
			if !mayImport(path.Dir(file), imported) {
				t.Errorf("%s must not import %s", file, imported)
			}
		}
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
		"internal/hint":            module + "pkg/kubeconfig",
		"pkg/teardown":             "github.com/fatih/color",
	} {
		if mayImport(dir, imported) {
			t.Errorf("%s may import %s", dir, imported)
		}
	}
}
