package suggest

import (
	"slices"
	"testing"
)

func TestOnlyASlipIsTakenForAName(t *testing.T) {
	for typed, want := range map[string]string{
		"chek": "check", "chekc": "check", "unse": "unset", "uns": "unset", "un": "", "cheese": "",
	} {
		if got := Meant(typed, []string{"check", "unset"}); got != want {
			t.Errorf("%s: got %q, want %q", typed, got, want)
		}
	}
}

func TestClosestNamesComeFirst(t *testing.T) {
	got := Closest("node11", []string{"cp1", "node2", "node1"}, 2)
	if !slices.Equal(got, []string{"node1", "node2"}) {
		t.Error(got)
	}
}
