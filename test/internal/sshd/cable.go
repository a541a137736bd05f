//go:build unix

package sshd

import (
	"context"
	"io"
	"net"
	"sync"
)

// Cable is the network between a client and a server, for a test to break.
type Cable struct {
	Address, Port string

	mutex   sync.Mutex
	to      string
	carried []*strand
	dials   int
}

// strand is one connection over the cable.
type strand struct {
	client, server net.Conn
	silenced       chan struct{}
	silence        func()
}

// NewCable listens on a free port of a loopback host until the context ends.
func NewCable(ctx context.Context, host, to string) (*Cable, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		return nil, err
	}
	c := &Cable{Address: listener.Addr().String(), to: to}
	_, c.Port, _ = net.SplitHostPort(c.Address)
	context.AfterFunc(ctx, func() {
		_ = listener.Close()
		c.Cut("")
	})
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			c.carry(ctx, client)
		}
	}()
	return c, nil
}

func (c *Cable) carry(ctx context.Context, client net.Conn) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.dials++
	if c.to == "" {
		_ = client.Close()
		return
	}
	server, err := new(net.Dialer).DialContext(ctx, "tcp", c.to)
	if err != nil {
		_ = client.Close()
		return
	}
	s := &strand{client: client, server: server, silenced: make(chan struct{})}
	s.silence = sync.OnceFunc(func() { close(s.silenced) })
	c.carried = append(c.carried, s)
	go s.pass(client, server)
	go s.pass(server, client)
}

func (s *strand) pass(to io.WriteCloser, from io.Reader) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		select {
		case <-s.silenced:
			return
		default:
		}
		if _, writeErr := to.Write(buffer[:n]); err != nil || writeErr != nil {
			_ = to.Close()
			return
		}
	}
}

// Cut closes every connection. New ones go to the given address, or with "" are closed at once.
func (c *Cable) Cut(to string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, s := range c.carried {
		_, _ = s.client.Close(), s.server.Close()
	}
	c.to, c.carried = to, nil
}

// Silence leaves the present connections open, but carries nothing more over them.
func (c *Cable) Silence() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, s := range c.carried {
		s.silence()
	}
}

// Dials counts the connections so far.
func (c *Cable) Dials() int {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.dials
}
