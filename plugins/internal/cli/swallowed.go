package cli

import (
	"fmt"
	"slices"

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
