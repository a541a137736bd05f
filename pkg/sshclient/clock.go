package sshclient

import (
	"context"
	"errors"
	"sync"
	"time"
)

var errSilent = errors.New("silent until the deadline")

// clock is a deadline that stands still while a person answers a prompt.
type clock struct {
	limit     time.Duration
	timer     *time.Timer
	cancel    context.CancelCauseFunc
	prompting sync.Mutex
}

// startClock gives a context that ends, with the cause errSilent, when the limit has passed.
func startClock(ctx context.Context, limit time.Duration) (context.Context, *clock) {
	ctx, cancel := context.WithCancelCause(ctx)
	return ctx, &clock{limit: limit, cancel: cancel, timer: time.AfterFunc(limit, func() { cancel(errSilent) })}
}

func (c *clock) paused(prompt func() error) error {
	c.prompting.Lock()
	defer c.prompting.Unlock()
	c.timer.Stop()
	defer c.timer.Reset(c.limit)
	return prompt()
}

// stop waits for an open prompt, which has the terminal's settings to put back.
func (c *clock) stop() {
	c.cancel(nil)
	c.prompting.Lock()
	defer c.prompting.Unlock()
	c.timer.Stop()
}
