package capped

import (
	"io"
	"testing"
)

func TestBufferKeepsToItsLimit(t *testing.T) {
	for _, c := range []struct {
		writes             []string
		dropOldest         bool
		want               string
		overflowed, failed bool
	}{
		{writes: []string{"ab", "cd"}, want: "abcd"},
		{writes: []string{"abc", "de", "f"}, want: "abc", overflowed: true, failed: true},
		{writes: []string{"abc", "de", "f"}, dropOldest: true, want: "cdef", overflowed: true},
		{writes: []string{"abcdefghij"}, dropOldest: true, want: "ghij", overflowed: true},
	} {
		buffer := &Buffer{Limit: 4, DropOldest: c.dropOldest}
		var err error
		for _, text := range c.writes {
			_, err = io.WriteString(buffer, text)
		}
		if buffer.String() != c.want || buffer.Overflowed() != c.overflowed || (err != nil) != c.failed {
			t.Errorf("%+v: kept %q, overflowed %t, last error %v", c, buffer, buffer.Overflowed(), err)
		}
	}
}
