// Package capped holds another program's output in a bounded amount of memory.
package capped

import (
	"bytes"
	"slices"
	"sync"
)

// Buffer is safe for concurrent use. Set its fields before the first write.
type Buffer struct {
	// Limit is in bytes. A write that would pass it fails with bytes.ErrTooLarge.
	Limit int
	// DropOldest makes room for such a write instead, for output of which only the end matters.
	DropOldest bool

	mutex      sync.Mutex
	content    []byte
	overflowed bool
}

func (b *Buffer) Write(data []byte) (int, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	excess := max(0, len(b.content)+len(data)-b.Limit)
	if excess > 0 {
		b.overflowed = true
	}
	if b.overflowed && !b.DropOldest {
		return 0, bytes.ErrTooLarge
	}
	b.content = append(b.content, data...)
	b.content = b.content[excess:]
	return len(data), nil
}

// Bytes gives a copy of what was kept.
func (b *Buffer) Bytes() []byte {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return slices.Clone(b.content)
}

func (b *Buffer) String() string { return string(b.Bytes()) }

// Overflowed says whether anything was refused or dropped.
func (b *Buffer) Overflowed() bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.overflowed
}
