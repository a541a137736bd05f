package sshclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
)

const (
	defaultAliveInterval = 15 * time.Second
	defaultAliveCount    = 3
)

// Client is a logged-in connection. It is safe for concurrent use. It closes itself when the
// host stops answering keepalives, so nothing that reads from it waits for ever.
type Client struct {
	client   *ssh.Client
	hop      Hop
	timeout  time.Duration
	previous *Client
	closed   chan struct{}
	closing  sync.Once
}

func newClient(client *ssh.Client, s *settings, timeout time.Duration) *Client {
	c := &Client{client: client, hop: s.hop, timeout: timeout, closed: make(chan struct{})}
	interval := s.seconds("serveraliveinterval", defaultAliveInterval)
	go c.keepAlive(interval, interval*time.Duration(s.number("serveralivecountmax", defaultAliveCount)))
	return c
}

func (c *Client) keepAlive(interval, patience time.Duration) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-c.closed:
			return
		case <-ticker.C:
		}
		giveUp := time.AfterFunc(patience, func() { _ = c.client.Close() })
		_, _, err := c.client.SendRequest("keepalive@openssh.com", true, nil)
		giveUp.Stop()
		if err != nil {
			return
		}
	}
}

// DialContext connects to an address as the host sees it: the host resolves the name.
// The connection takes no deadlines. A failure is an *Error, unless the context ended.
func (c *Client) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	bounded, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	conn, err := c.client.DialContext(bounded, network, address)
	if err == nil {
		return conn, nil
	}
	failure := &Error{Failure: TargetUnreachable, Hop: c.hop}
	refusal, refused := errors.AsType[*ssh.OpenChannelError](err)
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case bounded.Err() != nil:
		failure.Err = fmt.Errorf("got no answer from %s within %s", address, c.timeout)
	case refused && refusal.Reason == ssh.Prohibited:
		failure.Failure, failure.Err = ForwardingRefused, fmt.Errorf("its sshd does not allow forwarding to %s", address)
	case refused:
		failure.Err = fmt.Errorf("cannot reach %s: %s", address, refusal.Message)
	default:
		failure.Failure, failure.Err = Unreachable, fmt.Errorf("the SSH connection was lost: %w", err)
	}
	return nil, failure
}

// Run runs a command line in the remote user's shell, and returns when it has exited or the
// context has ended. In the second case the streams may be in use until the Client is closed.
func (c *Client) Run(ctx context.Context, command string, stdin io.Reader, stdout, stderr io.Writer) error {
	done := make(chan error, 1)
	go func() {
		session, err := c.client.NewSession()
		if err != nil {
			done <- err
			return
		}
		defer context.AfterFunc(ctx, func() { _ = session.Close() })()
		session.Stdin, session.Stdout, session.Stderr = stdin, stdout, stderr
		done <- session.Run(command)
		_ = session.Close()
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Close ends the connection, and those that Dial made to reach it.
func (c *Client) Close() error {
	var err error
	c.closing.Do(func() {
		close(c.closed)
		err = c.client.Close()
		if c.previous != nil {
			_ = c.previous.Close()
		}
	})
	return err
}
