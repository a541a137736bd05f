package systemd

import (
	"os"
	"regexp"
	"strings"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/program"
)

var (
	unitCommand      = regexp.MustCompile(`argv\[\]=(.*?) ; ignore_errors=`)
	inlineAssignment = regexp.MustCompile(`"(\w+)=([^"]*)"|(\w+)=(\S*)`)
	fileAssignment   = regexp.MustCompile(`(?m)^\s*(\w+)=["']?(.*?)["']?\s*$`)
)

// environment takes the content of the unit's environment files, whose variables win over the unit's.
func (u Unit) environment(environmentFiles string) map[string]string {
	variables := map[string]string{}
	for _, match := range inlineAssignment.FindAllStringSubmatch(u.property("Environment"), -1) {
		variables[match[1]+match[3]] = match[2] + match[4]
	}
	for _, match := range fileAssignment.FindAllStringSubmatch(strings.ReplaceAll(environmentFiles, "\\\n", ""), -1) {
		variables[match[1]] = match[2]
	}
	return variables
}

// started gives the running command line or, with none, ExecStart as systemd would expand it.
func (u Unit) started(running []string, environmentFiles string) program.Program {
	variables := u.environment(environmentFiles)
	command := unitCommand.FindStringSubmatch(u.property("ExecStart"))
	if len(running) == 0 && command != nil {
		running = splitArguments(os.Expand(command[1], func(name string) string { return variables[name] }))
	}
	folder := strings.TrimLeft(u.property("WorkingDirectory"), "!-")
	return program.Program{Args: running, Dir: folder}.WithEtcdEnvironment(variables)
}

// splitArguments keeps a path with spaces whole, though systemctl shows no quotes. These programs take only flags,
// so a word that follows a flag's value is more of that value.
func splitArguments(line string) []string {
	var args []string
	hasValue := false
	for word := range strings.FieldsSeq(line) {
		switch {
		case strings.HasPrefix(word, "-"):
			args = append(args, word)
			hasValue = strings.Contains(word, "=")
		case hasValue:
			args[len(args)-1] += " " + word
		default:
			hasValue = len(args) > 0 && strings.HasPrefix(args[len(args)-1], "-")
			args = append(args, word)
		}
	}
	return args
}
