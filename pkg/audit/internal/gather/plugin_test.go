//go:build unix

package gather

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-belay/belay/pkg/audit/internal/evidence"
	"github.com/kubectl-belay/belay/pkg/audit/internal/model"
)

func readingWithPlugin(timeout time.Duration, script string, args ...string) *Reading {
	plugin := &clientcmdapi.ExecConfig{Command: "sh", Args: append([]string{"-c", script}, args...)}
	return &Reading{
		Evidence: &evidence.Context{Credential: evidence.Credential{Exec: plugin, UsesExec: true}},
		gatherer: New(model.Options{Timeout: timeout, Plugins: new(clientcmdapi.PluginPolicy)}, 0),
	}
}

func TestPluginThatOutlastsTheTimeoutIsStopped(t *testing.T) {
	outcome, err := readingWithPlugin(50*time.Millisecond, "sleep 600").runPlugin(t.Context())
	if outcome != evidence.PluginFailed || err.Error() != "gave no answer within 50ms, and was stopped" {
		t.Errorf("got %v: %v", outcome, err)
	}
}

func TestStoppedPluginTakesItsChildrenAlong(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	err := syscall.Mkfifo(pipe, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	reading := readingWithPlugin(time.Hour, `(sleep 120; echo survived) >"$0" & wait`, pipe)
	go func() { _, _ = reading.runPlugin(ctx) }()

	// The pipe opens once the child runs, and ends once it is gone.
	fromChild, err := os.Open(pipe)
	stop()
	if err != nil {
		t.Fatal(err)
	}
	defer fromChild.Close()
	said, err := io.ReadAll(fromChild)
	if err != nil || len(said) > 0 {
		t.Errorf("the child said %q: %v", said, err)
	}
}
