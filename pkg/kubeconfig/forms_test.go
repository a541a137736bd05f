package kubeconfig

import (
	"bytes"
	"encoding/json"
	"strings"
	"unicode/utf16"

	"pgregory.net/rapid"
)

const asJSON = `{"clusters":[{"name":"other","cluster":{"server":"https://b"}},{"name":"prod","cluster":{"server":"https://é\"}"}}],"x":[1,null]}`

func indented(unit string) string {
	var text bytes.Buffer
	_ = json.Indent(&text, []byte(asJSON), "", unit)
	return text.String()
}

// layouts are ways to write a cluster named prod. Lines that end in "~" take a drawn comment.
var layouts = []string{
	"clusters:~\n- cluster:~\n    server: https://a~\n  name: prod~\n- cluster:\n    server: https://b\n  name: other~\nkind: Config",
	"---\nclusters:\n    -   name: 'prod'\n        cluster:~\n            server: \"https://\\\n               a\"~\n...",
	"clusters:\n-\n  name: prod\n  cluster:\n    server: https://a\n    note: |\n      # not a comment\n\n      text\n-~\n  name: other\n  cluster: {server: b}",
	"clusters:\n- name: prod\n  cluster:\n    extensions:~\n    - name: minikube~\n      extension:\n        provider: x~\n    server: https://a",
	"clusters:\n- name: prod\n  cluster:\n    server: https://a\n    extensions:\n      - extension: {a: [1, 2]}\n        name: x~",
	"clusters:\n- name: prod\n  cluster:\n    server: https://a\n    extensions: [{name: x, extension: {a: 'it''s, ]'}}]~",
	"clusters: [{name: prod, cluster: {note: é, server: https://a#b }}]~\nusers: []",
	"clusters:\n- name: prod\n  cluster: {~\n    server: https://a,~\n  }",
	"clusters:\n- name: prod\n  cluster:\n    server: &url https://a\n    empty:~\n- name: other\n  cluster:\n    server: *url\n---\nsecond: document",
	"base: &base {server: https://a}\nclusters:\n- name: prod\n  cluster:\n    <<: *base~",
	asJSON, indented("  "), indented("    "), indented("\t"),
}

func drawFile(t *rapid.T) []byte { return dress(t, rapid.SampledFrom(layouts).Draw(t, "layout")) }

// dress draws a layout's comments, its end, its line breaks and its encoding.
func dress(t *rapid.T, layout string) []byte {
	var text string
	for i, part := range strings.Split(layout, "~") {
		if i > 0 {
			text += rapid.SampledFrom([]string{"", " # a: [b", "\n\n", "\n# ünder", "\n          # deep\n"}).Draw(t, "comment")
		}
		text += part
	}
	text += rapid.SampledFrom([]string{"", "\n", "\n\n# the end\n"}).Draw(t, "end")
	text = strings.ReplaceAll(text, "\n", rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "newline"))
	switch rapid.SampledFrom([]string{"UTF-8", "marked", "UTF-16"}).Draw(t, "encoding") {
	case "marked":
		return []byte("\ufeff" + text)
	case "UTF-16":
		var content []byte
		for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
			content = append(content, byte(unit&0xff), byte(unit>>8))
		}
		return content
	}
	return []byte(text)
}
