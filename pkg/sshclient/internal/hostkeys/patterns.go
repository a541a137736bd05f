package hostkeys

import (
	"crypto/hmac"
	"crypto/sha1" //nolint:gosec // the format of hashed names prescribes it
	"encoding/base64"
	"path"
	"strings"
)

// matches says whether a line's host patterns cover name. One negated match vetoes the line.
func matches(patterns []string, name string) bool {
	matched := false
	for _, pattern := range patterns {
		if hashed, isHashed := strings.CutPrefix(pattern, "|1|"); isHashed {
			matched = matched || hashMatches(hashed, name)
			continue
		}
		pattern, negated := strings.CutPrefix(strings.ToLower(pattern), "!")
		if wildcard(pattern, name) {
			if negated {
				return false
			}
			matched = true
		}
	}
	return matched
}

func hashMatches(hashed, name string) bool {
	encodedSalt, want, _ := strings.Cut(hashed, "|")
	salt, err := base64.StdEncoding.DecodeString(encodedSalt)
	if err != nil {
		return false
	}
	mac := hmac.New(sha1.New, salt)
	mac.Write([]byte(name))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil)) == want
}

// Only * and ? are special to ssh: the brackets of [HOST]:PORT are literal.
var literalBrackets = strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`)

func wildcard(pattern, name string) bool {
	matched, _ := path.Match(literalBrackets.Replace(pattern), name)
	return matched
}
