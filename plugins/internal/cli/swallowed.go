package cli

import (
	"fmt"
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
		if next := flagNamedBy(flags, value); next != nil {
			refusal = Usage(fmt.Errorf("--%s needs a value, and got the flag --%s", flag.Name, next.Name))
		}
		return refusal
	})
	return refusal
}

func flagNamedBy(flags *pflag.FlagSet, word string) *pflag.Flag {
	word, _, _ = strings.Cut(word, "=")
	if name, isLong := strings.CutPrefix(word, "--"); isLong {
		return flags.Lookup(name)
	}
	if letter, isShort := strings.CutPrefix(word, "-"); isShort && len(letter) == 1 {
		return flags.ShorthandLookup(letter)
	}
	return nil
}
