package tunnel

import (
	"context"
	"errors"
	"io"
	"sync"
)

// join relays both ways until both have ended, closes server, and gives what broke its answer.
func join(ctx context.Context, client, server io.ReadWriteCloser) error {
	defer server.Close()
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	var sending sync.WaitGroup
	defer sending.Wait()
	sending.Go(func() {
		// After a failed write, the server's last words may still be on their way.
		if readErr, _ := relay(server, client); readErr != nil {
			_ = server.Close()
		}
	})
	readErr, writeErr := relay(client, server)
	if readErr != nil || writeErr != nil {
		_ = client.Close()
		_ = server.Close()
	}
	return readErr
}

// burstBuffer holds one SSH packet's data. A connection has one only while data keeps coming, and
// waits with idleBufferSize, so that many open connections cost little.
type burstBuffer [32 << 10]byte

const idleBufferSize = 2 << 10

var burstBuffers = sync.Pool{New: func() any { return new(burstBuffer) }}

// relay passes the end of a stream on as a half-close, so that the other direction can finish.
func relay(to io.WriteCloser, from io.Reader) (readErr, writeErr error) {
	pass := func(buffer []byte) (more bool) {
		var n int
		if n, readErr = from.Read(buffer); n > 0 {
			_, writeErr = to.Write(buffer[:n])
		}
		return n == len(buffer) && readErr == nil && writeErr == nil
	}
	idle := make([]byte, idleBufferSize)
	for readErr == nil && writeErr == nil {
		if pass(idle) {
			burst := burstBuffers.Get().(*burstBuffer)
			for more := true; more; {
				more = pass(burst[:])
			}
			burstBuffers.Put(burst)
		}
	}
	if writeErr != nil {
		return nil, writeErr
	}
	if !errors.Is(readErr, io.EOF) {
		return readErr, nil
	}
	return nil, closeWrite(to)
}

// closeWrite closes the whole of a connection that has no halves.
func closeWrite(conn io.Closer) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return conn.Close()
}
