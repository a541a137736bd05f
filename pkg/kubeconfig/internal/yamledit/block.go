package yamledit

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

func (d *Document) addToBlock(parent, added *yaml.Node) splice {
	siblings := entries(parent)
	last := siblings[len(siblings)-1]
	indent := strings.Repeat(" ", d.blockIndent(last))
	var text strings.Builder
	for line := range strings.Lines(blockText(added)) {
		text.WriteString(d.newline() + indent + strings.TrimSuffix(line, "\n"))
	}
	at := d.lineEnd(d.lastLine(last))
	return splice{at, at, text.String()}
}

// removeFromBlock keeps the comments that have a line to themselves.
func (d *Document) removeFromBlock(e entry) splice {
	first, last := d.firstLine(e), d.lastLine(e)
	var comments strings.Builder
	for number := first; number <= last; number++ {
		if isComment(d.line(number)) {
			comments.WriteString(d.newline() + strings.TrimRight(d.line(number), "\r\n"))
		}
	}
	if first == 1 {
		return splice{0, d.lineStarts[last], ""}
	}
	return splice{d.lineEnd(first - 1), d.lineEnd(last), comments.String()}
}

func (d *Document) replaceInBlock(e entry, value *yaml.Node) splice {
	text := flowText(value)
	if value.Kind == yaml.ScalarNode {
		text = strings.TrimSuffix(blockText(value), "\n")
	}
	old, from := e.value(), d.offset(e.value())
	switch {
	case old.ShortTag() == "!!null" && old.Value == "":
		return splice{from, from, " " + text}
	case strings.ContainsAny(d.text[from:from+1], `"'`):
		return splice{from, d.quotedEnd(from), text}
	case old.Kind == yaml.ScalarNode && strings.HasPrefix(d.text[from:], old.Value):
		return splice{from, from + len(old.Value), text}
	}
	return splice{from, d.lineEnd(d.lastLine(e)), text}
}

// firstLine is that of the key, or of the item's dash.
func (d *Document) firstLine(e entry) int {
	number := e.first().Line
	for e.parent.Kind == yaml.SequenceNode && number > 1 && !strings.HasPrefix(strings.TrimSpace(d.line(number)), "-") {
		number--
	}
	return number
}

func (d *Document) blockIndent(e entry) int {
	if e.parent.Kind == yaml.SequenceNode {
		return indentOf(d.line(d.firstLine(e)))
	}
	return e.first().Column - 1
}

// lastLine finds the entry's end, which the parser does not give, by stepping back from what follows it.
func (d *Document) lastLine(e entry) int {
	all, own := flatten(d.root), flatten(e.value())
	leaf := own[len(own)-1]
	number := min(leaf.Line, d.lineCount())
	if next := slices.Index(all, leaf) + 1; next < len(all) {
		parent := all[slices.IndexFunc(all, func(n *yaml.Node) bool { return slices.Contains(n.Content, all[next]) })]
		number = d.firstLine(entry{parent, slices.Index(parent.Content, all[next])}) - 1
	} else {
		for number < d.lineCount() && !endsDocument(d.line(number+1)) {
			number++
		}
	}
	holdsText := leaf.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0
	for ; number > leaf.Line; number-- {
		line := d.line(number)
		isText := holdsText && indentOf(line) > d.blockIndent(e)
		if strings.TrimSpace(line) != "" && (isText || !isComment(line)) {
			break
		}
	}
	return number
}

// lineEnd is the offset of the line's break.
func (d *Document) lineEnd(number int) int {
	return d.lineStarts[number-1] + len(strings.TrimRight(d.line(number), "\r\n"))
}

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }

func isComment(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "#") }

func endsDocument(line string) bool {
	return strings.HasPrefix(line, "---") || strings.HasPrefix(line, "...")
}

// blockText lays a node out as kubectl does.
func blockText(node *yaml.Node) string {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	_ = encoder.Encode(node) // apply would notice a failure
	_ = encoder.Close()
	return text.String()
}
