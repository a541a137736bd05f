package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// refuseSwallowedFlag finds a flag whose value was forgotten. pflag would give it the next word, even where
// that is --dry-run.
func refuseSwallowedFlag(flags *pflag.FlagSet, args []string) error {
	scratch := pflag.NewFlagSet("", pflag.ContinueOnError)
	scratch.AddFlagSet(flags)
	var refusal error
	// The real parse reports any other mistake.
	_ = scratch.ParseAll(args, func(flag *pflag.Flag, value string) error {
		next, _ := FlagAt(flags, value)
		isExplicit := slices.Contains(args, "--"+flag.Name+"="+value)
		if next != nil && !isExplicit {
			refusal = Usage(fmt.Errorf("--%s needs a value, and got the flag --%s", flag.Name, next.Name))
		}
		return refusal
	})
	return refusal
}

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
