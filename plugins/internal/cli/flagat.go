package cli

import (
	"strings"

	"github.com/spf13/pflag"
)

// FlagAt gives the flag that a word names, if any, and the number of words that it takes.
func FlagAt(flags *pflag.FlagSet, word string) (flag *pflag.Flag, width int) {
	var hasValue bool
	if long, isLong := strings.CutPrefix(word, "--"); isLong {
		long, _, hasValue = strings.Cut(long, "=")
		flag = flags.Lookup(long)
	} else if len(word) > 1 && word[0] == '-' {
		hasValue = len(word) > 2
		flag = flags.ShorthandLookup(word[1:2])
	}
	if flag == nil || hasValue || flag.NoOptDefVal != "" {
		return flag, 1
	}
	return flag, 2
}
