package daemon

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
)

func TestServerOutlivesTheThreadThatAskedForIt(t *testing.T) {
	command := exec.CommandContext(t.Context(), "sh", "-c", "echo ready; cat; echo alive")
	input, err := command.StdinPipe()
	expect.NoError(t, err)
	var server *Daemon
	thread := make(chan int)
	go func() {
		runtime.LockOSThread() // for good, so that the thread ends with the goroutine
		server, err = Start(t.Context(), command, "ready")
		thread <- syscall.Gettid()
	}()
	id := <-thread
	expect.NoError(t, err)
	defer server.Stop()
	expect.Eventually(t, func() error {
		// Go never ends the main thread.
		if _, err := os.Stat(fmt.Sprint("/proc/self/task/", id)); err == nil && id != os.Getpid() {
			return fmt.Errorf("the thread %d still runs", id)
		}
		return nil
	})
	expect.NoError(t, input.Close())
	expect.Output(t, server.Log, "alive")
}
