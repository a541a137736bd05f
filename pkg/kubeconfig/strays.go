package kubeconfig

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kubectl-belay/belay/internal/suggest"
)

var knownFields = map[Kind][]string{
	KindCluster: strings.Fields(`server tls-server-name insecure-skip-tls-verify certificate-authority
		certificate-authority-data proxy-url disable-compression extensions`),
	KindContext: strings.Fields(`cluster user namespace extensions`),
	KindUser: strings.Fields(`client-certificate client-certificate-data client-key client-key-data token tokenFile
		as as-uid as-groups as-user-extra username password auth-provider exec extensions`),
}

// Stray is a field that kubectl drops without a word, because it is misspelt or at the wrong level.
type Stray struct {
	Position
	Written, Meant string
	// Misplaced is a field beside the entry's name, and not one level further in.
	Misplaced bool
	// Certain is a spelling that differs in case and punctuation alone.
	Certain bool
}

// Strays lists those of the target's own entry of that kind. It leaves out fields that are like no known one.
func (t *Target) Strays(kind Kind) []Stray {
	if f := t.config.definer(kind, t.Entry(kind)); f != nil {
		return f.strays(kind, t.Entry(kind))
	}
	return nil
}

func (f *file) strays(kind Kind, name string) []Stray {
	if f.document == nil {
		return nil
	}
	var strays []Stray
	keys := keysOf(f.document.Node(kind.path(name)...))
	isAbsent := func(field string) bool {
		return !slices.ContainsFunc(keys, func(key *yaml.Node) bool { return key.Value == field })
	}
	for _, key := range keysOf(f.document.Node(kind.path(name)[:2]...)) {
		if slices.Contains(knownFields[kind], key.Value) && isAbsent(key.Value) {
			at := Position{f.path, key.Line}
			strays = append(strays, Stray{Position: at, Written: key.Value, Meant: key.Value, Misplaced: true})
		}
	}
	for _, key := range keys {
		if slices.Contains(knownFields[kind], key.Value) {
			continue
		}
		for _, field := range knownFields[kind] {
			written, meant := bare(key.Value), bare(field)
			if isAbsent(field) && (written == meant || isSlip(written, meant)) {
				at := Position{f.path, key.Line}
				stray := Stray{Position: at, Written: key.Value, Meant: field, Certain: written == meant}
				strays = append(strays, stray)
			}
		}
	}
	return strays
}

func keysOf(mapping *yaml.Node) []*yaml.Node {
	var keys []*yaml.Node
	for i := 0; mapping != nil && mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		keys = append(keys, mapping.Content[i])
	}
	return keys
}

var punctuation = strings.NewReplacer("-", "", "_", "", " ", "", "–", "", "‑", "")

func bare(key string) string { return punctuation.Replace(strings.ToLower(key)) }

// isSlip takes no abbreviation, since many fields start alike, and no slip for a name as short as "as".
func isSlip(written, meant string) bool {
	return len(meant) > 3 && len(written) >= len(meant)-1 && suggest.Meant(written, []string{meant}) != ""
}
