package masked

import (
	"strings"
	"testing"
)

func TestOnlyWhatIsHarmlessIsShown(t *testing.T) {
	for line, want := range map[string]string{
		"- name: prod":                           "- name: prod",
		"    server: https://a:6443/path":        "    server: https://a:6443/path",
		"    proxy-url: http://me:SE/CRET@gate":  "    proxy-url: http://***gate",
		"    server: https://a?token=SECRET":     "    server: https://a***",
		"    token: SECRET":                      "    token: ***",
		`{"name":"u","user":{"token":"SECRET"}}`: `{"name":"u","user":{"token":***}}`,
		"<<EOT":                                  "<<EOT",
	} {
		if got := Line(line); got != want {
			t.Errorf("%q gave %q", line, got)
		}
	}
	for _, line := range []string{
		"# token: SECRET", "# name: SECRET", "name: a # SECRET", "token: a # user: SECRET", "SECRET", "  SECRET=\\", "SECRET: a", "    - --token=SECRET",
		"password: a SECRET", "password: a,SECRET", "password: a#SECRET", `password: "a, name: SECRET"`, "args: [--key, SECRET]", "value: SECRET",
		"id-token: SECRET", "client-key: SECRET", "tokenFile: SECRET", "certificate-authority-data: SECRET", `"a\n  token: SECRET\n"`, "user: token:SECRET x",
		`client-secret: "user: SECRET"`, "proxy-url: http://me:SECRET,x@gate", "server: https://me:SECRET#x@a", "proxy-url: http://me:SECRET[@gate",
	} {
		if got := Line(line); strings.Contains(got, "SECRET") {
			t.Errorf("%q gave %q", line, got)
		}
	}
}
