package bastion

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"runtime"

	"github.com/kubectl-belay/belay/internal/cause"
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

// run gives the program this process's streams and signals, and gives its exit status as an error.
func (p program) run(ctx context.Context, args, environ []string) error {
	signals := make(chan os.Signal, len(relayedSignals))
	cli.Notify(signals, relayedSignals...)
	defer signal.Stop(signals)
	if err := signalStatus(ctx); err != nil {
		return err
	}

	// Linux ties the child's life to the thread that started it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	command := &exec.Cmd{
		Path: p.path, Args: append([]string{p.name}, args...), Env: environ,
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, SysProcAttr: diesWithParent(),
	}
	if err := command.Start(); err != nil {
		return cannotRun(p.name, err)
	}
	exited := make(chan error, 1)
	go func() { exited <- command.Wait() }()
	for {
		select {
		case received := <-signals:
			if !sentByTerminal(received) {
				_ = command.Process.Signal(received)
			}
		case err := <-exited:
			if command.ProcessState == nil {
				return err
			}
			return exitStatus(command.ProcessState)
		}
	}
}
