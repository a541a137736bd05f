package wipe

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubectl-belay/belay/internal/rootshell"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/machine"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
)

// loginGap grows with the wait, so that a machine which refuses the login does not lock the user out.
func loginGap(waited time.Duration) time.Duration { return max(time.Second, waited/8) }

var (
	errSameBoot     = errors.New("it has not gone down yet")
	errOtherMachine = errors.New("another machine answers at its address")
)

// Reboot restarts a machine that has been claimed, and logs in again once it is back. The claim ends with the
// reboot. The end of the context stops only the wait.
func (l *Login) Reboot(interruptible context.Context) error {
	ctx := context.WithoutCancel(interruptible)
	before, err := l.Boot(ctx)
	if err != nil {
		return err
	}
	if err := l.StartReboot(ctx); err != nil {
		return err
	}
	l.Close()
	reason, started := errSameBoot, time.Now()
	for {
		select {
		case <-interruptible.Done():
			err := fmt.Errorf("%w while waiting for %s to come back: %v", context.Cause(interruptible), l.way.Dest, reason) //nolint:errorlint // the reason's own hint is for a machine that should be up
			return &model.HintError{Err: err, Hint: "wait until it is up, or see on its console why it is not"}
		case <-time.After(loginGap(time.Since(started))):
		}
		err := l.logInAfter(interruptible, before)
		if err == nil || errors.Is(err, errOtherMachine) || errors.Is(err, rootshell.ErrNotRoot) {
			return err
		}
		if interruptible.Err() == nil {
			reason = err
		}
	}
}

// logInAfter replaces the login, if the machine has booted again.
func (l *Login) logInAfter(ctx context.Context, before machine.Boot) error {
	fresh, err := logIn(ctx, l.way, l.open, l.AfterReboot)
	if err != nil {
		return err
	}
	if err := fresh.checkIsLater(ctx, before); err != nil {
		fresh.Close()
		return err
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.Machine = fresh.Machine
	l.client = fresh.client
	return nil
}

func (l *Login) checkIsLater(ctx context.Context, before machine.Boot) error {
	now, err := l.Boot(ctx)
	switch {
	case err != nil:
		return err
	case now.MachineID != before.MachineID:
		return errOtherMachine
	case now.BootID == before.BootID:
		return errSameBoot
	}
	return l.HasStarted(ctx)
}
