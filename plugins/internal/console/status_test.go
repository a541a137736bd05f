package console

import (
	"strings"
	"testing"
)

func TestStatusIsCutShortOnlyWhereTheScreenHasNoRoom(t *testing.T) {
	const wait = "node1: waiting for db (needs 2, has 1)"
	for name, c := range map[string]struct {
		lines  []string
		height int
		want   string
	}{
		"room to wrap":  {[]string{wait, "node2: done"}, 4, "node1: waiting for db|  (needs 2, has 1)|node2: done"},
		"too few rows":  {[]string{wait, "node2: done"}, 3, "node1: waiting for db (…|node2: done"},
		"too many":      {[]string{"a", "b", "c"}, 3, "a|and 2 more"},
		"one long word": {[]string{strings.Repeat("x", 30)}, 3, strings.Repeat("x", 23) + "…"},
	} {
		if got := strings.Join(fit(c.lines, 25, c.height), "|"); got != c.want {
			t.Errorf("%s:\n got %q\nwant %q", name, got, c.want)
		}
	}
}
