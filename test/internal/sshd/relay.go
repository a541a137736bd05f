//go:build unix

package sshd

import (
	"context"
	"io"
	"net"
	"slices"
	"time"
)

// NewRelay makes a server far away: it delays all that passes, in each direction. It does not delay
// TCP's own handshake, or limit the rate. It listens until the context ends, and gives its address.
func NewRelay(ctx context.Context, to string, delay time.Duration) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := new(net.Dialer).DialContext(ctx, "tcp", to)
			if err != nil {
				_ = client.Close()
				continue
			}
			go passLate(client, server, delay)
			go passLate(server, client, delay)
		}
	}()
	return listener.Addr().String(), nil
}

func passLate(to io.WriteCloser, from io.Reader, delay time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	inFlight := make(chan packet, 4096)
	go func() {
		defer close(inFlight)
		buffer := make([]byte, 64<<10)
		for n, err := from.Read(buffer); err == nil; n, err = from.Read(buffer) {
			inFlight <- packet{slices.Clone(buffer[:n]), time.Now().Add(delay)}
		}
	}()
	for p := range inFlight {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data) // a failure ends the other direction, and so this one
	}
	_ = to.Close()
}
