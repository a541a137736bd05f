package console

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
)

// SchemaVersion stands in every JSON document. Fields may be added without changing it.
const SchemaVersion = 1

var jsonEscape = regexp.MustCompile(`\\(u[0-9a-f]{4}|.)`)

// JSON prints one document. Its strings are cleaned too, since `jq -r` would print them raw.
func (s *Stream) JSON(document any) error {
	var encoded, cleaned strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(document); err != nil {
		return err
	}
	for line := range strings.Lines(jsonEscape.ReplaceAllStringFunc(encoded.String(), cleanEscape)) {
		cleaned.WriteString(Clean(strings.TrimSuffix(line, "\n")) + "\n")
	}
	s.write(cleaned.String())
	return nil
}

func cleanEscape(escape string) string {
	if char, err := strconv.Unquote(`"` + escape + `"`); err == nil && Clean(char) != char {
		return Clean(char)
	}
	return escape
}
