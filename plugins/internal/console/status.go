package console

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// Live says whether Status shows anything.
func (s *Stream) Live() bool { return s.terminal }

// Status shows lines that the next Status, or any other output, replaces. Empty text erases them.
// Off a terminal it shows nothing.
func (s *Stream) Status(lines ...string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if !s.terminal || s.lent {
		return
	}
	lines = slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return line == "" })
	// What wraps, or scrolls off the screen, could not be erased.
	width, height := s.size()
	if len(lines) >= height {
		lines = append(lines[:height-2], fmt.Sprintf("and %d more", len(lines)-height+2))
	}
	for i, line := range lines {
		chars := []rune(Clean(line))
		if len(chars) >= width {
			chars = append(chars[:width-2], '…')
		}
		lines[i] = string(chars)
	}
	_, _ = io.WriteString(s.writer, s.eraseStatus()+strings.Join(lines, "\n"))
	s.statusLines = len(lines)
}

// eraseStatus gives the codes that do it. The caller holds the mutex.
func (s *Stream) eraseStatus() string {
	if s.statusLines == 0 {
		return ""
	}
	const eraseLine, lineUp = "\r\x1b[K", "\x1b[A"
	codes := eraseLine + strings.Repeat(lineUp+eraseLine, s.statusLines-1)
	s.statusLines = 0
	return codes
}
