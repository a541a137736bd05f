package tunnel

import (
	"net"
	"sync"
	"time"
)

// spareTime is long enough for a command to start, and far below what a server allows a silent client.
const spareTime = 5 * time.Second

// spare keeps the probe's connection for the first client, who is saved a round trip. The zero value
// holds none. It is safe for concurrent use.
type spare struct {
	mutex sync.Mutex
	conn  *watchedConn
}

func (s *spare) keep(conn net.Conn) {
	watched := &watchedConn{Conn: conn, heard: make(chan struct{})}
	go watched.watch()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.conn = watched
	time.AfterFunc(spareTime, s.discard)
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
