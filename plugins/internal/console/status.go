package console

import (
	"io"

	"golang.org/x/term"
)

const eraseLine = "\r\x1b[K"

// Live says whether Status shows anything.
func (s *Stream) Live() bool { return s.terminal }

// Status shows one line that the next Status or any other output replaces. Empty text erases it.
// Off a terminal it shows nothing.
func (s *Stream) Status(text string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if !s.terminal || text == "" && s.status == "" {
		return
	}
	line := []rune(Clean(text))
	// A line that wraps could not be erased.
	if width, _, err := term.GetSize(int(s.file.Fd())); err == nil && width > 1 && len(line) >= width {
		line = append(line[:width-2], '…')
	}
	s.status = string(line)
	_, _ = io.WriteString(s.writer, eraseLine+s.status)
}
