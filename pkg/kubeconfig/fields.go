package kubeconfig

import (
	"fmt"

	"github.com/kubectl-belay/belay/pkg/kubeconfig/internal/yamledit"
)

// FieldEdit sets a field of an entry to Value, or with no Value removes it.
type FieldEdit struct {
	Field, Value string
	// From, where it is set, is a field that is renamed to Field and keeps its value.
	From string
}

// EditEntry changes the entry that is in force, in the file that defines it.
func (d *Draft) EditEntry(kind Kind, name string, edits ...FieldEdit) error {
	config, err := d.Config()
	if err != nil {
		return err
	}
	path := config.FileOf(kind, name)
	if path == "" {
		return &MissingError{kind, name}
	}
	return d.change(path, func(document *yamledit.Document) (*yamledit.Document, error) {
		return editFields(document, kind, name, edits)
	})
}

// AddEntry defines a new entry, in the file of the context that is to use it.
func (d *Draft) AddEntry(context string, kind Kind, name string, edits ...FieldEdit) error {
	config, err := d.Config()
	if err != nil {
		return err
	}
	path := config.FileOf(KindContext, context)
	if path == "" {
		return &MissingError{KindContext, context}
	}
	if config.FileOf(kind, name) != "" {
		return fmt.Errorf("the kubeconfig already has a %s named %q", kind, name)
	}
	return d.change(path, func(document *yamledit.Document) (*yamledit.Document, error) {
		return editFields(document, kind, name, edits)
	})
}

// editFields removes last, since a mapping that is empty for a moment would read as null.
func editFields(
	document *yamledit.Document, kind Kind, name string, edits []FieldEdit,
) (_ *yamledit.Document, err error) {
	for _, e := range edits {
		if e.From != "" {
			document, err = yamledit.Rename(document, kind.path(name), e.From, e.Field)
		} else if e.Value != "" {
			document, err = yamledit.Set(document, kind.path(name, yamledit.Key(e.Field)), e.Value)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, e := range edits {
		if e.From == "" && e.Value == "" {
			document, err = yamledit.Remove(document, kind.path(name, yamledit.Key(e.Field)))
			if err != nil {
				return nil, err
			}
		}
	}
	return document, nil
}

// Unshare gives a context a copy of its cluster or its user to itself, and returns the copy's name.
func (d *Draft) Unshare(context string, kind Kind) (string, error) {
	config, err := d.Config()
	if err != nil {
		return "", err
	}
	name := config.Uses(context, kind)
	// The copy lies beside the original, where its relative paths still hold.
	path := config.FileOf(kind, name)
	if path == "" {
		return "", &MissingError{kind, name}
	}
	copyName := name + "-" + context
	for n := 2; config.FileOf(kind, copyName) != ""; n++ {
		copyName = fmt.Sprintf("%s-%s-%d", name, context, n)
	}
	err = d.change(path, func(document *yamledit.Document) (*yamledit.Document, error) {
		return yamledit.CopyItem(document, kind.list(), name, copyName)
	})
	if err != nil {
		return "", err
	}
	return copyName, d.EditEntry(KindContext, context, FieldEdit{Field: string(kind), Value: copyName})
}
