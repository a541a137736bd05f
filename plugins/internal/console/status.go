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
	width, height := s.size()
	rows := fit(lines, width, height)
	_, _ = io.WriteString(s.writer, s.eraseStatus()+strings.Join(rows, "\n"))
	s.statusLines = len(rows)
}

// fit breaks long lines between words, and cuts them short only where the screen has too few rows for that.
// What the terminal wraps by itself, or what scrolls off the screen, could not be erased.
func fit(lines []string, width, height int) []string {
	const hanging = "  "
	var whole, broken []string
	for _, line := range lines {
		line = Clean(line)
		whole = append(whole, line)
		for i, part := range wrap(line, width-1-len(hanging)) {
			if i > 0 {
				part = hanging + part
			}
			broken = append(broken, part)
		}
	}
	rows := broken
	if len(rows) >= height {
		rows = whole
	}
	if len(rows) >= height {
		rows = append(rows[:height-2], fmt.Sprintf("and %d more", len(rows)-height+2))
	}
	for i, row := range rows {
		if chars := []rune(row); len(chars) >= width {
			rows[i] = string(chars[:width-2]) + "…"
		}
	}
	return rows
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
