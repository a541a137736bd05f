package sshclient

import (
	"context"
	"sync"
	"time"
)

// deadline stands still while a person answers a prompt, and then starts again from the beginning.
type deadline struct {
	timeout time.Duration
	timer   *time.Timer
	cancel  context.CancelCauseFunc
	paused  sync.Mutex
}

// startDeadline gives a context that ends, with the cause ErrSilent, when the timeout has passed.
func startDeadline(ctx context.Context, timeout time.Duration) (context.Context, *deadline) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(timeout, func() { cancel(ErrSilent) })
	return ctx, &deadline{timeout: timeout, timer: timer, cancel: cancel}
}

func (d *deadline) pause() (resume func()) {
	d.paused.Lock()
	d.timer.Stop()
	return func() {
		d.timer.Reset(d.timeout)
		d.paused.Unlock()
	}
}

// stop waits for an open prompt, which has the terminal's settings to put back.
func (d *deadline) stop() {
	d.cancel(nil)
	d.paused.Lock()
	defer d.paused.Unlock()
	d.timer.Stop()
}
