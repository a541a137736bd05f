package config

import (
	"cmp"
	"crypto/sha1" //nolint:gosec // see %C
	"encoding/hex"
	"os"
	"regexp"
	"strconv"
	"strings"
)

var variablePattern = regexp.MustCompile(`\$\{\w+\}`)

// ExpandVariables fills in each ${VARIABLE}.
func ExpandVariables(text string) string {
	return variablePattern.ReplaceAllStringFunc(text, os.ExpandEnv)
}

// ExpandTokens fills in ssh_config's % tokens, which `ssh -G` leaves as they are.
// more holds further pairs of a token and its value.
func (s *Settings) ExpandTokens(text string, more ...string) string {
	if !strings.Contains(text, "%") {
		return text
	}
	machine, _ := os.Hostname()
	shortMachine, _, _ := strings.Cut(machine, ".")
	connection := machine + s.Get("hostname") + s.Get("port") + s.Get("user") + s.JumpHost
	hash := sha1.Sum([]byte(connection)) //nolint:gosec // a name, which ssh defines so
	return strings.NewReplacer(append(more,
		"%%", "%",
		"%C", hex.EncodeToString(hash[:]),
		"%j", s.JumpHost,
		"%d", s.home,
		"%h", s.Get("hostname"),
		"%i", strconv.Itoa(os.Getuid()),
		"%k", cmp.Or(s.Get("hostkeyalias"), s.alias),
		"%L", shortMachine,
		"%l", machine,
		"%n", s.alias,
		"%p", s.Get("port"),
		"%r", s.Get("user"),
		"%u", localUser(),
	)...).Replace(text)
}

// SplitWords splits a command as ssh does where it uses no shell. Unlike a shell, it keeps a
// backslash that escapes nothing, as in a Windows path. closed is false after an open quote.
func SplitWords(line string) (words []string, closed bool) {
	var word []byte
	var quote byte
	inWord := false
	for i := 0; i < len(line); i++ {
		char := line[i]
		switch {
		case char == '\\' && i+1 < len(line) && isEscapable(line[i+1], quote):
			i++
			word = append(word, line[i])
		case quote == 0 && (char == ' ' || char == '\t'):
			if inWord {
				words = append(words, string(word))
			}
			word = nil
			inWord = false
			continue
		case quote == 0 && (char == '"' || char == '\''):
			quote = char
		case char == quote:
			quote = 0
		default:
			word = append(word, char)
		}
		inWord = true
	}
	if inWord {
		words = append(words, string(word))
	}
	return words, quote == 0
}

func isEscapable(char, quote byte) bool {
	return char == '\'' || char == '"' || char == '\\' || char == ' ' && quote == 0
}
