package sshclient

import (
	"context"
	"math/rand/v2"
	"time"
)

// backoff gives pauses that double up to a limit. Their jitter keeps many clients from returning at once.
type backoff struct {
	limit, last time.Duration
}

func (b *backoff) next() time.Duration {
	const first = 100 * time.Millisecond
	b.last = min(max(2*b.last, first), b.limit)
	return b.last/2 + rand.N(b.last) //nolint:gosec // jitter needs no secrecy
}

// sleep says whether the context outlasted it.
func sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}
