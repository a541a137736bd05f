package yamledit

import (
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Why an edit is refused.
var (
	ErrShared  = errors.New("the entry is shared through a YAML anchor, so other entries would change with it")
	ErrUnusual = errors.New("the entry is written in a form that cannot be edited safely")
)

// splice replaces text[from:to].
type splice struct {
	from, to int
	text     string
}

// Set gives the document with a scalar at path, adding what the path lacks.
func Set[T string | int](d *Document, path []Step, scalar T) (*Document, error) {
	value := new(yaml.Node)
	if err := value.Encode(scalar); err != nil {
		return nil, err
	}
	want := expand(d.root)
	node, wanted := d.root, want
	for depth, step := range path {
		rest := path[depth+1:]
		if err := checkOwn(node, step); err != nil {
			return nil, err
		}
		e, found := find(node, step)
		if !found {
			added := build(path[depth:], value)
			if added.Kind != node.Kind {
				return nil, ErrUnusual
			}
			wanted.Content = append(wanted.Content, added.Content...)
			return d.apply(want, d.add(node, added))
		}
		twin := entry{wanted, e.index}
		if len(rest) == 0 || e.value().ShortTag() == "!!null" {
			*twin.value() = *build(rest, value)
			return d.apply(want, d.replace(e, twin.value()))
		}
		node, wanted = e.value(), twin.value()
	}
	return nil, ErrUnusual
}

// Remove gives the document without the entry at path, and without a list that it leaves empty.
func Remove(d *Document, path []Step) (*Document, error) {
	want := expand(d.root)
	node, wanted := d.root, want
	var doomed, twin entry
	for depth, step := range path {
		if err := checkOwn(node, step); err != nil {
			return nil, err
		}
		e, found := find(node, step)
		if !found {
			return d, nil
		}
		if lastOfItsList := depth == len(path)-1 && step.isItem && len(node.Content) == 1; !lastOfItsList {
			doomed, twin = e, entry{wanted, e.index}
		}
		node, wanted = e.value(), entry{wanted, e.index}.value()
	}
	twin.parent.Content = slices.Delete(twin.parent.Content, twin.index, twin.index+twin.width())
	if isFlow(doomed.parent) {
		return d.apply(want, d.removeFromFlow(doomed, doomed.index == 0)...)
	}
	return d.apply(want, d.removeFromBlock(doomed))
}

// checkOwn refuses a step whose value is written somewhere else.
func checkOwn(node *yaml.Node, step Step) error {
	if _, own := find(node, step); node.Kind == yaml.AliasNode || !own && inherits(node, step) {
		return ErrShared
	}
	return nil
}

// inherits says whether a merge key (<<) brings the step's key into the mapping.
func inherits(node *yaml.Node, step Step) bool {
	merge, merges := find(node, Key("<<"))
	if !merges {
		return false
	}
	sources := []*yaml.Node{merge.value()}
	if merge.value().Kind == yaml.SequenceNode {
		sources = merge.value().Content
	}
	return slices.ContainsFunc(sources, func(source *yaml.Node) bool {
		_, has := find(unalias(source), step)
		return has || inherits(unalias(source), step)
	})
}

func (d *Document) add(parent, added *yaml.Node) splice {
	if isFlow(parent) {
		return d.addToFlow(parent, added)
	}
	return d.addToBlock(parent, added)
}

func (d *Document) replace(e entry, value *yaml.Node) splice {
	if isFlow(e.parent) {
		from := d.offset(e.value())
		return splice{from, d.flowEnd(from), flowText(value)}
	}
	return d.replaceInBlock(e, value)
}

// apply makes the splices, which are in the text's order, and proves that the result means want.
func (d *Document) apply(want *yaml.Node, splices ...splice) (*Document, error) {
	var text strings.Builder
	done := 0
	for _, s := range splices {
		if s.from < done || s.to < s.from {
			return nil, ErrUnusual
		}
		text.WriteString(d.text[done:s.from] + s.text)
		done = s.to
	}
	edited, err := parseText(text.String()+d.text[done:], d.encoding)
	if err == nil && sameMeaning(edited.root, want) {
		return edited, nil
	}
	if slices.ContainsFunc(flatten(d.root), func(n *yaml.Node) bool { return n.Kind == yaml.AliasNode }) {
		return nil, ErrShared
	}
	return nil, ErrUnusual
}

// build nests value under the steps of path.
func build(path []Step, value *yaml.Node) *yaml.Node {
	if len(path) == 0 {
		return value
	}
	inner, name := build(path[1:], value), new(yaml.Node)
	name.SetString(path[0].name)
	if !path[0].isItem {
		return &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{name, inner}}
	}
	item := build([]Step{Key("name")}, name)
	item.Content = append(item.Content, inner.Content...)
	return &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{item}}
}

// expand copies a tree, with a copy of its target for each alias. The caller has seen to it
// that Measure finds no cycle and no alias bomb.
func expand(node *yaml.Node) *yaml.Node {
	clone := *unalias(node)
	clone.Content = make([]*yaml.Node, len(clone.Content))
	for i, child := range unalias(node).Content {
		clone.Content[i] = expand(child)
	}
	return &clone
}

func sameMeaning(a, b *yaml.Node) bool {
	a, b = unalias(a), unalias(b)
	return a.Kind == b.Kind && a.Value == b.Value && a.ShortTag() == b.ShortTag() &&
		slices.EqualFunc(a.Content, b.Content, sameMeaning)
}

// flatten lists a tree's nodes in the order of the text.
func flatten(node *yaml.Node) []*yaml.Node {
	nodes := []*yaml.Node{node}
	for _, child := range node.Content {
		nodes = append(nodes, flatten(child)...)
	}
	return nodes
}
