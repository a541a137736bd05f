package tunnel

import (
	"io"
	"net"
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
			s.keep(near)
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
