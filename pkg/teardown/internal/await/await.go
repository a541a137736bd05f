// Package await waits, and keeps saying what for.
package await

import (
	"context"
	"fmt"
	"sync"
	"time"
)

const (
	// reminderGap keeps a log from being silent for half a minute.
	reminderGap = 25 * time.Second
	// reportGap makes one line of the changes that come together.
	reportGap = 500 * time.Millisecond
)

// Report hears what is being waited for. A routine wait is one whose words change often.
type Report func(waitingFor string, routine bool)

// Notice reports a wait whenever its words change, and again every 25 seconds. It is safe for concurrent use.
type Notice struct {
	report  Report
	stop    func()
	changed chan struct{}

	mutex sync.Mutex
	words string
	// isNews says that a change since the last report was not routine.
	isNews bool
}

// NewNotice has nothing to say yet. Close it.
func NewNotice(report Report) *Notice {
	ctx, cancel := context.WithCancel(context.Background())
	var reporting sync.WaitGroup
	n := &Notice{report: report, changed: make(chan struct{}, 1)}
	n.stop = func() {
		cancel()
		reporting.Wait()
	}
	reporting.Go(func() { n.keepReporting(ctx) })
	return n
}

// Close ends the reports.
func (n *Notice) Close() { n.stop() }

// keepReporting reminds by the clock, since a log may have dropped the routine reports.
func (n *Notice) keepReporting(ctx context.Context) {
	reminder := time.NewTicker(reminderGap)
	defer reminder.Stop()
	for {
		isReminder := false
		select {
		case <-ctx.Done():
			return
		case <-n.changed:
		case <-reminder.C:
			isReminder = true
		}
		if words, isNews := n.take(); words != "" {
			n.report(words, !isNews && !isReminder)
			_ = Sleep(ctx, reportGap)
		}
	}
}

func (n *Notice) take() (words string, isNews bool) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	isNews = n.isNews
	n.isNews = false
	return n.words, isNews
}

// Set takes "" once nothing is waited for.
func (n *Notice) Set(words string, routine bool) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if words == n.words {
		return
	}
	n.words = words
	n.isNews = n.isNews || !routine
	select {
	case n.changed <- struct{}{}:
	default:
	}
}

// Explain adds what was being waited for to an error that the end of the context has caused.
func (n *Notice) Explain(ctx context.Context, err error) error {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	switch {
	case err == nil || ctx.Err() == nil:
		return err
	case n.words == "":
		return context.Cause(ctx)
	}
	return fmt.Errorf("%w while waiting for %s", context.Cause(ctx), n.words)
}

// Until calls look until that gives an error, or nothing to wait for.
func Until(ctx context.Context, report Report, look func(context.Context) (waitingFor string, err error)) error {
	notice := NewNotice(report)
	defer notice.Close()
	var backoff Backoff
	for {
		waitingFor, err := look(ctx)
		if err != nil || waitingFor == "" {
			return notice.Explain(ctx, err)
		}
		if ctx.Err() == nil {
			notice.Set(waitingFor, false)
		}
		if err := backoff.Sleep(ctx); err != nil {
			return notice.Explain(ctx, err)
		}
	}
}

// Backoff is a pause that doubles from 100 ms to 2 s. The zero value is ready.
type Backoff struct{ pause time.Duration }

// Sleep waits for the next pause.
func (b *Backoff) Sleep(ctx context.Context) error {
	b.pause = min(max(2*b.pause, 100*time.Millisecond), 2*time.Second)
	return Sleep(ctx, b.pause)
}

// Sleep gives the context's cause if that ends first.
func Sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
