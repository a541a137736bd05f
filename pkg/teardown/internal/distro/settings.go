package distro

import (
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// settings are the flags of k3s or RKE2, in their order. Each key of a configuration file stands for a flag.
type settings []setting

type setting struct{ name, value string }

// shortFlags are those of the flags that matter here.
var shortFlags = map[string]string{"c": "config", "d": "data-dir", "s": "server"}

func longName(name string) string {
	if long, isShort := shortFlags[name]; isShort {
		return long
	}
	return name
}

// switches take no value from the next argument.
var switches = []string{"docker", "rootless"}

// parseFlags takes a whole command line.
func parseFlags(args []string) settings {
	var flags settings
	for i, arg := range args {
		if !strings.HasPrefix(arg, "-") {
			continue
		}
		name, value, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		switch {
		case hasValue:
		case slices.Contains(switches, name):
			value = "true"
		case i+1 < len(args):
			value = args[i+1]
		}
		flags = append(flags, setting{longName(name), value})
	}
	return flags
}

// errNotSettings has no cause, since the parser's can quote a token.
var errNotSettings = errors.New("it is not a YAML map")

// withFile adds a configuration file. A key replaces the values of earlier files, unless it ends in a +.
func (s settings) withFile(content string) (settings, error) {
	var keys map[string]yaml.Node
	if yaml.Unmarshal([]byte(content), &keys) != nil {
		return s, errNotSettings
	}
	var added settings
	s = slices.Clone(s)
	for key, node := range keys {
		name, appends := strings.CutSuffix(key, "+")
		name = longName(name)
		if !appends {
			s = slices.DeleteFunc(s, func(earlier setting) bool { return earlier.name == name })
		}
		for _, value := range valuesOf(node) {
			added = append(added, setting{name, value})
		}
	}
	return append(s, added...), nil
}

// valuesOf takes a list or a single value. No flag that matters here has another shape.
func valuesOf(node yaml.Node) []string {
	var list []string
	if node.Decode(&list) == nil {
		return list
	}
	var single string
	_ = node.Decode(&single)
	return []string{single}
}

// all is for a flag that may be repeated.
func (s settings) all(name string) []string {
	var values []string
	for _, flag := range s {
		if flag.name == name {
			values = append(values, flag.value)
		}
	}
	return values
}

// last is the value that counts, or "".
func (s settings) last(name string) string {
	values := s.all(name)
	if len(values) == 0 {
		return ""
	}
	return values[len(values)-1]
}

// isOn takes any value but a clear no for a yes.
func (s settings) isOn(name string) bool {
	return !slices.Contains([]string{"", "false", "f", "0", "no", "off"}, strings.ToLower(s.last(name)))
}
