//go:build unix

package kubeconfigaudit

import (
	"context"
	"io"
	"os"
	"os/exec"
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
	content, err := readFirst(t.Context(), machine, []string{dir + "/absent", dir + "/it's here"})
	if err != nil || content != "content" || machine.commands != 1 {
		t.Errorf("got %q in %d commands: %v", content, machine.commands, err)
	}
}
