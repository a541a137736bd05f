package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const usageTemplate = `Usage:
  {{.UseLine}}
{{- if .HasExample}}

Examples:
{{.Example}}{{end}}
{{- if .HasAvailableSubCommands}}

Commands:{{range .Commands}}{{if .IsAvailableCommand}}
  {{rpad .Name 7}} {{.Short}}{{end}}{{end}}{{end}}

Flags:
{{.Flags.FlagUsagesWrapped 80 | trimTrailingWhitespaces}}
{{- if .HasAvailableSubCommands}}

Run "{{.CommandPath}} COMMAND --help" for a command's own flags.{{end}}
`

// SetUpRoot makes root, whose Use starts with the plugin's name, read as `kubectl NAME`.
func SetUpRoot(root *cobra.Command) {
	root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl " + root.Name()}
	root.SilenceErrors, root.SilenceUsage = true, true
	root.CompletionOptions.DisableDefaultCmd = true
	root.SetUsageTemplate(usageTemplate)
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return Usage(err) })
	for _, command := range append(root.Commands(), root) {
		command.DisableFlagsInUseLine = true
		command.Flags().SortFlags = false
		command.Flags().BoolP("help", "h", false, "Show this help")
	}
}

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

// Output is the value of -o.
type Output string

// The forms of output.
const (
	Text Output = "text"
	JSON Output = "json"
)

// AddTo adds the flag, with text as its default.
func (o *Output) AddTo(flags *pflag.FlagSet) {
	*o = Text
	flags.VarP(o, "output", "o", "Output `FORMAT`: text or json")
}

func (o *Output) String() string { return string(*o) }

// Type is for pflag.
func (o *Output) Type() string { return "format" }

// Set is for pflag.
func (o *Output) Set(value string) error {
	if *o = Output(value); *o != Text && *o != JSON {
		return errors.New("use text or json")
	}
	return nil
}
