package kubeconfig

import (
	"errors"
	"slices"

	"github.com/kubectl-belay/belay/pkg/internal/charset"
	"github.com/kubectl-belay/belay/pkg/kubeconfig/internal/damage"
	"github.com/kubectl-belay/belay/pkg/kubeconfig/internal/yamledit"
)

// mend gives content that kubectl loads, or nil. It names no damage where entries were merely repeated.
func mend(path string, content []byte) ([]byte, []damage.Damage) {
	text, encoding, err := charset.Decode(content)
	if err != nil {
		return nil, nil
	}
	sound := func(text string) (string, bool) { return soundText(path, text) }
	if mended, ok := sound(text); ok && mended != text {
		return encoding.Encode(mended), nil
	}
	if mended, found := damage.Mend(text, sound); len(found) > 0 {
		return encoding.Encode(mended), found
	}
	return nil, nil
}

// soundText drops exact repeats, and says whether the rest loads with every field in its place.
func soundText(path, text string) (string, bool) {
	f, err := decode(path, []byte(text))
	if _, overLimit := errors.AsType[*InvalidError](err); err != nil && !overLimit && f.document != nil {
		document := f.document
		for _, kind := range kinds {
			document, err = yamledit.RemoveRepeats(document, kind.list())
			if err != nil {
				return "", false
			}
		}
		text = string(document.Bytes())
		f, err = decode(path, []byte(text))
	}
	if err != nil {
		return "", false
	}
	entries := 0
	for _, kind := range kinds {
		for _, name := range f.names(kind) {
			entries++
			if name == "" || slices.ContainsFunc(f.strays(kind, name), func(s Stray) bool { return s.Misplaced }) {
				return "", false
			}
		}
	}
	return text, entries > 0
}
