package config

import (
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
)

// ExpandPath fills in ~, ${VARIABLE} and the % tokens.
func (s *Settings) ExpandPath(path string) string {
	path = ExpandVariables(s.ExpandTokens(path))
	if strings.HasPrefix(filepath.ToSlash(path), "~/") {
		return filepath.Join(s.home, path[len("~/"):])
	}
	first, rest, _ := strings.Cut(path, "/")
	if strings.HasPrefix(first, "~") {
		account, err := user.Lookup(first[1:])
		if err == nil {
			return filepath.Join(account.HomeDir, rest)
		}
	}
	if runtime.GOOS == "windows" {
		return windowsPath(path, os.Getenv("ProgramData"))
	}
	return path
}

// Files gives the paths of a keyword that is repeated for each, as IdentityFile is.
func (s *Settings) Files(name Keyword) []string {
	var paths []string
	for _, path := range s.values[name] {
		paths = append(paths, s.ExpandPath(path))
	}
	return paths
}

// FileList gives the paths of a keyword that has them all on one line, as UserKnownHostsFile has.
func (s *Settings) FileList(name Keyword) []string {
	if s.Optional(name) == "" {
		return nil
	}
	var paths []string
	for word := range strings.FieldsSeq(strings.Join(s.values[name], " ")) {
		last := len(paths) - 1
		if last >= 0 && s.continues(paths[last], word) {
			paths[last] += " " + word
		} else {
			paths = append(paths, word)
		}
	}
	for i, path := range paths {
		paths[i] = s.expandListed(path)
	}
	return paths
}

// continues guesses, since ssh joins a list with spaces and no quotes. A word that cannot start a path
// continues the one before it, unless only the two apart lead to a file.
func (s *Settings) continues(path, word string) bool {
	if filepath.IsAbs(word) || strings.ContainsAny(word[:1], "~/%$_") {
		return false
	}
	if isFile(s.expandListed(path + " " + word)) {
		return true
	}
	return !isFile(s.expandListed(path)) && !isFile(word)
}

// expandListed takes a path that exists as it is, since ssh has already expanded some of the lists.
func (s *Settings) expandListed(path string) string {
	if isFile(path) {
		return path
	}
	return s.ExpandPath(path)
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

var posixDrive = regexp.MustCompile(`^(?:/cygdrive)?/([A-Za-z])/`)

// windowsPath reads the paths that only Windows' own ssh, or that of Git or Cygwin, would understand.
func windowsPath(path, programData string) string {
	if path == "/dev/null" {
		return "NUL"
	}
	return strings.Replace(posixDrive.ReplaceAllString(path, "$1:/"), "__PROGRAMDATA__", programData, 1)
}
