package bastion

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/kubectl-belay/belay/plugins/internal/cli"
)

// kubectlSetVerbs follow `kubectl set`, and would otherwise be saved as a bastion's name.
var kubectlSetVerbs = []string{"env", "image", "resources", "selector", "serviceaccount", "sa", "subject"}

// requireDash refuses the arguments that withDash could not give to kubectl.
func (p *plugin) requireDash(command *cobra.Command, args []string) error {
	if len(args) == 0 || command.ArgsLenAtDash() == 0 {
		return nil
	}
	return p.misspelt(command, args[0])
}

// explainFlagError sees past the unknown flag of `kubectl bastion helm list -A`.
func (p *plugin) explainFlagError(command *cobra.Command, err error) error {
	words := command.Flags().Args()
	runsCommand := command.Name() == "run" || !command.HasParent()
	if len(words) > 0 && (runsCommand || slices.Contains(kubectlSetVerbs, words[0])) {
		return p.misspelt(command, words[0])
	}
	return cli.FlagError(command, err)
}

// misspelt gives the right spelling of a command line whose first argument lacks a "--" before it.
func (p *plugin) misspelt(command *cobra.Command, first string) error {
	rest := harmlessWords(p.args[slices.Index(p.args, first):])
	err := cli.Usage(fmt.Errorf("%q must follow \"--\"", first))
	switch command.Name() {
	case "run":
		if slices.Contains(kubectlVerbs, first) && !isOtherProgram(first) {
			return cli.Hint(err, "run is for other programs; for kubectl's %s: kubectl bastion -- %s", first, rest)
		}
		const hint = "kubectl bastion run -- %s    or, for kubectl's own run: kubectl bastion -- run %[1]s"
		return cli.Hint(err, hint, rest)
	case "set":
		err = cli.Usage(errors.New(`"set ` + first + `" is kubectl's, so it must follow "--"`))
		const hint = "kubectl bastion -- set %s    or, for a bastion of that name: kubectl bastion set ssh://%s"
		return cli.Hint(err, hint, rest, first)
	}
	if isOtherProgram(first) {
		err = cli.Usage(fmt.Errorf("%q is not a command of kubectl's", first))
		return cli.Hint(err, "kubectl bastion run -- %s", rest)
	}
	if meant := cli.ClosestCommand(command, first); meant != "" {
		err = cli.Usage(fmt.Errorf("%q is not a command of this plugin's, or of kubectl's", first))
		return cli.Hint(err, "kubectl bastion %s    or, for an alias in kuberc: kubectl bastion -- %s", meant, rest)
	}
	return cli.Hint(err, "kubectl bastion -- %s", rest)
}

// harmlessWords stops where a secret could stand, since a hint ends up in logs.
func harmlessWords(words []string) string {
	end := slices.IndexFunc(words, func(word string) bool {
		isTokenFlag := strings.HasPrefix(word, "-") && strings.Contains(word, "token")
		return isTokenFlag || strings.Contains(word, "=") || strings.Contains(word, "password")
	})
	if end < 0 {
		return shellescape.QuoteCommand(words)
	}
	return strings.TrimSpace(shellescape.QuoteCommand(words[:end]) + " ...")
}
