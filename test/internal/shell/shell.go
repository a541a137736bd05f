//go:build unix

// Package shell runs commands as a user would, and records what they print.
package shell

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Patience bounds every wait in the tests. It is never waited out unless something is wrong.
const Patience = 4 * time.Minute

// Shell is a place to run commands. Its methods give changed copies.
type Shell struct {
	// Prefix takes a command to its place, as `lab on node1` does.
	Prefix []string
	// Env is the environment of the prefix. With nil, it is this process's.
	Env []string
	Dir string

	variables []string
	input     string
}

// With adds variables, as NAME=VALUE.
func (s Shell) With(variables ...string) Shell {
	s.variables = slices.Concat(s.variables, variables)
	return s
}

// Feeding gives commands a standard input.
func (s Shell) Feeding(input string) Shell {
	s.input = input
	return s
}

// restoreSignals keeps commands from inheriting what nohup or a shell's & made the tests ignore.
// A signal that is caught, unlike one that is ignored, is back to its default in a child.
var restoreSignals = sync.OnceFunc(func() {
	for _, s := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(s) {
			signal.Notify(make(chan os.Signal, 1), s)
		}
	}
})

// Command prepares a command in a session of its own, so it has no terminal and gets no stray Ctrl-C.
func (s Shell) Command(ctx context.Context, args ...string) *exec.Cmd {
	restoreSignals()
	// env also finds the program on the place's own PATH.
	line := slices.Concat(s.Prefix, []string{"/usr/bin/env"}, s.variables, args)
	command := exec.CommandContext(ctx, line[0], line[1:]...)
	command.Env, command.Dir = s.Env, s.Dir
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	command.WaitDelay = 5 * time.Second
	if s.input != "" {
		command.Stdin = strings.NewReader(s.input)
	}
	return command
}

// Result is a finished command. Code is -1 if it could not start or a signal ended it.
type Result struct {
	Args           []string
	Code           int
	Stdout, Stderr string
	// Output holds both streams, as they came.
	Output string
}

func (r Result) String() string { return fmt.Sprintf("%q exited %d:\n%s", r.Args, r.Code, r.Output) }

// Err is nil if the command succeeded.
func (r Result) Err() error {
	if r.Code != 0 {
		return fmt.Errorf("%s", r)
	}
	return nil
}

// Run runs a command to its end.
func (s Shell) Run(ctx context.Context, args ...string) Result { return s.Start(ctx, args...).Wait() }

// Script runs a shell script, which stops at its first error. args are its $1, $2 and so on.
func (s Shell) Script(ctx context.Context, script string, args ...string) Result {
	return s.Run(ctx, append([]string{"sh", "-ec", script, "sh"}, args...)...)
}

// Process is a running command.
type Process struct {
	// Output holds both streams so far.
	Output         *Log
	stdout, stderr *Log
	command        *exec.Cmd
	args           []string
	done           chan struct{}
}

// Start starts a command, which is killed when the context ends.
func (s Shell) Start(ctx context.Context, args ...string) *Process {
	ctx, cancel := context.WithTimeout(ctx, 3*Patience)
	p := newProcess(s.Command(ctx, args...), args)
	p.command.Stdout, p.command.Stderr = io.MultiWriter(p.stdout, p.Output), io.MultiWriter(p.stderr, p.Output)
	p.watch(p.command.Start(), cancel)
	return p
}

func newProcess(command *exec.Cmd, args []string) *Process {
	return &Process{Output: NewLog(), stdout: NewLog(), stderr: NewLog(), command: command, args: args, done: make(chan struct{})}
}

func (p *Process) watch(startErr error, afterExit func()) {
	go func() {
		if err := cmp.Or(startErr, p.command.Wait()); p.command.ProcessState == nil {
			_, _ = fmt.Fprintln(p.Output, err)
		}
		afterExit()
		p.Output.End()
		close(p.done)
	}()
}

// Signal sends a signal to the command alone.
func (p *Process) Signal(s syscall.Signal) error { return p.command.Process.Signal(s) }

// Wait waits for the command's end.
func (p *Process) Wait() Result {
	<-p.done
	return Result{Args: p.args, Code: p.command.ProcessState.ExitCode(), Stdout: p.stdout.String(), Stderr: p.stderr.String(), Output: p.Output.String()}
}

// IsBlockedOnOutput gives nil once a thread of the command waits for room in a pipe. It needs Linux's /proc.
func (p *Process) IsBlockedOnOutput(ctx context.Context) error {
	return Shell{}.Script(ctx, `grep -q pipe_write /proc/$1/task/*/wchan`, strconv.Itoa(p.command.Process.Pid)).Err()
}
