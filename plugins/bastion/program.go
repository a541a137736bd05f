package bastion

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"

	"github.com/kubectl-belay/belay/internal/cause"
	"github.com/kubectl-belay/belay/internal/pinned"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
)

// program is found before the tunnel opens, so that a typo costs no login.
type program struct {
	name, path string
}

func findProgram(name string) (program, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return program{}, cannotRun(name, err)
	}
	return program{name, path}, nil
}

func cannotRun(name string, err error) error {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%q was not found", name)
		return cli.Hint(cli.WithStatus(err, statusNotFound), "check its spelling, and that it is on your PATH")
	}
	err = cli.WithStatus(fmt.Errorf("%q cannot run: %w", name, cause.Root(err)), statusCannotRun)
	return cli.Hint(err, "check that it is an executable file; a script needs a #! line")
}

// signalStatus is a shell's for a command that a signal ended, or nil if none has come.
func signalStatus(ctx context.Context) error {
	if interrupt, ok := errors.AsType[cli.Interrupt](context.Cause(ctx)); ok {
		return statusSignalBase + cli.Status(interrupt.Signal)
	}
	return nil
}

// process is a program that has started.
type process struct {
	command *exec.Cmd
	// exited is closed once it has ended. err is then what the wait for it gave.
	exited chan struct{}
	err    error
}

// command gives the program this process's streams.
func (p program) command(args, environ []string) *exec.Cmd {
	return &exec.Cmd{
		Path: p.path, Args: append([]string{p.name}, args...), Env: environ,
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, SysProcAttr: diesWithParent(),
	}
}

func start(command *exec.Cmd) (*process, error) {
	p := &process{command: command, exited: make(chan struct{})}
	err := pinned.Start(command, func() {
		defer close(p.exited)
		p.err = command.Wait()
	})
	if err != nil {
		return nil, cannotRun(command.Args[0], err)
	}
	return p, nil
}

// run gives the program this process's streams and signals, and gives its exit status as an error.
func (p program) run(ctx context.Context, args, environ []string) error {
	return supervise(ctx, func() (*process, error) { return start(p.command(args, environ)) })
}

// supervise hands signals on to the process that begin gives, unless one has come already.
func supervise(ctx context.Context, begin func() (*process, error)) error {
	signals := make(chan os.Signal, len(relayedSignals))
	cli.Notify(signals, relayedSignals...)
	defer signal.Stop(signals)
	if err := signalStatus(ctx); err != nil {
		return err
	}
	p, err := begin()
	if err != nil {
		return err
	}
	for {
		select {
		case received := <-signals:
			if !sentByTerminal(received) {
				_ = p.command.Process.Signal(received)
			}
		case <-p.exited:
			if p.command.ProcessState == nil {
				return p.err
			}
			return exitStatus(p.command.ProcessState)
		}
	}
}
