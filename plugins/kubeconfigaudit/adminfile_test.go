//go:build unix

package kubeconfigaudit

import (
	"context"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// local stands in for SSH with this machine's own shell, and a login script that talks.
type local struct{ commands int }

func (l *local) Run(ctx context.Context, command string, _ io.Reader, stdout, _ io.Writer) error {
	l.commands++
	process := exec.CommandContext(ctx, "sh", "-c", "printf welcome; "+command)
	process.Stdout = stdout
	return process.Run()
}

func TestFirstFileThatIsThereIsReadWithoutSudoIfTheLoginMay(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/it's here", []byte("content"), 0o600); err != nil {
		t.Fatal(err)
	}
	machine := &local{}
	t.Setenv("SSH_CONNECTION", "10.0.0.1 50000 ::ffff:10.0.0.11 22")
	file, err := readFirst(t.Context(), machine, nil, []string{dir + "/absent", dir + "/it's here"})
	if err != nil || file != (adminFile{"content", "10.0.0.11"}) || machine.commands != 1 {
		t.Errorf("got %q in %d commands: %v", file, machine.commands, err)
	}
}

func TestEachDistributionsFileIsLookedFor(t *testing.T) {
	for _, file := range []string{"k3s.yaml", "rke2.yaml", "k0s/pki/admin.conf", "microk8s/current/credentials/client.config"} {
		if !slices.ContainsFunc(adminFiles(), func(path string) bool { return strings.HasSuffix(path, "/"+file) }) {
			t.Errorf("%s is not among %q", file, adminFiles())
		}
	}
}
