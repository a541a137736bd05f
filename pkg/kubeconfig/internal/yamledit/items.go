package yamledit

import (
	"go.yaml.in/yaml/v3"
)

// RemoveItems gives the document without the named items of a top-level list. The list's key stays.
func RemoveItems(d *Document, list string, names []string) (*Document, error) {
	doomed := map[string]bool{}
	for _, name := range names {
		doomed[name] = true
	}
	return d.removeItems(list, func(e entry) bool {
		name, named := e.name()
		return named && doomed[name]
	})
}

// RemoveRepeats gives the document without the items of a top-level list that repeat an earlier one exactly.
func RemoveRepeats(d *Document, list string) (*Document, error) {
	first := map[string]*yaml.Node{}
	return d.removeItems(list, func(e entry) bool {
		name, _ := e.name()
		earlier, seen := first[name]
		if !seen {
			first[name] = e.value()
		}
		return seen && sameMeaning(earlier, e.value())
	})
}

func (d *Document) removeItems(list string, doomed func(entry) bool) (*Document, error) {
	items, wanted, want, err := d.reach(Key(list))
	if err != nil || items.Kind != yaml.SequenceNode {
		return d, err
	}
	var splices []splice
	var kept []*yaml.Node
	for _, e := range entries(items) {
		switch {
		case !doomed(e):
			kept = append(kept, wanted.Content[e.index])
		case isFlow(items):
			splices = append(splices, d.removeFromFlow(e, len(kept) == 0)...)
		default:
			splices = append(splices, d.removeFromBlock(e))
		}
	}
	if len(splices) == 0 {
		return d, nil
	}
	wanted.Content = kept
	if len(kept) == 0 && !isFlow(items) {
		*wanted = yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
	}
	return d.apply(want, splices...)
}

// CopyItem gives the document with a copy of an item, under a new name, at the end of its top-level list.
func CopyItem(d *Document, list, name, newName string) (*Document, error) {
	items, wanted, want, err := d.reach(Key(list))
	if err != nil {
		return nil, err
	}
	original, found := find(items, Item(name))
	if !found {
		return nil, ErrUnusual
	}
	item := expand(original.value())
	for _, node := range flatten(item) {
		node.Anchor, node.HeadComment, node.LineComment, node.FootComment = "", "", "", ""
		if node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
			node.Style = yaml.DoubleQuotedStyle // as a block, it would swallow a comment below it
		}
	}
	field, _ := find(item, Key("name"))
	*field.value() = yaml.Node{}
	field.value().SetString(newName)
	wanted.Content = append(wanted.Content, item)
	return d.apply(want, d.add(items, &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{item}}))
}

// Rename gives the document with another key for a value of the mapping at path.
func Rename(d *Document, path []Step, key, newKey string) (*Document, error) {
	mapping, wanted, want, err := d.reach(path...)
	if err != nil {
		return nil, err
	}
	e, found := find(mapping, Key(key))
	if !found {
		return nil, ErrShared
	}
	wanted.Content[e.index].Value = newKey
	from := d.offset(e.first())
	if e.first().Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 {
		from++
	}
	return d.apply(want, splice{from, min(from+len(key), len(d.text)), newKey})
}

// reach gives the node at path, and its twin in want, a copy of the tree for the caller to change.
// A path that leads nowhere gives an empty node.
func (d *Document) reach(path ...Step) (node, twin, want *yaml.Node, err error) {
	want = expand(d.root)
	node, twin = d.root, want
	for _, step := range path {
		if err := checkOwn(node, step); err != nil {
			return nil, nil, nil, err
		}
		e, found := find(node, step)
		if !found {
			return new(yaml.Node), new(yaml.Node), want, nil
		}
		node, twin = e.value(), entry{twin, e.index}.value()
	}
	if node.Kind == yaml.AliasNode {
		return nil, nil, nil, ErrShared
	}
	return node, twin, want, nil
}

// AddItem gives the document with an item at the end of a top-level list, which may be absent or empty.
func AddItem(d *Document, list string, item *yaml.Node) (*Document, error) {
	items, wanted, want, err := d.reach(Key(list))
	if err != nil {
		return nil, err
	}
	added := &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{item}}
	e, found := find(d.root, Key(list))
	switch {
	case !found:
		whole := build([]Step{Key(list)}, added)
		want.Content = append(want.Content, whole.Content...)
		return d.apply(want, d.add(d.root, whole))
	case len(items.Content) > 0:
		wanted.Content = append(wanted.Content, item)
		return d.apply(want, d.add(items, added))
	case isFlow(d.root):
		*wanted = *added
		return d.apply(want, d.replace(e, added))
	}
	*wanted = *added
	return d.apply(want, d.fillEmptyList(e, added)...)
}
