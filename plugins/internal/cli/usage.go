package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubectl-belay/belay/internal/suggest"
)

// ExactArgs is cobra's, with the arguments named as in the help.
func ExactArgs(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) < len(names):
			return Usage(fmt.Errorf("%s is missing", names[len(args)]))
		case len(args) > len(names):
			return Usage(fmt.Errorf("%q is one argument too many", args[len(names)]))
		}
		return nil
	}
}

// FlagError puts an error of pflag's in the plugins' own words.
func FlagError(command *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		// The flag may be right, and the subcommand mistyped.
		if words := command.Flags().Args(); len(words) > 0 && command.HasSubCommands() {
			if err := command.ValidateArgs(words); err != nil {
				return err
			}
		}
		return unknownFlag(command, unknown)
	}
	if bare, ok := errors.AsType[*pflag.ValueRequiredError](err); ok {
		return Usage(fmt.Errorf("--%s needs a value", bare.GetFlag().Name))
	}
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		advice := invalid.Unwrap().Error()
		if invalid.GetFlag().Value.Type() == "bool" {
			advice = "give it without a value"
		} else if _, isNumber := errors.AsType[*strconv.NumError](err); isNumber {
			advice = "use a whole number"
		}
		return Usage(fmt.Errorf("--%s cannot be %q: %s", invalid.GetFlag().Name, invalid.GetValue(), advice))
	}
	return Usage(err)
}

// unknownFlag repeats no more than the flag's name: the rest of -token=... is a secret.
func unknownFlag(command *cobra.Command, unknown *pflag.NotExistError) error {
	name, dashes := unknown.GetSpecifiedName(), "--"
	typed := name
	if letters := unknown.GetSpecifiedShortnames(); letters != "" {
		typed, _, _ = strings.Cut(letters, "=")
		dashes = "-"
	}
	var names []string
	command.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	err := Usage(fmt.Errorf("unknown flag: %s%s", dashes, name))
	if meant := suggest.Meant(typed, names); meant != "" {
		return Hint(err, "did you mean --%s? See %s --help", meant, command.CommandPath())
	}
	return err
}

// ClosestCommand gives the subcommand that the word is probably a slip for, or "".
func ClosestCommand(parent *cobra.Command, word string) string {
	var names []string
	for _, command := range parent.Commands() {
		if command.IsAvailableCommand() {
			names = append(names, command.Name())
		}
	}
	return suggest.Meant(word, names)
}
