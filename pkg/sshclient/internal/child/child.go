// Package child runs a program that carries a connection: a ProxyCommand, or the user's ssh. Such a
// program may ask questions while it logs in, and must then outlive a Ctrl-C that is meant for the
// user's command.
package child

import (
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/kubectl-belay/belay/internal/capped"
	"github.com/kubectl-belay/belay/internal/pinned"
)

const (
	// hangUpTime is how long a program gets to undo what it set up, such as a session with a cloud.
	hangUpTime = 2 * time.Second
	// drainTime bounds the wait for its last words, since its own children may hold the pipe.
	drainTime  = time.Second
	keptStderr = 4 << 10
)

// Mode says whether a program can reach a person.
type Mode int

// The modes.
const (
	// Detached has no terminal, and no askpass program.
	Detached Mode = iota
	// Interactive has a process group of its own, and is lent the terminal if it asks for it.
	Interactive
	// Grouped stays in this process's group, for a caller who ends the whole group.
	Grouped
)

// Options are those of one program.
type Options struct {
	Mode Mode
	// Stderr gets a copy of the program's standard error.
	Stderr io.Writer
	// Borrow waits until nothing else is asking on the terminal. Only Interactive calls it.
	Borrow func() (giveBack func())
}

// Process is a running program. It is safe for concurrent use.
type Process struct {
	command *exec.Cmd
	options Options
	stderr  capped.Buffer
	exited  chan struct{}
	drained chan struct{}

	mutex    sync.Mutex
	terminal loan
}

// Start takes a command whose Stdin and Stdout are files, or nil.
func Start(command *exec.Cmd, options Options) (*Process, error) {
	p := &Process{
		command: command,
		options: options,
		stderr:  capped.Buffer{Limit: keptStderr, DropOldest: true},
		exited:  make(chan struct{}),
		drained: make(chan struct{}),
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer writer.Close()
	command.Stderr = writer
	if options.Mode == Detached {
		command.Env = append(os.Environ(), "SSH_ASKPASS_REQUIRE=never")
	}
	isolate(command, options.Mode)

	go func() {
		defer close(p.drained)
		defer reader.Close()
		_, _ = io.Copy(io.MultiWriter(&p.stderr, options.Stderr), reader)
	}()
	err = pinned.Start(command, func() {
		defer close(p.exited)
		p.wait()
	})
	if err != nil {
		return nil, err
	}
	return p, nil
}

// Exited is closed once the program has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Stop hangs up, as ssh does, and returns once the program has ended.
func (p *Process) Stop() {
	p.hangUp()
	select {
	case <-p.exited:
	case <-time.After(hangUpTime):
		p.kill()
		<-p.exited
	}
}

// Said stops the program, and gives the end of its standard error.
func (p *Process) Said() string {
	p.Stop()
	select {
	case <-p.drained:
	case <-time.After(drainTime):
	}
	return strings.TrimSpace(p.stderr.String())
}

// Output is for a program that only answers a question, such as `ssh -G`. On Linux it does not outlive `kill -9`.
func Output(command *exec.Cmd) ([]byte, error) {
	runtime.LockOSThread() // Linux ties the child's life to the thread that started it
	defer runtime.UnlockOSThread()
	tie(command)
	command.WaitDelay = drainTime
	return command.Output()
}

// LastLine is where a program that has failed usually says why.
func LastLine(said string) string { return said[strings.LastIndex(said, "\n")+1:] }
