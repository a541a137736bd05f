package remote

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Timeout is what a round trip gets unless its caller knows better.
const Timeout = 2 * time.Minute

// Conn is a Shell that refuses to change a machine without a claim on it. It is for one goroutine at a time.
type Conn struct {
	shell Shell
	trace func(function string, args []string)
	// guard is empty until the machine is claimed.
	guard []string
	// lost is why the claim has ended, and is the answer to every call from then on.
	lost error
}

// NewConn takes over the shell. trace may be nil.
func NewConn(shell Shell, trace func(function string, args []string)) *Conn {
	if trace == nil {
		trace = func(string, []string) {}
	}
	return &Conn{shell: shell, trace: trace}
}

// Close ends the shell, and with it a claim that was taken through it.
func (c *Conn) Close() { c.shell.Close() }

// Run makes the calls in one round trip. A call's own failure is in its result.
func (c *Conn) Run(ctx context.Context, timeout time.Duration, calls ...Call) ([]Result, error) {
	if len(calls) == 0 {
		return nil, nil
	}
	calls = slices.Clone(calls)
	for i, call := range calls {
		if call.Changes && len(c.guard) == 0 {
			return nil, fmt.Errorf("%s needs a claim on the machine", call.Function)
		}
		// A lost claim voids the whole round trip, so one check serves all its queries.
		if call.Changes || i == 0 {
			calls[i].Guard = c.guard
		}
	}
	return c.send(ctx, timeout, calls...)
}

func (c *Conn) send(ctx context.Context, timeout time.Duration, calls ...Call) ([]Result, error) {
	if c.lost != nil {
		return nil, c.lost
	}
	for _, call := range calls {
		c.trace(call.Function, call.Args)
	}
	results, err := c.shell.Run(ctx, timeout, calls...)
	if err != nil {
		return nil, err
	}
	for _, result := range results {
		c.lost = lostClaim(result)
		if c.lost != nil {
			return nil, c.lost
		}
	}
	return results, nil
}

// Do makes a call that must succeed, and gives its output.
func (c *Conn) Do(ctx context.Context, call Call) (string, error) {
	var output string
	err := c.Ask(ctx, call.Into(&output))
	return output, err
}

// List is Do for a call that prints a list of entries.
func (c *Conn) List(ctx context.Context, call Call) ([]string, error) {
	output, err := c.Do(ctx, call)
	return Entries(output), err
}

// Question is a call, and where its output goes.
type Question struct {
	call   Call
	answer *string
}

// Into makes a Question.
func (c Call) Into(answer *string) Question { return Question{c, answer} }

// Ask makes the calls in one round trip. Each must succeed.
func (c *Conn) Ask(ctx context.Context, questions ...Question) error {
	calls := make([]Call, len(questions))
	for i, question := range questions {
		calls[i] = question.call
	}
	results, err := c.Run(ctx, Timeout, calls...)
	if err != nil {
		return err
	}
	for i, question := range questions {
		if err := results[i].Err(); err != nil {
			return err
		}
		*question.answer = results[i].Stdout
	}
	return nil
}

// Entries splits output whose entries each end in a NUL.
func Entries(output string) []string {
	entries := strings.Split(output, "\x00")
	return entries[:len(entries)-1]
}

// Pairs reads output in which each name's entry is followed by its value's.
func Pairs(output string) map[string]string {
	pairs := map[string]string{}
	for pair := range slices.Chunk(Entries(output), 2) {
		pairs[pair[0]] = pair[len(pair)-1]
	}
	return pairs
}
