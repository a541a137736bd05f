// Package rootshell keeps one root shell open on a machine, and runs commands in it. Nothing is
// installed there, and sudo is passed once.
package rootshell

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
)

// Runner runs a command line on the machine, and returns when it has exited.
type Runner interface {
	Run(ctx context.Context, command string, stdin io.Reader, stdout, stderr io.Writer) error
}

// Shell is for one goroutine at a time. After any error but a task's own failure it is closed.
type Shell struct {
	input          *io.PipeWriter
	stdout, stderr *stream
	changed        chan struct{}
	// marker ends each output. It is random, so no file's content can hold it.
	marker string
	stop   context.CancelFunc
	ended  chan struct{}
	// unsent is the text of the functions, which travels with the first task.
	unsent string
}

func start(ctx context.Context, runner Runner, command func(marker string) string) *Shell {
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	reader, writer := io.Pipe()
	changed := make(chan struct{}, 1)
	s := &Shell{
		input: writer, stdout: &stream{changed: changed}, stderr: &stream{changed: changed}, changed: changed,
		marker: rand.Text(), stop: stop, ended: make(chan struct{}),
	}
	go func() {
		_ = runner.Run(ctx, command(s.marker), reader, s.stdout, s.stderr) // await reports the end
		_ = reader.Close()
		close(s.ended)
	}()
	return s
}

// Close ends the shell. A task that has started runs on to its end.
func (s *Shell) Close() {
	_ = s.input.Close()
	s.stop()
}

// Command is the name of a function or a program, and its arguments. Each reaches it whole, whatever it holds.
type Command []string

// Task is commands that run one after the other under the machine's lock, up to the first that fails.
type Task []Command

// Result is what a task printed, and its exit status.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// Err gives the task's last complaint, if it failed.
func (r Result) Err() error {
	if r.Status == 0 {
		return nil
	}
	return Complaint(r.Stderr)
}

// Complaint is the last line of what a command has printed.
func Complaint(output string) error {
	return errors.New(lastLine(output, "a command on the machine failed"))
}

func lastLine(text, otherwise string) string {
	text = strings.TrimSpace(text)
	if text == "" {
		return otherwise
	}
	return text[strings.LastIndex(text, "\n")+1:]
}

// The shell reads a whole subshell before it runs any of it, so a cut connection never leaves
// half a command to run. The lock waits out the tasks that a killed run has left running. They
// do not get it themselves, or a child that hangs in the kernel would hold it for ever.
const (
	roundTripFrame = `(flock -w %d 9 2>/dev/null
%s) </dev/null 9<"$lock"
`
	taskFrame = `(set -e
%[1]s) 9<&-; printf '%%s' %[2]s "$?" %[2]s; printf '%%s' %[2]s >&2
`
)

// lockTimeout is in seconds.
const lockTimeout = 30

// Run runs the tasks one after the other, in one round trip.
func (s *Shell) Run(ctx context.Context, timeout time.Duration, tasks ...Task) ([]Result, error) {
	tooSlow := fmt.Errorf("%w within %s", ErrTooSlow, timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, tooSlow)
	defer cancel()
	text := s.unsent + "\n" + s.framed(tasks)
	s.unsent = ""
	go func() { _, _ = io.WriteString(s.input, text) }() // a failure shows as the shell's end

	results := make([]Result, len(tasks))
	for i := range results {
		var err error
		results[i], err = s.nextResult(ctx)
		if err != nil {
			s.Close()
			return nil, err
		}
	}
	return results, nil
}

func (s *Shell) framed(tasks []Task) string {
	var text strings.Builder
	for _, task := range tasks {
		var lines strings.Builder
		for _, command := range task {
			lines.WriteString(shellescape.QuoteCommand(command) + "\n")
		}
		fmt.Fprintf(&text, taskFrame, lines.String(), s.marker)
	}
	return fmt.Sprintf(roundTripFrame, lockTimeout, text.String())
}

func (s *Shell) nextResult(ctx context.Context) (Result, error) {
	var parts []string
	for _, from := range []*stream{s.stdout, s.stdout, s.stderr} {
		err := s.await(ctx, func() (bool, error) {
			part, found := from.cut(s.marker)
			if found {
				parts = append(parts, part)
			}
			return found, nil
		})
		if err != nil {
			return Result{}, err
		}
	}
	status, err := strconv.Atoi(parts[1])
	return Result{Stdout: parts[0], Status: status, Stderr: parts[2]}, err
}

// Why Run has lost the machine.
var (
	ErrConnectionLost = errors.New("the connection to the machine was lost")
	ErrTooSlow        = errors.New("a command on the machine did not finish")
)

// await checks the condition whenever output has come.
func (s *Shell) await(ctx context.Context, condition func() (bool, error)) error {
	for ended := false; ; {
		if met, err := condition(); met || err != nil {
			return err
		}
		if s.stdout.overflowed() || s.stderr.overflowed() {
			return errTooMuchOutput
		}
		if ended {
			return ErrConnectionLost
		}
		select {
		case <-s.changed:
		case <-s.ended:
			ended = true
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
