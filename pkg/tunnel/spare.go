package tunnel

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// spareTime is long enough for a command to start.
	spareTime = 5 * time.Second
	// aheadTime covers the pause between a person's commands. kube-apiserver allows a silent client 32 s.
	aheadTime = 20 * time.Second
	// aheadDelay lets the present client finish first. An older sshd holds each small message back until the
	// one before it is acknowledged, so its answer to the dial would cost that client a round trip.
	aheadDelay = 300 * time.Millisecond
)

// spare keeps one connection for the next client, who is saved a round trip. The zero value holds none.
// It is safe for concurrent use.
type spare struct {
	mutex sync.Mutex
	conn  *watchedConn
	// dialling is set while the next one is being made.
	dialling atomic.Bool
}

// keep closes the connection if nobody has taken it in that time.
func (s *spare) keep(conn net.Conn, limit time.Duration) {
	watched := &watchedConn{Conn: conn, heard: make(chan struct{})}
	go watched.watch()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.conn = watched
	time.AfterFunc(limit, func() {
		s.mutex.Lock()
		unused := s.conn == watched
		if unused {
			s.conn = nil
		}
		s.mutex.Unlock()
		if unused {
			_ = conn.Close()
		}
	})
}

// dialAhead gives a dialer for one address that, after each connection, makes the next before it is asked for.
// A tunnel that nobody uses dials nothing.
func dialAhead(life context.Context, dial DialFunc) DialFunc {
	var s spare
	context.AfterFunc(life, s.discard)
	return func(ctx context.Context, network, address string) (conn net.Conn, err error) {
		conn, found := s.take()
		if !found {
			conn, err = dial(ctx, network, address)
		}
		if err == nil && s.dialling.CompareAndSwap(false, true) {
			time.AfterFunc(aheadDelay, func() {
				defer s.dialling.Store(false)
				next, err := dial(life, network, address)
				if err == nil {
					s.discard()
					s.keep(next, aheadTime)
				}
			})
		}
		return conn, err
	}
}

// take passes over a connection that has been heard from: a TLS server says nothing first, so it has ended.
func (s *spare) take() (conn net.Conn, found bool) {
	s.mutex.Lock()
	watched := s.conn
	s.conn = nil
	s.mutex.Unlock()
	if watched == nil {
		return nil, false
	}
	select {
	case <-watched.heard:
		_ = watched.Close()
		return nil, false
	default:
		return watched, true
	}
}

func (s *spare) discard() {
	if conn, found := s.take(); found {
		_ = conn.Close()
	}
}

// watchedConn has its first read under way before anyone asks for it.
type watchedConn struct {
	net.Conn
	heard chan struct{}
	first []byte
	err   error
}

func (w *watchedConn) watch() {
	buffer := make([]byte, idleBufferSize)
	n, err := w.Conn.Read(buffer)
	w.first = buffer[:n]
	w.err = err
	close(w.heard)
}

func (w *watchedConn) Read(into []byte) (int, error) {
	<-w.heard
	switch {
	case len(w.first) > 0:
		n := copy(into, w.first)
		w.first = w.first[n:]
		return n, nil
	case w.err != nil:
		return 0, w.err
	}
	return w.Conn.Read(into)
}

func (w *watchedConn) CloseWrite() error { return closeWrite(w.Conn) }
