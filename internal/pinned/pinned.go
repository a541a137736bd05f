// Package pinned starts a program from a thread that outlives it. Linux sends the signal for a parent's death
// when the thread that started the program ends, and Go may end a thread while the process goes on.
package pinned

import (
	"os/exec"
	"runtime"
)

// Start returns once the command has started. It then calls wait, which must last until the command has ended.
// If the command cannot start, wait is not called.
func Start(command *exec.Cmd, wait func()) error {
	started := make(chan error)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := command.Start()
		started <- err
		if err == nil {
			wait()
		}
	}()
	return <-started
}
