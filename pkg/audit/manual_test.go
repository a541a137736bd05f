package audit_test

import (
	"os"
	"regexp"
	"slices"
	"testing"
)

func matchesIn(t *testing.T, path, pattern string) []string {
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var found []string
	for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(content, -1) {
		found = append(found, string(match[1]))
	}
	slices.Sort(found)
	return found
}

func TestManualListsExactlyTheAuditsCodes(t *testing.T) {
	defined := matchesIn(t, "report.go", ` Code = "([a-z-]+)"`)
	documented := matchesIn(t, "../../docs/kubeconfig-audit.md", "(?m)^\\| `([a-z-]+)` \\| (?:error|warning|either) \\|")
	if len(defined) == 0 || !slices.Equal(defined, documented) {
		t.Errorf("the code has %v\nthe manual has %v", defined, documented)
	}
}
