package audit

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestNoRepairIsPlannedThatCouldNotBeProved(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config")
	const mendable = `{contexts: [{name: a, context: {cluster: a}}],
		clusters: [{name: a, cluster: {Server: "https://api.invalid"}}]}`
	if err := os.WriteFile(path, []byte(mendable), 0o600); err != nil {
		t.Fatal(err)
	}
	plan, err := PlanFix(t.Context(), []Source{{Files: []string{path}}}, Trust{}, Options{Offline: true})
	if err == nil || !strings.Contains(err.Error(), "must be proved") {
		t.Errorf("got %+v, %v", plan, err)
	}
}
