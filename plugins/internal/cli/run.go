// Package cli is what the three plugins do alike: help, signals, and turning an error into one
// line, a hint and an exit status.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/kubectl-belay/belay/internal/cause"
	"github.com/kubectl-belay/belay/plugins/internal/console"
)

// Statuses are a command's exit statuses for a bad command line, and for any other error.
type Statuses struct {
	Usage, Failure Status
	// LostOutput is for a command that succeeded, but could not write its result. Zero means Failure.
	LostOutput Status
}

// Run executes the command line, and gives the exit status.
func Run(root *cobra.Command, con *console.Console, args []string, statusesOf func(*cobra.Command) Statuses) int {
	// client-go's log lines would bury the one line that names the cause.
	klog.SetLogger(logr.Discard())
	// A write to a broken pipe must fail, and not end the process half way. The signal is caught, since
	// the programs that a plugin starts would inherit an ignored one.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := untilSignal()
	defer stop()

	addVersionFlag(root, con)
	root.SetOut(con.Out)
	command, err := execute(ctx, root, args)
	con.Err.Status("")
	statuses := statusesOf(command)
	status := report(con.Err, command, statuses, err)

	lost := con.Out.Failure()
	if lost != nil {
		err := fmt.Errorf("cannot write to the standard output: %w", cause.Root(lost))
		printError(con.Err, err, "this did not stop the command, so what it changed stays changed")
		status = cmp.Or(status, statuses.LostOutput, statuses.Failure)
	}
	return int(status)
}

func execute(ctx context.Context, root *cobra.Command, args []string) (*cobra.Command, error) {
	command, own, _ := root.Find(args) // cobra reports an unknown command itself
	if err := refuseSwallowedFlag(command.Flags(), own); err != nil {
		return command, err
	}
	root.SetArgs(args)
	return root.ExecuteContextC(ctx)
}

// report prints the command's error, if it has one to print, and gives the exit status.
func report(stderr *console.Stream, command *cobra.Command, statuses Statuses, err error) Status {
	if err == nil {
		return 0
	}
	if status, silent := errors.AsType[Status](err); silent {
		return status
	}
	hint := HintOf(err)
	_, interrupted := errors.AsType[Interrupt](err)
	if hint == "" && !interrupted {
		hint = command.CommandPath() + " --help"
	}
	printError(stderr, err, hint)

	if chosen, found := errors.AsType[statusError](err); found {
		return chosen.status
	}
	if _, isUsage := errors.AsType[usageError](err); isUsage {
		return statuses.Usage
	}
	return statuses.Failure
}

func printError(stderr *console.Stream, err error, hint string) {
	stderr.Printf("%s %s\n", stderr.Bad("error:"), err)
	if hint != "" {
		stderr.Printf("%s %s\n", stderr.Strong("hint:"), hint)
	}
}

// Interrupt is the cause of a context that a signal ended.
type Interrupt struct {
	Signal syscall.Signal
}

func (Interrupt) Error() string { return "interrupted" }

// untilSignal ends its context at the first signal, and leaves a second one to end the process.
func untilSignal() (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		defer signal.Stop(signals)
		select {
		case received := <-signals:
			number, _ := received.(syscall.Signal)
			cancel(Interrupt{number})
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}

// Notify is signal.Notify, but a signal that the caller ignores, as nohup does, stays ignored.
func Notify(to chan<- os.Signal, signals ...os.Signal) {
	for _, s := range signals {
		if !signal.Ignored(s) {
			signal.Notify(to, s)
		}
	}
}
