package sshclient

import (
	"context"
	"time"
)

const (
	defaultAliveInterval = 15 * time.Second
	defaultAliveCount    = 3
)

func (c *Client) keepAlive(interval time.Duration, count int) {
	for pause(c.life, interval) {
		c.ping(c.life, interval*time.Duration(count))
	}
}

// ping closes the connection if the host stays silent. Any data counts, since the answer may be
// queued behind a transfer.
func (c *Client) ping(ctx context.Context, patience time.Duration) {
	heard := c.wire.reads.Load()
	waiting, answered := context.WithCancel(ctx)
	go func() {
		defer answered()
		if _, _, err := c.own.SendRequest("keepalive@openssh.com", true, nil); err != nil {
			c.end(errClosedByHost)
		}
	}()
	for pause(waiting, patience) {
		before := heard
		if heard = c.wire.reads.Load(); heard == before {
			c.giveUp(because(ErrSilent, "it was silent for %s", patience))
			return
		}
	}
}

// isHeard tells a silent target from a silent host, and closes the connection to the second.
// A ControlMaster passes no keepalives on, so it gets the blame.
func (c *Client) isHeard(ctx context.Context) bool {
	if c.own == nil {
		c.end(errMasterSilent)
		return true
	}
	c.ping(ctx, c.timeout)
	return c.life.Err() == nil
}
