package damage

import (
	"encoding/base64"
	"regexp"
	"strings"

	"github.com/kubectl-belay/belay/pkg/internal/certs"
)

const (
	dataField = `(?:certificate-authority|client-certificate|client-key)`
	dataKey   = `(` + dataField + `-data"?:)`
	pemBlock  = `-----BEGIN [A-Z ]+-----[^-]+-----END [A-Z ]+-----`
	// unquotedScalar follows YAML 1.1, in which yes and no are truth values.
	unquotedScalar = `(?m)^([ -]*(?:name|cluster|user|namespace|current-context|token|username|password|value): +)` +
		`([0-9][0-9._]*(?:[eE][0-9]+)?|(?i:y|n|yes|no|on|off|true|false))( +#.*|[ \r]*)$`
)

var (
	pemValue = regexp.MustCompile(dataKey + `\s*(?:[|>][-+]?\s*)?(["']?)` +
		`(` + pemBlock + `(?:(?:\s|\\n)*` + pemBlock + `)*)(?:(?:\s|\\n)*["'])?`)
	wrappedValue = regexp.MustCompile(`(?m)(` + dataField + `-data:)[ \t]+(?:>-?)?` +
		`((?:[\w+/=]+)?(?:[ \t]*\r?\n[ \t]*[\w+/=]+)+)([ \t\r]*)$`)
	oneLineValue = regexp.MustCompile(dataKey + `([ \t]*["']?)([\w+/=%-]+(?: +[\w+/=%-]+)*)`)
)

// rewrite keeps the matches for which change gives "".
func rewrite(pattern *regexp.Regexp, text string, change func(groups []string) string) string {
	return pattern.ReplaceAllStringFunc(text, func(match string) string {
		if groups := pattern.FindStringSubmatch(match); groups != nil {
			if changed := change(groups); changed != "" {
				return changed
			}
		}
		return match
	})
}

func encodePEM(text string) string {
	return rewrite(pemValue, text, func(groups []string) string {
		key, quote := groups[1], groups[2]
		if recovered, _ := certs.Recover([]byte(groups[3])); recovered != nil {
			return key + " " + quote + base64.StdEncoding.EncodeToString(recovered) + quote
		}
		return ""
	})
}

func unwrap(text string) string {
	return rewrite(wrappedValue, text, func(groups []string) string {
		return groups[1] + " " + strings.Join(strings.Fields(groups[2]), "") + groups[3]
	})
}

// standardBase64 takes only what decodes to whole PEM: a value that was cut short stays as it is.
func standardBase64(text string) string {
	return rewrite(oneLineValue, text, func(groups []string) string {
		if decoded, ok := certs.DecodeLoosely(groups[3]); ok && certs.IsPEM(decoded) {
			return groups[1] + groups[2] + base64.StdEncoding.EncodeToString(decoded)
		}
		return ""
	})
}
