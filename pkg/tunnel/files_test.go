//go:build unix

package tunnel

import (
	"os"
	"syscall"
	"testing"

	"github.com/gofrs/flock"
)

func openLasting(t *testing.T) *Scope {
	t.Setenv("TMPDIR", t.TempDir())
	scope, err := Open(t.Context(), Options{Target: targetWith(t, `server: "https://api.invalid"`), Lasting: true})
	if err != nil {
		t.Fatal(err)
	}
	return scope
}

func TestRestartThatWaitedForTheLockIsSeenToHoldIt(t *testing.T) {
	scope := openLasting(t)
	waiting, err := os.Open(scope.files.lock())
	if err != nil {
		t.Fatal(err)
	}
	defer waiting.Close()
	if _, err := scope.Close(); err != nil {
		t.Fatal(err)
	}
	Sweep()
	if err := syscall.Flock(int(waiting.Fd()), syscall.LOCK_EX); err != nil {
		t.Fatal(err)
	}
	if !scope.files.held() {
		t.Error("the new run has locked a file that nobody else can find")
	}
}

func TestRestartCannotWriteItsFilesUnderASweep(t *testing.T) {
	scope := openLasting(t)
	_ = scope.lock.Close() // as a kill does
	overlay := scope.files.overlay()
	// A pipe in the overlay's place holds the sweep at its first read.
	_ = os.Remove(overlay)
	if err := syscall.Mkfifo(overlay, 0o600); err != nil {
		t.Fatal(err)
	}
	swept := make(chan []string)
	go func() { swept <- Sweep() }()
	pipe, err := os.OpenFile(overlay, os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}

	restart := flock.New(scope.files.lock())
	defer restart.Close()
	if locked, err := restart.TryLock(); locked || err != nil {
		t.Errorf("the new run got the lock (%v), and the sweep would remove its files", err)
	}
	_ = os.Remove(overlay)
	_ = pipe.Close()
	<-swept
}
