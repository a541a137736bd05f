package kubeconfig

import (
	"fmt"

	"github.com/kubectl-belay/belay/pkg/kubeconfig/internal/yamledit"
)

// Position is a place in a file. Line is 0 where it is not known.
type Position struct {
	File string
	Line int
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Kind is a kind of named entry.
type Kind string

// The kinds of entry.
const (
	KindCluster Kind = "cluster"
	KindContext Kind = "context"
	KindUser    Kind = "user"
)

func (k Kind) path(name string, rest ...yamledit.Step) []yamledit.Step {
	return append([]yamledit.Step{yamledit.Key(string(k) + "s"), yamledit.Item(name), yamledit.Key(string(k))}, rest...)
}

func (f *file) defines(kind Kind, name string) bool {
	switch kind {
	case KindCluster:
		return f.config.Clusters[name] != nil
	case KindContext:
		return f.config.Contexts[name] != nil
	default:
		return f.config.AuthInfos[name] != nil
	}
}

// Locate finds the first of an entry's fields that is present, or else the entry.
// It gives the zero Position where no file defines the entry.
func (c *Config) Locate(kind Kind, name string, fields ...string) Position {
	for _, f := range c.files {
		if !f.defines(kind, name) {
			continue
		}
		for _, field := range fields {
			if position, found := f.locate(kind.path(name, yamledit.Key(field))...); found {
				return position
			}
		}
		position, _ := f.locate(kind.path(name)[:2]...)
		return position
	}
	return Position{}
}

// LocateCurrentContext finds the current-context that is in force.
func (c *Config) LocateCurrentContext() Position {
	for _, f := range c.files {
		if f.config.CurrentContext != "" {
			position, _ := f.locate(yamledit.Key("current-context"))
			return position
		}
	}
	return Position{}
}

func (f *file) locate(path ...yamledit.Step) (position Position, found bool) {
	position.File = f.path
	if document, err := f.document(); err == nil {
		position.Line, found = document.Line(path...)
	}
	return position, found
}
