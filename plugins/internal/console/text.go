package console

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Clean makes text one line, without the characters that a terminal obeys or that reorder text.
func Clean(text string) string {
	return strings.Map(func(char rune) rune {
		switch {
		case char == '\n' || char == '\t':
			return ' '
		case unicode.In(char, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
			return -1
		}
		return char
	}, text)
}

// wrap leaves a word that is longer than the width whole.
func wrap(text string, width int) []string {
	words := strings.Split(text, " ")
	lines := []string{words[0]}
	for _, word := range words[1:] {
		if last := &lines[len(lines)-1]; utf8.RuneCountInString(*last+" "+word) <= width {
			*last += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}

// ShortPath writes the home folder as ~.
func ShortPath(path string) string {
	home, err := os.UserHomeDir()
	if rest, inHome := strings.CutPrefix(path, home+string(filepath.Separator)); err == nil && inHome {
		return filepath.Join("~", rest)
	}
	return path
}

// ShortPaths names files of which any one would have done.
func ShortPaths(paths []string) string { return strings.Join(ShortEach(paths), " or ") }

// ShortEach is ShortPath for each of a list.
func ShortEach(paths []string) []string {
	short := make([]string, len(paths))
	for i, path := range paths {
		short[i] = ShortPath(path)
	}
	return short
}

// Count writes a number with its noun, as in "1 pod" and "2 pods".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
