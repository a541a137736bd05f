package kubeconfig

import (
	"reflect"

	"github.com/kubectl-belay/belay/pkg/kubeconfig/internal/yamledit"
)

// Shadow is an entry that kubectl does not see, because an earlier file defines its name otherwise.
type Shadow struct {
	// Kind is empty for a whole list that a later one in the same file replaces, as after `cat a b`.
	// Name is then the list's.
	Kind           Kind
	Name           string
	Hidden, Winner Position
}

// Shadows leaves out an entry that equals the one in force.
func (c *Config) Shadows() []Shadow {
	var shadows []Shadow
	for i, f := range c.files {
		shadows = append(shadows, f.repeatedLists()...)
		for _, kind := range kinds {
			for _, name := range f.names(kind) {
				for _, earlier := range c.files[:i] {
					if !earlier.defines(kind, name) {
						continue
					}
					if !sameEntry(earlier, f, kind, name) {
						shadows = append(shadows,
							Shadow{kind, name, f.locateEntry(kind, name), earlier.locateEntry(kind, name)})
					}
					break
				}
			}
		}
	}
	return shadows
}

func (f *file) repeatedLists() []Shadow {
	if f.document == nil {
		return nil
	}
	var shadows []Shadow
	for _, kind := range kinds {
		last, _ := f.locate(yamledit.Key(kind.list()))
		for _, key := range keysOf(f.document.Root()) {
			if key.Value == kind.list() && key.Line != last.Line {
				shadows = append(shadows, Shadow{Name: kind.list(), Hidden: Position{f.path, key.Line}, Winner: last})
			}
		}
	}
	return shadows
}

func sameEntry(a, b *file, kind Kind, name string) bool {
	switch kind {
	case KindCluster:
		entry := *b.config.Clusters[name]
		entry.LocationOfOrigin = a.path
		return reflect.DeepEqual(&entry, a.config.Clusters[name])
	case KindContext:
		entry := *b.config.Contexts[name]
		entry.LocationOfOrigin = a.path
		return reflect.DeepEqual(&entry, a.config.Contexts[name])
	default:
		entry := *b.config.AuthInfos[name]
		entry.LocationOfOrigin = a.path
		return reflect.DeepEqual(&entry, a.config.AuthInfos[name])
	}
}
