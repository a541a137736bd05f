package manual

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// constantsOf gives the values of a package's string constants of one type.
func constantsOf(t *testing.T, folder, typeName string) []string {
	paths, _ := filepath.Glob(filepath.Join(root, folder, "*.go"))
	var values []string
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			if spec, ok := node.(*ast.ValueSpec); ok && isNamed(spec.Type, typeName) {
				values = append(values, stringsIn(spec)...)
			}
		}
	}
	return values
}

func isNamed(expression ast.Expr, name string) bool {
	identifier, ok := expression.(*ast.Ident)
	return ok && identifier.Name == name
}

func stringsIn(spec *ast.ValueSpec) []string {
	var values []string
	for _, expression := range spec.Values {
		if literal, ok := expression.(*ast.BasicLit); ok {
			value, _ := strconv.Unquote(literal.Value)
			values = append(values, value)
		}
	}
	return values
}

func TestDocumentedCodesAreTheRealOnes(t *testing.T) {
	for _, c := range []struct{ page, heading, folder, typeName string }{
		{"docs/kubeconfig-audit.md", "Findings", "pkg/audit/internal/model", "Code"},
		{"docs/teardown.md", "Blockers", "pkg/teardown/internal/model", "Code"},
		{"docs/teardown-maintenance.md", "Warnings", "pkg/teardown/internal/model", "WarningCode"},
		{"docs/bastion.md", "check", "plugins/bastion", "code"},
	} {
		t.Run(c.heading, func(t *testing.T) {
			expectSame(t, c.page+" under ## "+c.heading, readPage(t, c.page).terms(c.heading), constantsOf(t, c.folder, c.typeName))
		})
	}
}
