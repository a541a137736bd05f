// Package masked shows how a kubeconfig changes without showing its secrets.
//
// The text may be damaged in any way, and a secret may stand in a comment or in a field that
// nobody knows. So it shows what is known to be harmless, and masks all else.
package masked

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aymanbagabas/go-udiff"

	"github.com/kubectl-belay/belay/pkg/internal/certs"
)

const (
	mask          = "***"
	contextLines  = 1
	maxValueWidth = 120
	maxLineWidth  = 1000
)

var (
	shownValues = strings.Fields(`apiVersion kind name cluster user namespace current-context server proxy-url
		tls-server-name insecure-skip-tls-verify disable-compression certificate-authority client-certificate
		as interactiveMode version via mode`)
	shownKeys = strings.Fields(`clusters contexts users context preferences extensions extension
		certificate-authority-data
		client-certificate-data client-key-data client-key token tokenFile username password exec command args env value
		auth-provider config provideClusterInfo installHint as-uid as-groups as-user-extra`)

	// field is a key with its value, if that is a scalar. A plain one runs to a comment, or to the end
	// of its flow entry.
	field = regexp.MustCompile(`(?:"([\w-]+)"[ \t]*:|([\w-]+):(?:[ \t]|$))` +
		`[ \t]*("(?:[^"\\]|\\.)*"|'[^']*'|[^\s,{}\[\]#][^,{}\[\]#]*)?`)
	unknown    = regexp.MustCompile(`[^\s\x{a0},{}\[\]#-].*[^\s,{}\[\]]|[^\s\x{a0},{}\[\]#-]`)
	comment    = regexp.MustCompile(`(^|\s)#`)
	marker     = regexp.MustCompile("^(<<-?)?EO[TF]$|^```(yaml|json)?$")
	urlLogin   = regexp.MustCompile(`://.*@`)
	urlSecrets = regexp.MustCompile(`[^/"']*:.*@|[^/"']*@|\?[^"']*`)
)

// Diff gives the lines of a unified diff.
func Diff(before, after string) []string {
	diff, err := udiff.ToUnifiedDiff("", "", before, udiff.Lines(before, after), contextLines)
	if err != nil {
		return nil
	}
	signs := map[udiff.OpKind]string{udiff.Delete: "-", udiff.Insert: "+", udiff.Equal: " "}
	var lines []string
	for _, hunk := range diff.Hunks {
		lines = append(lines, fmt.Sprintf("@@ line %d", hunk.FromLine))
		for _, line := range hunk.Lines {
			lines = append(lines, signs[line.Kind]+Line(strings.TrimRight(line.Content, "\r\n")))
		}
	}
	// The rows of a wrapped value all look alike.
	return slices.Compact(lines)
}

// Line masks one line.
func Line(line string) string {
	if marker.MatchString(line) {
		return line
	}
	// Before the line is cut into fields, since a password may hold what would end one.
	line = urlLogin.ReplaceAllString(line, "://x@")
	if at := comment.FindStringIndex(line); at != nil {
		return Line(line[:at[1]-1]) + "# " + mask
	}
	var shown strings.Builder
	done := 0
	for _, at := range field.FindAllStringSubmatchIndex(line, -1) {
		key := line[max(at[2], at[4]):max(at[3], at[5])]
		if !slices.Contains(shownValues, key) && !slices.Contains(shownKeys, key) {
			continue
		}
		shown.WriteString(unknown.ReplaceAllString(line[done:at[0]], mask))
		done = at[1]
		if at[6] < 0 {
			shown.WriteString(line[at[0]:done])
		} else {
			shown.WriteString(line[at[0]:at[6]] + value(key, strings.TrimSpace(line[at[6]:done])))
		}
		if shown.Len() > maxLineWidth {
			return shown.String() + "…"
		}
	}
	return shown.String() + unknown.ReplaceAllString(line[done:], mask)
}

func value(key, text string) string {
	data, _ := base64.StdEncoding.DecodeString(strings.Trim(text, `"'`))
	chain := certs.Parse(data)
	switch {
	case key == "certificate-authority-data" && len(chain) > 0:
		return fmt.Sprintf("(CA %s)", certs.PinOf(chain[0]).Short())
	case key == "client-certificate-data" && len(chain) > 0:
		return fmt.Sprintf("(certificate of %q, until %s)", chain[0].Subject.CommonName,
			chain[0].NotAfter.Format(time.DateOnly))
	case !slices.Contains(shownValues, key) || len(text) > maxValueWidth || strings.ContainsAny(text, " \t\u00a0") ||
		strings.Contains(text, `\n`):
		return mask
	case key == "server" || key == "proxy-url":
		scheme, rest, found := strings.Cut(text, "://")
		if !found {
			return urlSecrets.ReplaceAllString(text, mask)
		}
		return scheme + "://" + urlSecrets.ReplaceAllString(rest, mask)
	}
	return text
}
