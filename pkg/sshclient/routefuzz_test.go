package sshclient

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/kubectl-belay/belay/internal/seeded"
)

func TestAnyRouteIsReadAsItIsWritten(t *testing.T) {
	hop := rapid.Custom(func(t *rapid.T) Hop {
		return Hop{
			User: rapid.StringMatching(`([a-zé_][a-z0-9.@+-]{0,8})?`).Draw(t, "user"),
			Host: rapid.StringMatching(`[a-zA-Z0-9_][a-z0-9._-]{0,12}|fe80::[1-9a-f]{1,4}(%eth[0-9])?`).Draw(t, "host"),
			Port: rapid.Uint16().Draw(t, "port"),
		}
	})
	seeded.Check(t, func(t *rapid.T) {
		route := Route(rapid.SliceOfN(hop, 1, maxHops).Draw(t, "route"))
		text := route.String()
		if got, err := ParseRoute(text); err != nil || !slices.Equal(got, route) {
			t.Fatalf("%s was read as %#v: %v", text, got, err)
		}
		at := rapid.IntRange(0, len(text)).Draw(t, "at")
		spoilt := text[:at] + rapid.SampledFrom(strings.Split(shellSyntax, "")).Draw(t, "syntax") + text[at:]
		if got, err := ParseRoute(spoilt); err == nil {
			t.Fatalf("%q was read as %#v", spoilt, got)
		}
	})
}

const shellSyntax = " \t\r\n\x00$`'\"\\;&|<>(){}*?!#~="

func FuzzParseRoute(f *testing.F) {
	for _, text := range []string{
		"bastion", "ops@10.0.0.1:2222,inner", "ssh://a@b@gate:22/", "[fe80::1%eth0]:22", "-oProxyCommand=x", "$(a)",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		route, err := ParseRoute(text)
		if err != nil {
			return
		}
		if again, err := ParseRoute(route.String()); err != nil || !slices.Equal(again, route) || len(route) > maxHops {
			t.Fatalf("%q became %#v, and then %#v: %v", text, route, again, err)
		}
		for _, hop := range route {
			isOption := strings.HasPrefix(hop.Host, "-") || strings.HasPrefix(hop.User, "-")
			if hop.Host == "" || isOption || strings.ContainsAny(hop.User+hop.Host, shellSyntax) {
				t.Fatalf("%q gave %#v", text, hop)
			}
		}
	})
}
