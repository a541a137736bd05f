package teardown

import (
	"regexp"
	"strconv"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w@%+=:,./~-]+$`)

// traceLine writes a call on one line, so that each argument can be told from the next.
func traceLine(function string, args []string) string {
	words := []string{function}
	for _, arg := range args {
		if !plainWord.MatchString(arg) {
			arg = strconv.Quote(arg)
		}
		words = append(words, arg)
	}
	return strings.Join(words, " ")
}
