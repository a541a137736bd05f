package yamledit

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

func (d *Document) addToBlock(parent, added *yaml.Node) splice {
	siblings := entries(parent)
	last := siblings[len(siblings)-1]
	return d.insertBelow(last, added)
}

// insertBelow adds lines after an entry, at its indentation.
func (d *Document) insertBelow(e entry, added *yaml.Node) splice {
	indent := strings.Repeat(" ", d.blockIndent(e))
	var text strings.Builder
	for line := range strings.Lines(blockText(added)) {
		text.WriteString(d.newline() + indent + strings.TrimSuffix(line, "\n"))
	}
	at := d.lineEnd(d.lastLine(e))
	return splice{at, at, text.String()}
}

// fillEmptyList writes items below the key, and takes away the null or the [] that stood for none.
func (d *Document) fillEmptyList(e entry, items *yaml.Node) []splice {
	from := d.offset(e.value())
	to := from + len(e.value().Value)
	if isFlow(e.value()) {
		to = from + strings.Index(d.text[from:], "]") + 1
	}
	below := d.insertBelow(e, items)
	if from == to {
		return []splice{below}
	}
	from = len(strings.TrimRight(d.text[:from], " \t"))
	return []splice{{from, to, ""}, below}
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
		to := d.quotedEnd(from)
		return splice{from, to, requote(d.text[from:to], value, text)}
	case old.Kind == yaml.AliasNode:
		return splice{from, from + len("*"+old.Value), text}
	case old.Kind == yaml.ScalarNode && strings.HasPrefix(d.text[from:], old.Value):
		return splice{from, from + len(old.Value), text}
	}
	return splice{from, d.lineEnd(d.lastLine(e)), text}
}

var continuation = regexp.MustCompile(`\\\r?\n[ \t]*`)

// requote writes value as old was written: in its quotes, and wrapped at its width.
func requote(old string, value *yaml.Node, text string) string {
	if value.ShortTag() != "!!str" || text != value.Value || strings.ContainsAny(text, `"'\ `) {
		return text
	}
	var rows []string
	if at := continuation.FindStringIndex(old); at != nil && old[0] == '"' && at[0] > 1 {
		for row := range slices.Chunk([]rune(text), at[0]-1) {
			rows = append(rows, string(row))
		}
		text = strings.Join(rows, old[at[0]:at[1]])
	}
	return old[:1] + text + old[:1]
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
	leaf := lastLeaf(e.value())
	number := min(leaf.Line, d.lineCount())
	if next, followed := d.index().next[leaf]; followed {
		number = d.firstLine(next) - 1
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
