package sshclient

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestRouteIsReadAsProxyJump(t *testing.T) {
	for text, want := range map[string]Route{
		"bastion":                      {{Host: "bastion"}},
		"ops@10.0.0.1:2222,inner":      {{User: "ops", Host: "10.0.0.1", Port: 2222}, {Host: "inner"}},
		"ssh://ops@gate:22/":           {{User: "ops", Host: "gate", Port: 22}},
		"me@example.com@gate":          {{User: "me@example.com", Host: "gate"}},
		"[fe80::1%eth0]:22,[10.0.0.1]": {{Host: "fe80::1%eth0", Port: 22}, {Host: "10.0.0.1"}},
	} {
		got, err := ParseRoute(text)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", text, err, diff)
		}
		if again, _ := ParseRoute(got.String()); !cmp.Equal(again, want) {
			t.Errorf("%s is written as %s", text, got)
		}
	}
}

func TestRouteAdmitsNoSyntax(t *testing.T) {
	for _, text := range []string{
		"", ",", "a,", "@a", "a@", "-F", "a,-F", "-l@a", "u@-F", "a b", "a\n", "a;b", "$(a)", "`a`@b", "a%h",
		"a:0", "a:65536", "a:+1", "a:",
		"::1", "[::1", "[::1]x", "[fe80::1%$(a)]", "https://a", strings.Repeat("a,", maxHops) + "a",
	} {
		if route, err := ParseRoute(text); err == nil {
			t.Errorf("%q was read as %#v", text, route)
		}
	}
}
