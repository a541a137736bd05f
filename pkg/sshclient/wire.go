package sshclient

import (
	"bufio"
	"net"
	"sync/atomic"
)

// readAhead holds several packets. x/crypto's own buffer is smaller than one.
const readAhead = 256 << 10

// wire is the connection under an SSH transport.
type wire struct {
	net.Conn
	buffered *bufio.Reader
	// reads counts the times that the host was heard from.
	reads atomic.Uint64
	// broken is set once a read or a write has failed.
	broken atomic.Bool
}

func newWire(conn net.Conn) *wire {
	w := &wire{Conn: conn}
	w.buffered = bufio.NewReaderSize(arrivals{w}, readAhead)
	return w
}

func (w *wire) Read(into []byte) (int, error) { return w.buffered.Read(into) }

func (w *wire) Write(data []byte) (int, error) {
	n, err := w.Conn.Write(data)
	if err != nil {
		w.broken.Store(true)
	}
	return n, err
}

type arrivals struct{ *wire }

func (a arrivals) Read(into []byte) (int, error) {
	n, err := a.Conn.Read(into)
	if n > 0 {
		a.reads.Add(1)
	}
	if err != nil {
		a.broken.Store(true)
	}
	// With no session open, an older sshd holds the end of an answer back until what it sent before is
	// acknowledged, which the kernel would put off for 40 ms.
	if n < len(into) {
		acknowledgeNow(a.Conn)
	}
	return n, err
}
