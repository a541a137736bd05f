package sshclient

import (
	"context"
	"sync"
	"time"
)

// deadline stands still while a person answers a prompt, and then starts again from the beginning.
type deadline struct {
	cancel context.CancelCauseFunc
	// prompt is held through a pause.
	prompt sync.Mutex

	mutex            sync.Mutex
	timeout          time.Duration
	timer            *time.Timer
	halted, forLogin bool
}

// startDeadline gives a context that ends, with the cause ErrSilent, when the timeout has passed.
func startDeadline(ctx context.Context, timeout time.Duration) (context.Context, *deadline) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(timeout, func() { cancel(ErrSilent) })
	return ctx, &deadline{timeout: timeout, timer: timer, cancel: cancel}
}

// allowLogin starts again with the login's timeout. Only the first call does.
func (d *deadline) allowLogin(timeout time.Duration) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.forLogin {
		return
	}
	d.forLogin = true
	d.timeout = timeout
	if !d.halted {
		d.timer.Reset(timeout)
	}
}

func (d *deadline) length() (timeout time.Duration, forLogin bool) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return d.timeout, d.forLogin
}

func (d *deadline) pause() (resume func()) {
	d.prompt.Lock()
	d.halt()
	return func() {
		defer d.prompt.Unlock()
		d.mutex.Lock()
		defer d.mutex.Unlock()
		d.halted = false
		d.timer.Reset(d.timeout)
	}
}

func (d *deadline) halt() {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.halted = true
	d.timer.Stop()
}

// stop waits for an open prompt, which has the terminal's settings to put back.
func (d *deadline) stop() {
	d.cancel(nil)
	d.prompt.Lock()
	defer d.prompt.Unlock()
	d.halt()
}
