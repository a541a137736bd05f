package sshclient

import (
	"context"
	"errors"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubectl-belay/belay/pkg/sshclient/internal/auth"
	"github.com/kubectl-belay/belay/pkg/sshclient/internal/config"
)

// jumpFunc is a hop that gives no connection, so ssh is never started.
type jumpFunc func(context.Context) error

func (j jumpFunc) DialContext(ctx context.Context, _, _ string) (net.Conn, error) { return nil, j(ctx) }

var errDialled = errors.New("dialled")

// logInWithToken hands a hop behind the jump to ssh, as for a FIDO key.
func logInWithToken(ctx context.Context, d *Dialer, use purpose, jump jumpFunc) error {
	target := host{settings: config.Parse("machine", "", "hostname machine\nport 22\n"), timeout: defaultTimeout}
	h := d.newChain(nil, Login{}, use).newHandshake(target, 0, jump)
	_, err := h.run(ctx, func(ctx context.Context) (carrier, error) { return h.handOver(ctx, auth.ErrFIDO) })
	return err
}

// sshd's LoginGraceTime runs from the dial.
func TestHandedHopIsDialledOnlyInItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const machines, each = 5, defaultTimeout / 2
		d := NewDialer(Options{})
		began := time.Now()
		results := make(chan error)
		for range machines {
			go func() {
				results <- logInWithToken(t.Context(), d, forCommands, func(context.Context) error {
					time.Sleep(each)
					return errDialled
				})
			}()
		}
		for range machines {
			if err := <-results; !errors.Is(err, errDialled) {
				t.Errorf("the wait for a turn counted against the deadline: %v", err)
			}
		}
		if took := time.Since(began); took != machines*each {
			t.Errorf("the dials overlapped: they took %s in all", took)
		}
	})
}

func TestBastionCanLogInAgainDuringAMachinesTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := NewDialer(Options{})
		err := logInWithToken(t.Context(), d, forCommands, func(ctx context.Context) error {
			return logInWithToken(ctx, d, forForwarding, func(context.Context) error { return errDialled })
		})
		if !errors.Is(err, errDialled) {
			t.Error(err)
		}
	})
}
