//go:build unix

package kubeconfigaudit

import (
	"os"
	"os/exec"
	"testing"
)

func TestFetchCommandPrintsTheFirstFileThatIsThere(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/it's here", []byte("content"), 0o600); err != nil {
		t.Fatal(err)
	}
	output, err := exec.CommandContext(t.Context(), "sh", "-c", fetchCommand([]string{dir + "/absent", dir + "/it's here"})).Output()
	if err != nil || string(output) != "\n"+startMark+"\ncontent" {
		t.Errorf("got %q: %v", output, err)
	}
}
