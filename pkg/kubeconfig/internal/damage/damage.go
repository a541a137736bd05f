// Package damage knows what shells, editors, templates, pastes and crashes do to the text of a
// kubeconfig, and undoes it where the intent is certain.
package damage

import (
	"regexp"
	"strings"

	"github.com/kubectl-belay/belay/pkg/internal/charset"
)

// Damage is one thing that happened to a file. What quotes nothing from it.
type Damage struct {
	Line int
	What string
}

// mender gives the text unchanged where its damage is absent.
type mender struct {
	what string
	mend func(string) string
}

// menders run from the outside in: what wraps the file, then its layout, then its values.
func menders(tabWidth int) []mender {
	return []mender{
		{"it is UTF-16 without a byte order mark", charset.FromUTF16},
		{"it ends in NUL bytes, as after a crash", func(text string) string { return strings.TrimRight(text, "\x00") }},
		{"it ends in a DOS end-of-file mark", func(text string) string { return strings.TrimSuffix(text, "\x1a") }},
		{"it holds a terminal's colour codes", replacing(`\x1b\[[0-9;?]*[A-Za-z]`, "")},
		{"the whole file is one quoted string", unquote},
		{"the whole file is base64-encoded", fromBase64},
		{"it starts with a heredoc marker, which was saved with the content", withoutHeredoc},
		{"it is wrapped in a Markdown code fence", replacing("(?m)^```\\w*[ \\t]*(\\r?\\n|\\z)", "")},
		{"it has a second byte order mark", replacing(`(?m)^(\x{feff}|ï»¿)+`, "")},
		{"it has stray lines around it, as from a terminal session", withoutChatter},
		{"a comment is not in UTF-8", commentsFromLatin1},
		{"it is laid out with no-break spaces, as after a paste from a web page", withPlainSpaces},
		{"it is indented with tabs, which YAML forbids",
			func(text string) string { return withoutTabs(text, tabWidth) }},
		{"a -data field holds the PEM text itself, not its base64", encodePEM},
		{"a base64 value was wrapped over several lines", unwrap},
		{"a -data field is not in standard base64", standardBase64},
		{"a -data field holds a path",
			replacing(`(`+dataField+`)-data("?:[ \t]*["']?[\w~./\\: -]*\.(?:crt|pem|key|cer)\b)`, "$1$2")},
		{"a name or a token reads as a number or a truth value, and needs quotes",
			replacing(unquotedScalar, `$1"$2"$3`)},
		{"true or false is in quotes",
			replacing(`((?:disable-compression|provideClusterInfo)"?:[ \t]*)["'](true|false)["']`, "$1$2")},
		// Never "true": a repair must not be what turns verification off.
		{"false is in quotes", replacing(`(insecure-skip-tls-verify"?:[ \t]*)["']false["']`, "${1}false")},
	}
}

// Mend undoes one damage after another until the text is sound. It gives no damage if that never happens.
func Mend(text string, sound func(string) (string, bool)) (string, []Damage) {
	// An editor's tab stood for some number of spaces. A wrong guess puts fields at the wrong level,
	// which is not sound.
	for _, tabWidth := range []int{4, 2, 8} {
		mended, found := text, []Damage(nil)
		for _, m := range menders(tabWidth) {
			next := m.mend(mended)
			if next == mended {
				continue
			}
			mended, found = next, append(found, Damage{firstDifference(mended, next), m.what})
			if finished, ok := sound(mended); ok {
				return finished, found
			}
		}
		if !strings.Contains(text, "\t") {
			break
		}
	}
	return text, nil
}

func firstDifference(a, b string) (line int) {
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	return strings.Count(a[:same], "\n") + 1
}

func replacing(pattern, with string) func(string) string {
	return func(text string) string { return regexp.MustCompile(pattern).ReplaceAllString(text, with) }
}

// hopeless is what can be named, but not undone.
var hopeless = []struct{ pattern, what string }{
	{`(?m)^(<{7}|>{7}) `, "it holds the markers of a merge conflict"},
	{`\A\s*<[!?a-zA-Z]`, "it is a web page, not a kubeconfig: a download may have met a login page or an error page"},
	{`\A\$ANSIBLE_VAULT`, "it is encrypted with Ansible Vault"},
	{`ENC\[AES256_GCM,`, "it is encrypted with SOPS"},
	{`\A-----BEGIN`, "it is a certificate, a key or an encrypted message, not a kubeconfig"},
	{`\A\{\\rtf`, "it was saved as rich text, not plain text"},
	{`\A(\x1f|PK\x03\x04)`, "it is compressed, or a word processor's document"},
	{`\x00`, "it holds NUL bytes: it is binary, or a crash cut its writing short"},
	{`(?m)^[^#\n]*(\{\{ *[\w.]|\{% |-data: *["']?(\$[{(A-Z]|<\w))`,
		"it holds a template's placeholder that was never filled in"},
	{`(?m)^[^#\n]*-data: *[“”‘’]`, "it has typographic quotes, as after a paste from a document"},
}

// Name recognises damage that Mend cannot undo.
func Name(text string) (Damage, bool) {
	for _, h := range hopeless {
		if at := regexp.MustCompile(h.pattern).FindStringIndex(text); at != nil {
			return Damage{strings.Count(text[:at[0]], "\n") + 1, h.what}, true
		}
	}
	return Damage{}, false
}

// Describe makes one clause of several.
func Describe(found []Damage) string {
	var clauses []string
	for _, d := range found {
		clauses = append(clauses, d.What)
	}
	return strings.Join(clauses, ", and ")
}
