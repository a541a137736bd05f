package sshclient

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

var variablePattern = regexp.MustCompile(`\$\{\w+\}`)

// expandTokens fills in ssh_config's % tokens, which `ssh -G` leaves as they are.
func (s *settings) expandTokens(text string) string {
	if !strings.Contains(text, "%") {
		return text
	}
	machine, _ := os.Hostname()
	shortMachine, _, _ := strings.Cut(machine, ".")
	return strings.NewReplacer(
		"%%", "%",
		"%d", s.home,
		"%h", s.get("hostname"),
		"%i", strconv.Itoa(os.Getuid()),
		"%k", cmp.Or(s.get("hostkeyalias"), s.hop.Host),
		"%L", shortMachine,
		"%l", machine,
		"%n", s.hop.Host,
		"%p", s.get("port"),
		"%r", s.get("user"),
		"%u", localUser(),
	).Replace(text)
}

// expandPath also fills in ~ and ${VARIABLE}.
func (s *settings) expandPath(path string) string {
	path = variablePattern.ReplaceAllStringFunc(s.expandTokens(path), os.ExpandEnv)
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		return filepath.Join(s.home, rest)
	}
	// Windows' ssh writes its system folder this way.
	return strings.Replace(path, "__PROGRAMDATA__", os.Getenv("ProgramData"), 1)
}
