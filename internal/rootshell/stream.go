package rootshell

import (
	"bytes"
	"fmt"
	"sync"
)

const maxOutput = 64 << 20

var errTooMuchOutput = fmt.Errorf("a command on the machine printed more than %d MiB", maxOutput>>20)

// stream collects one of the shell's outputs, to be cut at markers.
type stream struct {
	mutex    sync.Mutex
	buffer   []byte
	searched int
	dropped  bool
	// changed is shared by both streams, and holds at most one wake-up.
	changed chan struct{}
}

func (s *stream) Write(data []byte) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.dropped = s.dropped || len(s.buffer)+len(data) > maxOutput
	if !s.dropped {
		s.buffer = append(s.buffer, data...)
	}
	select {
	case s.changed <- struct{}{}:
	default:
	}
	return len(data), nil
}

// cut takes what came before the marker, once the marker has come.
func (s *stream) cut(marker string) (before string, found bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	at := bytes.Index(s.buffer[s.searched:], []byte(marker))
	if at < 0 {
		s.searched = max(0, len(s.buffer)-len(marker))
		return "", false
	}
	at += s.searched
	before = string(s.buffer[:at])
	s.buffer = s.buffer[at+len(marker):]
	s.searched = 0
	return before, true
}

func (s *stream) String() string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return string(s.buffer)
}

func (s *stream) overflowed() bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.dropped
}
