// Package yamledit changes one value of a YAML or JSON document, and no other byte.
//
// A YAML library would reformat the whole file when it writes. So the library only says where
// things are; the text is spliced, then parsed again to prove that nothing else changed meaning.
package yamledit

import (
	"errors"
	"strings"
	"sync"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/kubectl-belay/belay/pkg/internal/charset"
)

// Step leads from a node to one of its children.
type Step struct {
	name   string
	isItem bool
}

// Key selects a mapping's value.
func Key(name string) Step { return Step{name: name} }

// Item selects the item of a list whose "name" is name.
func Item(name string) Step { return Step{name: name, isItem: true} }

// Document is parsed text. It never changes: an edit gives a new one.
type Document struct {
	text     string
	encoding charset.Encoding
	root     *yaml.Node
	// lineStarts holds the offset of each line, then the length of the text.
	lineStarts []int
	// index is built on first use, so that work on each of n entries does not cost n times n.
	index func() index
}

// Parse reads the first document of content, which is UTF-8, or UTF-16 with a byte order mark.
func Parse(content []byte) (*Document, error) {
	text, encoding, err := charset.Decode(content)
	if err != nil {
		return nil, err
	}
	return parseText(text, encoding)
}

func parseText(text string, encoding charset.Encoding) (*Document, error) {
	var top yaml.Node
	if err := yaml.Unmarshal([]byte(text), &top); err != nil {
		return nil, err
	}
	if len(top.Content) == 0 {
		return nil, errors.New("the document is empty")
	}
	d := &Document{text: text, encoding: encoding, root: top.Content[0], lineStarts: []int{0}}
	d.index = sync.OnceValue(func() index { return newIndex(d.root) })
	for offset, char := range text {
		// YAML 1.1 counts all of these as line breaks.
		isLoneReturn := char == '\r' && !strings.HasPrefix(text[offset:], "\r\n")
		if char == '\n' || char == '\u0085' || char == '\u2028' || char == '\u2029' || isLoneReturn {
			d.lineStarts = append(d.lineStarts, offset+utf8.RuneLen(char))
		}
	}
	if d.lineStarts[len(d.lineStarts)-1] != len(text) {
		d.lineStarts = append(d.lineStarts, len(text))
	}
	return d, nil
}

// Bytes gives the document in the encoding that it came in.
func (d *Document) Bytes() []byte { return d.encoding.Encode(d.text) }

// Root is for reading only.
func (d *Document) Root() *yaml.Node { return d.root }

// Line gives the line of the deepest entry on the path that exists, and whether that is all of it.
func (d *Document) Line(path ...Step) (line int, complete bool) {
	line, node := d.follow(path)
	return line, node != nil
}

// Node gives the value at path, for reading only, or nil.
func (d *Document) Node(path ...Step) *yaml.Node {
	_, node := d.follow(path)
	return node
}

func (d *Document) follow(path []Step) (line int, node *yaml.Node) {
	node = d.root
	for _, step := range path {
		entry, found := d.index().find(node, step)
		if !found {
			return line, nil
		}
		line, node = entry.first().Line, unalias(entry.value())
	}
	return line, node
}

// entry is a key with its value, or a list's item.
type entry struct {
	parent *yaml.Node
	index  int
}

// width is the number of the parent's children that one entry takes.
func (e entry) width() int {
	if e.parent.Kind == yaml.MappingNode {
		return 2
	}
	return 1
}

func (e entry) first() *yaml.Node { return e.parent.Content[e.index] }
func (e entry) value() *yaml.Node { return e.parent.Content[e.index+e.width()-1] }

func entries(parent *yaml.Node) []entry {
	var all []entry
	for e := (entry{parent: parent}); e.index < len(parent.Content); e.index += e.width() {
		all = append(all, e)
	}
	return all
}

// find gives the last match, which is the one that kubectl reads.
func find(parent *yaml.Node, step Step) (match entry, found bool) {
	if step.isItem != (parent.Kind == yaml.SequenceNode) {
		return entry{}, false
	}
	for _, e := range entries(parent) {
		if name, named := e.name(); named && name == step.name {
			match, found = e, true
		}
	}
	return match, found
}

// name is the key, or the item's "name".
func (e entry) name() (name string, named bool) {
	if e.parent.Kind == yaml.MappingNode {
		return unalias(e.first()).Value, true
	}
	field, named := find(unalias(e.first()), Key("name"))
	if !named {
		return "", false
	}
	return unalias(field.value()).Value, true
}

func unalias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func (d *Document) lineCount() int { return len(d.lineStarts) - 1 }

// line gives the text of a line, counted from 1, with its line break.
func (d *Document) line(number int) string {
	return d.text[d.lineStarts[number-1]:d.lineStarts[number]]
}

// offset is where a node starts. The parser counts columns in characters.
func (d *Document) offset(node *yaml.Node) int {
	offset := d.lineStarts[min(node.Line-1, d.lineCount())]
	for range node.Column - 1 {
		_, size := utf8.DecodeRuneInString(d.text[offset:])
		offset += size
	}
	return offset
}

func (d *Document) newline() string {
	if strings.HasSuffix(d.line(1), "\r\n") {
		return "\r\n"
	}
	return "\n"
}
