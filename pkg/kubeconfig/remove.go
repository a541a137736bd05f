package kubeconfig

import (
	"slices"

	"github.com/kubectl-belay/belay/pkg/kubeconfig/internal/yamledit"
)

// Removal is what RemoveContexts takes away.
type Removal struct {
	Removed []Entry
	// Exposed are entries of later files, which the removed ones hid and which are now in force.
	Exposed []Entry
	// ClearedCurrent says that current-context named a removed context, and is now empty.
	ClearedCurrent bool
}

// RemoveContexts removes the contexts, with the clusters and users that no other context uses,
// from the files that define them. A hidden context of a later file counts as a user too, unless
// that file has a hidden entry of its own for it: then the three come into force together.
func (d *Draft) RemoveContexts(names ...string) (Removal, error) {
	config, err := d.Config()
	if err != nil {
		return Removal{}, err
	}
	var removal Removal
	removal.Removed, err = config.goesWith(names)
	if err != nil {
		return Removal{}, err
	}
	for _, f := range config.files {
		doomed := map[Kind][]string{}
		for _, entry := range removal.Removed {
			if entry.File == f.path {
				doomed[entry.Kind] = append(doomed[entry.Kind], entry.Name)
			}
		}
		if len(doomed) == 0 {
			continue
		}
		err := d.change(f.path, func(document *yamledit.Document) (_ *yamledit.Document, err error) {
			for _, kind := range kinds {
				document, err = yamledit.RemoveItems(document, kind.list(), doomed[kind])
				if err != nil {
					return nil, err
				}
			}
			return document, nil
		})
		if err != nil {
			return Removal{}, err
		}
	}
	return removal, d.followRemoval(&removal, names)
}

// goesWith lists the contexts, and the entries that only they use.
func (c *Config) goesWith(contexts []string) ([]Entry, error) {
	type key struct {
		kind Kind
		name string
	}
	going, spokenFor := map[string]bool{}, map[key]bool{}
	for _, name := range contexts {
		going[name] = true
		if c.merged.Contexts[name] == nil {
			return nil, &MissingError{KindContext, name}
		}
	}
	for _, f := range c.files {
		for name, context := range f.config.Contexts {
			hidden := context != c.merged.Contexts[name]
			for _, used := range []key{{KindCluster, context.Cluster}, {KindUser, context.AuthInfo}} {
				bringsItsOwn := hidden && f.defines(used.kind, used.name) && c.FileOf(used.kind, used.name) != f.path
				spokenFor[used] = spokenFor[used] || !bringsItsOwn && (hidden || !going[name])
			}
		}
	}
	var entries []Entry
	for _, context := range contexts {
		for _, kind := range []Kind{KindContext, KindCluster, KindUser} {
			name := c.Uses(context, kind)
			if at := c.Locate(kind, name); at.File != "" && !spokenFor[key{kind, name}] {
				entries, spokenFor[key{kind, name}] = append(entries, Entry{kind, name, at}), true
			}
		}
	}
	return entries, nil
}

// followRemoval finds what came into force, and leaves no current-context dangling.
func (d *Draft) followRemoval(removal *Removal, contexts []string) error {
	config, err := d.Config()
	if err != nil {
		return err
	}
	for _, entry := range removal.Removed {
		if at := config.Locate(entry.Kind, entry.Name); at.File == entry.File {
			return yamledit.ErrUnusual
		} else if at.File != "" {
			removal.Exposed = append(removal.Exposed, Entry{entry.Kind, entry.Name, at})
		}
	}
	for _, f := range config.files {
		current := f.config.CurrentContext
		if current == "" || !slices.Contains(contexts, current) || config.merged.Contexts[current] != nil {
			continue
		}
		removal.ClearedCurrent = removal.ClearedCurrent || current == config.CurrentContext()
		err := d.change(f.path, func(document *yamledit.Document) (*yamledit.Document, error) {
			return yamledit.Set(document, []yamledit.Step{yamledit.Key("current-context")}, "")
		})
		if err != nil {
			return err
		}
	}
	return nil
}
