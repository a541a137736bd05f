package sshclient

import (
	"cmp"
	"context"
	"errors"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubectl-belay/belay/pkg/sshclient/internal/config"
)

func TestConnectionAttemptsOutlastConnectTimeoutButNotTheCallersDeadline(t *testing.T) {
	for name, test := range map[string]struct {
		timeout       time.Duration
		redial        bool
		upAt, dials   int
		wantConnected bool
	}{
		"a host that comes up":  {upAt: 20, dials: 20, wantConnected: true},
		"at the last try":       {upAt: 30, dials: 30, wantConnected: true},
		"one that never does":   {dials: 30},
		"the caller's deadline": {timeout: 4500 * time.Millisecond, upAt: 20, dials: 5},
		"a redial":              {redial: true, upAt: 20, dials: 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			h := &handshake{dialer: NewDialer(Options{Timeout: test.timeout}), redial: test.redial}
			h.settings = config.Parse("gate", "", "connectionattempts 30")
			const connectTimeout = 2 * time.Second
			ctx, deadline := startDeadline(t.Context(), cmp.Or(test.timeout, connectTimeout))
			h.deadline = deadline
			defer deadline.stop()
			dials := 0
			conn, err := h.withAttempts(ctx, func(context.Context) (net.Conn, error) {
				dials++
				if dials == test.upAt {
					return new(net.TCPConn), nil
				}
				return nil, ErrRefused
			})
			connected := conn != nil && err == nil && ctx.Err() == nil
			if dials != test.dials || connected != test.wantConnected || !connected && !errors.Is(err, ErrRefused) {
				t.Errorf("%s: connected is %t after %d dials: %v", name, connected, dials, err)
			}
		})
	}
}
