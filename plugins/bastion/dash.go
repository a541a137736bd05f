package bastion

import (
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubectl-belay/belay/plugins/internal/cli"
)

// kubectlVerbs are built in, so no plugin and no alias can have their names. Some are programs' names too.
var kubectlVerbs = []string{
	"annotate", "api-resources", "api-versions", "apply", "attach", "auth", "autoscale", "certificate",
	"cluster-info", "config", "cordon", "cp", "create", "debug", "delete", "describe", "diff", "drain", "edit",
	"events", "exec", "explain", "expose", "get", "kustomize", "label", "logs", "options", "patch", "plugin",
	"port-forward", "proxy", "replace", "rollout", "run", "scale", "set", "taint", "top", "uncordon", "version", "wait",
}

// commonTools are named as such even where they are not installed.
var commonTools = []string{
	"helm", "helmfile", "k9s", "terraform", "tofu", "pulumi", "flux", "argocd", "ansible-playbook",
}

// withDash puts "--" before the first argument, if that is kubectl's.
func withDash(root *cobra.Command, args []string) []string {
	at := firstArgument(root.Flags(), args)
	if at < 0 || !isForKubectl(root, args[at]) {
		return args
	}
	var own []string
	rest := args[at:]
	if slices.Contains(kubectlVerbs, args[at]) {
		own, rest = takeSSHFlags(root.Flags(), rest)
	}
	return slices.Concat(args[:at], own, []string{"--"}, rest)
}

// withDashForCompletion leaves out the request's own name, and the word that is being typed.
func withDashForCompletion(root *cobra.Command, args []string) []string {
	last := len(args) - 1
	if last < 1 || args[0] != cobra.ShellCompRequestCmd {
		return args
	}
	return slices.Concat(args[:1], withDash(root, args[1:last]), args[last:])
}

// firstArgument gives -1 where "--", or a flag that is not known, comes first.
func firstArgument(flags *pflag.FlagSet, args []string) int {
	for at := 0; at < len(args); {
		if !strings.HasPrefix(args[at], "-") {
			return at
		}
		flag, width := cli.FlagAt(flags, args[at])
		if flag == nil {
			break
		}
		at += width
	}
	return -1
}

// takeSSHFlags finds those of the plugin's flags that are typed at the end by habit, and that kubectl lacks.
func takeSSHFlags(flags *pflag.FlagSet, args []string) (own, rest []string) {
	for len(args) > 0 && args[0] != "--" {
		flag, width := cli.FlagAt(flags, args[0])
		isOwn := flag != nil && (flag.Name == "via" || flag.Name == "mode" || strings.HasPrefix(flag.Name, "ssh-"))
		if isOwn && width <= len(args) {
			own = append(own, args[:width]...)
		} else {
			width = 1
			rest = append(rest, args[0])
		}
		args = args[width:]
	}
	return own, append(rest, args...)
}

// isForKubectl is true of an unknown word too, which may be a newer verb, or an alias in kuberc.
func isForKubectl(root *cobra.Command, word string) bool {
	isOwn := slices.ContainsFunc(root.Commands(), func(command *cobra.Command) bool { return command.Name() == word })
	switch {
	case isOwn || word == "help" || word == "":
		return false
	case slices.Contains(kubectlVerbs, word) || isOnPath("kubectl-"+strings.ReplaceAll(word, "-", "_")):
		return true
	}
	return !isOtherProgram(word) && cli.ClosestCommand(root, word) == ""
}

func isOtherProgram(word string) bool {
	return slices.Contains(commonTools, word) || strings.ContainsAny(word, `/\`) || isOnPath(word)
}

func isOnPath(name string) bool {
	_, err := exec.LookPath(name)
	return err == nil
}
