package yamledit

import (
	"bytes"
	"encoding/json"
	"strings"

	"go.yaml.in/yaml/v3"
)

const whitespace = " \t\r\n"

func isFlow(node *yaml.Node) bool { return node.Style&yaml.FlowStyle != 0 }

func (d *Document) addToFlow(parent, added *yaml.Node) splice {
	text := flowText(added)
	siblings := entries(parent)
	if len(siblings) == 0 {
		at := d.offset(parent)
		at += strings.IndexAny(d.text[at:], "[{") + 1
		return splice{at, at, text[1 : len(text)-1]}
	}
	last := siblings[len(siblings)-1]
	at := d.flowEnd(d.offset(last.value()))
	line := d.line(last.first().Line)
	indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]
	if onOwnLine := len(indent) == last.first().Column-1; !onOwnLine {
		return splice{at, at, ", " + text[1:len(text)-1]}
	}
	// Indented JSON stays indented. The brackets that are dropped stand one level further out.
	unit := "  "
	if strings.HasSuffix(indent, "\t") {
		unit = "\t"
	}
	var spread bytes.Buffer
	_ = json.Indent(&spread, []byte(text), strings.TrimSuffix(indent, unit), unit) // apply would notice a failure
	text = strings.TrimRight(strings.Trim(spread.String()[1:spread.Len()-1], " \t"), whitespace)
	return splice{at, at, "," + strings.ReplaceAll(text, "\n", d.newline())}
}

// removeFromFlow takes one comma with the entry, and no comment: the comma before it, unless no
// entry stays there.
func (d *Document) removeFromFlow(e entry, leading bool) []splice {
	from, to := d.offset(e.first()), d.flowEnd(d.offset(e.value()))
	if !leading {
		previous := entry{e.parent, e.index - e.width()}
		comma := d.skipBlanks(d.flowEnd(d.offset(previous.value())))
		if strings.Trim(d.text[comma+1:from], whitespace) == "" {
			from = comma + 1
		}
		return []splice{{comma, comma + 1, ""}, {from, to, ""}}
	}
	comma := d.skipBlanks(to)
	if !strings.HasPrefix(d.text[comma:], ",") {
		return []splice{{from, to, ""}}
	}
	after := len(d.text) - len(strings.TrimLeft(d.text[comma+1:], whitespace))
	return []splice{{from, to, ""}, {comma, after, ""}}
}

// flowEnd finds the end of the value that starts at offset, inside a flow collection.
func (d *Document) flowEnd(offset int) int {
	end, depth := offset, 0
	for offset < len(d.text) {
		switch char := d.text[offset]; {
		case strings.IndexByte(whitespace, char) >= 0:
			offset = d.skipBlanks(offset)
			continue
		case depth == 0 && strings.IndexByte(",]}", char) >= 0:
			return end
		case (char == '"' || char == '\'') && strings.IndexByte(whitespace+"[{,:", d.text[offset-1]) >= 0:
			offset = d.quotedEnd(offset) - 1
		case char == '[' || char == '{':
			depth++
		case char == ']' || char == '}':
			depth--
		}
		offset++
		end = offset
	}
	return end
}

func (d *Document) quotedEnd(offset int) int {
	quote := d.text[offset]
	for offset++; offset < len(d.text); offset++ {
		if quote == '"' && d.text[offset] == '\\' || quote == '\'' && strings.HasPrefix(d.text[offset:], "''") {
			offset++
		} else if d.text[offset] == quote {
			return offset + 1
		}
	}
	return len(d.text)
}

// skipBlanks passes over white space and comments.
func (d *Document) skipBlanks(offset int) int {
	rest := strings.TrimLeft(d.text[offset:], whitespace)
	for strings.HasPrefix(rest, "#") {
		_, rest, _ = strings.Cut(rest, "\n")
		rest = strings.TrimLeft(rest, whitespace)
	}
	return len(d.text) - len(rest)
}

// flowText writes JSON, which is also YAML.
func flowText(node *yaml.Node) string {
	if node.Kind == yaml.ScalarNode {
		if node.ShortTag() != "!!str" {
			return node.Value
		}
		quoted, _ := json.Marshal(node.Value) // a string always marshals
		return string(quoted)
	}
	var parts []string
	for _, e := range entries(node) {
		part := flowText(e.value())
		if node.Kind == yaml.MappingNode {
			part = flowText(e.first()) + ": " + part
		}
		parts = append(parts, part)
	}
	if node.Kind == yaml.MappingNode {
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return "[" + strings.Join(parts, ", ") + "]"
}
