package bastion

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// The Kubernetes clients of these runtimes cannot use the usual overlay. Node's throws on a name that two
// files define, and Python's does not read proxy-url.
var (
	nodeRuntime   = regexp.MustCompile(`^(node|nodejs|npm|npx|pnpm|yarn|bun|deno)(\.exe|\.cmd)?$`)
	pythonRuntime = regexp.MustCompile(`^python[\d.]*(\.exe)?$`)
)

// wantsOf goes by the program's name, and by that of the interpreter on its #! line.
func wantsOf(p program) wants {
	names := []string{filepath.Base(p.path)}
	for word := range strings.FieldsSeq(shebangOf(p.path)) {
		names = append(names, filepath.Base(word))
	}
	isAnsible := strings.HasPrefix(names[0], "ansible") // it has a variable for the proxy
	return wants{
		oneFile: slices.ContainsFunc(names, nodeRuntime.MatchString),
		ports:   slices.ContainsFunc(names, pythonRuntime.MatchString) && !isAnsible,
	}
}

// shebangOf gives "" for a file that is no script.
func shebangOf(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 256))
	line, _, _ := strings.Cut(string(start), "\n")
	interpreter, isScript := strings.CutPrefix(line, "#!")
	if !isScript {
		return ""
	}
	return interpreter
}
