package damage

import (
	"encoding/json"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/kubectl-belay/belay/pkg/internal/certs"
)

var (
	topLevelKey = regexp.MustCompile(`(?m)^(\{|---|` +
		`(apiVersion|kind|clusters|contexts|users|current-context|preferences):)`)
	// yamlLine is one that may be the user's own: indented, an item, or a field.
	yamlLine   = regexp.MustCompile(`(?m)^([ \t]+\S|- |[a-z][\w-]*:(\s|$))`)
	lastWords  = regexp.MustCompile(`(?m)^((Shared c|C)onnection to \S+ closed\.|\[?\S+@\S+[^\n]*[$#%] ?|[$%] ?)\s*\z`)
	heredocTop = regexp.MustCompile(`\A\s*(?:[\w"]+ = |cat [^\n<]*)?<<-? ?['"]?(\w+)['"]?[^\n]*\n`)
	oddLayout  = regexp.MustCompile(`(?m)^[ \x{a0}\x{200b}]*(-[ \x{a0}]+)?([\w-]+:[ \x{a0}]*)?`)
	tabIndent  = regexp.MustCompile(`(?m)^[ \t]*\t`)
)

// unquote undoes `jq` without -r, and `terraform output` without -raw.
func unquote(text string) string {
	var inner string
	if strings.HasPrefix(text, `"`) && json.Unmarshal([]byte(text), &inner) == nil {
		return inner
	}
	if !strings.Contains(strings.TrimSpace(text), "\n") && strings.Contains(text, `clusters:\n`) {
		return strings.ReplaceAll(text, `\n`, "\n")
	}
	return text
}

func fromBase64(text string) string {
	if strings.Contains(text, ":") {
		return text
	}
	if decoded, ok := certs.DecodeLoosely(text); ok && strings.Contains(string(decoded), "clusters") {
		return string(decoded)
	}
	return text
}

func withoutHeredoc(text string) string {
	top := heredocTop.FindStringSubmatch(text)
	if top == nil {
		return text
	}
	return regexp.MustCompile(`(?m)^[ \t]*`+top[1]+`\s*\z`).ReplaceAllString(text[len(top[0]):], "")
}

// withoutChatter drops a prompt, a login banner or ssh's farewell, and keeps comments.
func withoutChatter(text string) string {
	start := topLevelKey.FindStringIndex(text)
	if start == nil {
		return text
	}
	var kept strings.Builder
	for line := range strings.Lines(text[:start[0]]) {
		trimmed := strings.TrimSpace(line)
		if trimmed == "" || strings.ContainsAny(trimmed[:1], "#%") || yamlLine.MatchString(line) {
			kept.WriteString(line)
		}
	}
	return kept.String() + lastWords.ReplaceAllString(text[start[0]:], "")
}

func commentsFromLatin1(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	var mended strings.Builder
	for line := range strings.Lines(text) {
		code, comment, commented := strings.Cut(line, "#")
		if !commented || utf8.ValidString(comment) {
			mended.WriteString(line)
			continue
		}
		mended.WriteString(code + "#")
		for _, char := range []byte(comment) {
			mended.WriteRune(rune(char))
		}
	}
	return mended.String()
}

func withPlainSpaces(text string) string {
	if !strings.ContainsAny(text, "\u00a0\u200b") {
		return text
	}
	return oddLayout.ReplaceAllStringFunc(text, strings.NewReplacer("\u00a0", " ", "\u200b", "").Replace)
}

func withoutTabs(text string, width int) string {
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		return text // JSON may have them
	}
	return tabIndent.ReplaceAllStringFunc(text, strings.NewReplacer("\t", strings.Repeat(" ", width)).Replace)
}
