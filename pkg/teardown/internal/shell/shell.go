// Package shell keeps one root shell open on a machine, and runs scripts in it. Nothing is
// installed there, and sudo is passed once.
package shell

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
)

// Deadline is what a command gets unless its caller knows better.
const Deadline = 2 * time.Minute

// Runner runs a command line on the machine, and returns when it has exited.
type Runner interface {
	Run(ctx context.Context, command string, stdin io.Reader, stdout, stderr io.Writer) error
}

// Shell is for one goroutine at a time. After any error but a script's own failure it is closed.
type Shell struct {
	input          *io.PipeWriter
	stdout, stderr *stream
	changed        chan struct{}
	// marker ends each output. It is random, so no file's content can hold it.
	marker string
	stop   context.CancelFunc
	ended  chan struct{}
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

// Close ends the shell. A script that has started runs on to its end.
func (s *Shell) Close() {
	_ = s.input.Close()
	s.stop()
}

// Result is what a script printed, and whether it exited 0.
type Result struct {
	Stdout, Stderr string
	OK             bool
}

// Err gives the script's last complaint, if it failed.
func (r Result) Err() error {
	if r.OK {
		return nil
	}
	return errors.New(lastLine(r.Stderr, "a command on the machine failed"))
}

func lastLine(text, otherwise string) string {
	if text = strings.TrimSpace(text); text == "" {
		return otherwise
	}
	return text[strings.LastIndex(text, "\n")+1:]
}

// Do runs a script that must succeed.
func (s *Shell) Do(ctx context.Context, script Script) (string, error) {
	results, err := s.Run(ctx, Deadline, script)
	if err != nil {
		return "", err
	}
	return results[0].Stdout, results[0].Err()
}

// The shell reads a whole subshell before it runs any of it, so a cut connection never leaves
// half a command to run. The lock waits out a script that a killed teardown left running. The
// script itself does not get it, or a child that hangs in the kernel would hold it for ever.
const frame = `(flock -w %[3]d 9 2>/dev/null; (set -e
%[1]s
) 9<&-; exit $?) </dev/null 9<"$lock"; printf '%%s' %[2]s "$?" %[2]s; printf '%%s' %[2]s >&2
`

// lockPatience is in seconds, and is spent once a round trip.
const lockPatience = 30

// Run runs the scripts one after the other, in one round trip. Each stops at its first error.
func (s *Shell) Run(ctx context.Context, deadline time.Duration, scripts ...Script) ([]Result, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, deadline, fmt.Errorf("a command on the machine did not finish within %s", deadline))
	defer cancel()
	var framed strings.Builder
	patience := lockPatience
	for _, script := range scripts {
		fmt.Fprintf(&framed, frame, script, s.marker, patience)
		patience = 0
	}
	go func() { _, _ = io.WriteString(s.input, framed.String()) }() // a failure shows as the shell's end

	results := make([]Result, len(scripts))
	for i := range results {
		var status string
		for _, part := range []struct {
			from *stream
			into *string
		}{{s.stdout, &results[i].Stdout}, {s.stdout, &status}, {s.stderr, &results[i].Stderr}} {
			err := s.await(ctx, func() (found bool, _ error) {
				*part.into, found = part.from.cut(s.marker)
				return found, nil
			})
			if err != nil {
				s.Close()
				return nil, err
			}
		}
		results[i].OK = status == "0"
	}
	return results, nil
}

var errEnded = errors.New("the connection to the machine was lost")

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
			return errEnded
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
