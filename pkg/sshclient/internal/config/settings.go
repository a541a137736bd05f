// Package config gives the ssh_config settings of one host, as ssh itself resolves them.
package config

import (
	"cmp"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Keyword is an ssh_config keyword, in the lower case that `ssh -G` prints.
type Keyword string

// Settings are what ssh would use for one host. Once they are set up, they are safe for concurrent use.
type Settings struct {
	// JumpHost is the last host of the ProxyJump, for the %j token. The caller, who parses routes, sets it.
	JumpHost string

	// alias is the host's name as the user gave it.
	alias string
	home  string
	// file stands in for the user's ssh_config, if it is set.
	file   string
	values map[Keyword][]string
}

// Parse reads what `ssh -G ALIAS` prints. home is the folder that ~ stands for.
func Parse(alias, home, text string) *Settings {
	s := &Settings{alias: alias, home: home, values: map[Keyword][]string{}}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimRight(line, "\r\n"), " ")
		s.values[Keyword(name)] = append(s.values[Keyword(name)], value)
	}
	return s
}

// Set overrides a keyword.
func (s *Settings) Set(name Keyword, value string) { s.values[name] = []string{value} }

// Get gives the keyword's value, or "" where it is unset.
func (s *Settings) Get(name Keyword) string {
	values := s.values[name]
	if len(values) == 0 {
		return ""
	}
	return values[0]
}

// Optional is Get for the keywords that the value "none" turns off.
func (s *Settings) Optional(name Keyword) string {
	value := s.Get(name)
	if value == "none" {
		return ""
	}
	return value
}

// Enabled is false for a keyword that is unset.
func (s *Settings) Enabled(name Keyword) bool { return s.Get(name) == "yes" || s.Get(name) == "true" }

// Disabled is false for a keyword that is unset.
func (s *Settings) Disabled(name Keyword) bool { return s.Get(name) == "no" || s.Get(name) == "false" }

// List splits a comma-separated value.
func (s *Settings) List(name Keyword) []string {
	return strings.FieldsFunc(s.Get(name), func(char rune) bool { return char == ',' })
}

// Number gives the fallback unless the value is above zero.
func (s *Settings) Number(name Keyword, fallback int) int {
	n, err := strconv.Atoi(s.Get(name))
	if err != nil || n <= 0 {
		return fallback
	}
	return n
}

// Seconds is Number for a length of time.
func (s *Settings) Seconds(name Keyword, fallback time.Duration) time.Duration {
	n := s.Number(name, 0)
	if n == 0 {
		return fallback
	}
	return time.Duration(n) * time.Second
}

// Address is the HOST:PORT to connect to.
func (s *Settings) Address() string { return net.JoinHostPort(s.Get("hostname"), s.Get("port")) }

// Mentions says whether the user's ssh_config turns a keyword on for any host. It is for those that
// `ssh -G` does not print, and follows no Include.
func (s *Settings) Mentions(keyword string) bool {
	content, _ := os.ReadFile(cmp.Or(s.file, filepath.Join(s.home, ".ssh", "config")))
	return regexp.MustCompile(`(?im)^\s*` + keyword + `[\s=]+yes`).Match(content)
}
