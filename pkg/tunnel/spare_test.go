package tunnel

import (
	"context"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestProbesConnectionServesOneClientWhileItIsFresh(t *testing.T) {
	for name, test := range map[string]struct {
		meanwhile func(server net.Conn)
		serves    bool
	}{
		"at once":             {func(net.Conn) {}, true},
		"after it has closed": {func(server net.Conn) { _ = server.Close() }, false},
		"too late":            {func(net.Conn) { time.Sleep(spareTime) }, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			near, server := net.Pipe()
			defer server.Close()
			var s spare
			s.keep(near, spareTime)
			test.meanwhile(server)
			synctest.Wait()
			conn, found := s.take()
			if _, again := s.take(); found != test.serves || again {
				t.Fatalf("%s: found %t, and then %t", name, found, again)
			}
			if !found {
				return
			}
			go func() {
				_, _ = server.Write(make([]byte, 3*idleBufferSize))
				_ = server.Close()
			}()
			if answer, err := io.ReadAll(conn); len(answer) != 3*idleBufferSize || err != nil {
				t.Errorf("%s: got %d bytes: %v", name, len(answer), err)
			}
		})
	}
}

func TestLastingTunnelDialsAheadOnlyWhileItIsUsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const roundTrip = 40 * time.Millisecond
		var dials, open atomic.Int32
		dial := dialAhead(t.Context(), func(context.Context, string, string) (net.Conn, error) {
			time.Sleep(roundTrip)
			dials.Add(1)
			open.Add(1)
			near, server := net.Pipe()
			go func() {
				_, _ = io.Copy(io.Discard, server)
				open.Add(-1)
			}()
			return near, nil
		})
		clients := []struct{ after, waits time.Duration }{{0, roundTrip}, {time.Second, 0}, {time.Hour, roundTrip}}
		for _, client := range clients {
			time.Sleep(client.after)
			began := time.Now()
			conn, _ := dial(t.Context(), "tcp", "api:6443")
			_ = conn.Close()
			if waited := time.Since(began); waited != client.waits {
				t.Errorf("a client after %s waited %s", client.after, waited)
			}
		}
		time.Sleep(time.Hour)
		if dials.Load() != 5 || open.Load() != 0 {
			t.Errorf("%d dials, and %d still open", dials.Load(), open.Load())
		}
	})
}
