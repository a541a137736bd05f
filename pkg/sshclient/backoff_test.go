package sshclient

import (
	"testing"
	"time"
)

func TestPausesDoubleUpToTheirLimit(t *testing.T) {
	pauses := backoff{limit: time.Second}
	for _, middle := range []time.Duration{100, 200, 400, 800, 1000, 1000} {
		middle *= time.Millisecond
		if got := pauses.next(); got < middle/2 || got >= middle*3/2 {
			t.Errorf("got %s, which is not about %s", got, middle)
		}
	}
}
