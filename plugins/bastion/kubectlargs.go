package bastion

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-belay/belay/plugins/internal/kubeflags"
)

// kubectlLine is what the arguments for kubectl say about where it will connect.
type kubectlLine struct {
	verb string
	// selecting holds --context, --cluster and --kubeconfig, in order.
	selecting []kubeflags.Given
	// bypass is a flag that would take kubectl round the tunnel.
	bypass string
	// args lacks --kubeconfig, which would hide the overlay.
	args []string
}

// ownGlobals are kubectl's global flags with a value that cli-runtime does not define.
var ownGlobals = []string{
	"v", "vmodule", "kuberc", "profile", "profile-output", "log-flush-frequency", "username", "password",
}

// readKubectlLine reads up to a second "--", after which the words are a container's.
func readKubectlLine(args []string, takesValue func(name string) bool) (kubectlLine, error) {
	var line kubectlLine
	for len(args) > 0 && args[0] != "--" {
		word, width := args[0], 1
		name, value, inline := strings.Cut(strings.TrimPrefix(word, "--"), "=")
		switch {
		case strings.HasPrefix(word, "--"):
			if !inline && (takesValue(name) || slices.Contains(ownGlobals, name)) {
				if len(args) == 1 {
					return line, fmt.Errorf("kubectl's --%s needs a value", name)
				}
				value, width = args[1], 2
			}
			switch name {
			case "server", "proxy-url":
				line.bypass = "--" + name
			case "context", "cluster", "kubeconfig":
				line.selecting = append(line.selecting, kubeflags.Given{Name: name, Value: value})
			}
		case strings.HasPrefix(word, "-"):
			letters := strings.TrimLeft(word[1:], switchLetters(line.verb))
			if strings.HasPrefix(letters, "s") {
				line.bypass = "--server"
			}
			if (letters == "n" || letters == "v") && len(args) > 1 {
				width = 2
			}
		case line.verb == "":
			line.verb = word
		}
		if name != "kubeconfig" || !strings.HasPrefix(word, "--") {
			line.args = append(line.args, args[:width]...)
		}
		args = args[width:]
	}
	line.args = append(line.args, args...)
	return line, nil
}

// switchLetters are the short flags without a value, which -s can follow in one word.
func switchLetters(verb string) string {
	if verb == "logs" {
		return "fp"
	}
	return "AiqRtw"
}

// withFlags puts flags after the leading words, so that kubectl still finds a plugin by them,
// and a flag of the same name that comes later still wins.
func withFlags(args []string, flags []kubeflags.Given) []string {
	at := slices.IndexFunc(args, func(word string) bool { return strings.HasPrefix(word, "-") })
	if at < 0 {
		at = len(args)
	}
	words := make([]string, len(flags))
	for i, flag := range flags {
		words[i] = "--" + flag.Name + "=" + flag.Value
	}
	return slices.Concat(args[:at], words, args[at:])
}
