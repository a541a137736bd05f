package yamledit

import (
	"math"

	"go.yaml.in/yaml/v3"
)

// index answers in one step what would take a walk of the document.
type index struct {
	// items holds each list's items by name.
	items map[*yaml.Node]map[string]entry
	// next holds the entry that follows a value's last leaf in the text.
	next map[*yaml.Node]entry
}

func newIndex(root *yaml.Node) index {
	x := index{items: map[*yaml.Node]map[string]entry{}, next: map[*yaml.Node]entry{}}
	x.add(root)
	return x
}

func (x index) add(parent *yaml.Node) {
	if parent.Kind == yaml.SequenceNode {
		x.items[parent] = map[string]entry{}
	}
	for _, e := range entries(parent) {
		if name, named := e.name(); named && parent.Kind == yaml.SequenceNode {
			x.items[parent][name] = e
		}
		if e.index > 0 {
			x.next[lastLeaf(parent.Content[e.index-1])] = e
		}
		x.add(e.value())
	}
}

func (x index) find(parent *yaml.Node, step Step) (entry, bool) {
	if !step.isItem {
		return find(parent, step)
	}
	e, found := x.items[parent][step.name]
	return e, found
}

func lastLeaf(node *yaml.Node) *yaml.Node {
	for len(node.Content) > 0 {
		node = node.Content[len(node.Content)-1]
	}
	return node
}

// Extent is what a document comes to once every alias is written out.
type Extent struct {
	Depth int
	// Nodes and Bytes are floats because a bomb overflows any integer. A cycle makes them infinite.
	Nodes, Bytes float64
}

// Measure expands nothing, so it is quick on an alias bomb.
func (d *Document) Measure() Extent { return measure(d.root, map[*yaml.Node]Extent{}) }

func measure(node *yaml.Node, anchored map[*yaml.Node]Extent) Extent {
	if node.Kind == yaml.AliasNode {
		if extent, finished := anchored[node.Alias]; finished {
			return extent
		}
		return Extent{Nodes: math.Inf(1), Bytes: math.Inf(1)}
	}
	extent := Extent{Nodes: 1, Bytes: float64(len(node.Value))}
	if node.Kind != yaml.ScalarNode {
		extent.Depth = 1
	}
	for _, child := range node.Content {
		inner := measure(child, anchored)
		extent = Extent{max(extent.Depth, inner.Depth+1), extent.Nodes + inner.Nodes, extent.Bytes + inner.Bytes}
	}
	if node.Anchor != "" {
		anchored[node] = extent
	}
	return extent
}
