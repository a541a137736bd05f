package kubeconfig

import (
	"encoding/base64"
	"errors"
	"strings"
	"testing"
)

func TestInvalidFileIsExplainedWithoutItsSecrets(t *testing.T) {
	const user = "users:\n- name: u\n  user:\n"
	for content, want := range map[string]string{
		user + "    token: SECRET\n- name: u\n":             `f:5: the name "u" is defined twice, on lines 2 and 5`,
		user + "    client-key-data: SECRET!\n":             "f:4: client-key-data is not base64: it has characters that base64 does not",
		user + "    client-key-data: SECRET\n":              "f:4: client-key-data is not base64: it may have been cut short",
		user + "\ttoken: SECRET\n":                          "f:4: it is indented with tabs, which YAML forbids",
		user + "    token: @SECRET\n":                       "f:4: it is not valid YAML: found character that cannot start any token",
		user + "    token: *SECRET\n":                       "f: kubectl cannot read it as a kubeconfig",
		user + "    token: {{ SECRET }}\n":                  "f:4: it holds a template's placeholder that was never filled in",
		user + "    token: [SECRET]\n":                      "f: users.user.token holds the wrong kind of value (array)",
		"SECRET":                                            "f:1: it is not a kubeconfig: it has no clusters, contexts or users",
		"apiVersion: v1\nkind: Secret\ndata: {a: SECRET}\n": "f: it is not a kubeconfig: its apiVersion and kind are not v1 and Config",
		"<<EOT\n" + plain + "EOT\n":                         "f:1: it starts with a heredoc marker, which was saved with the content",
		base64.StdEncoding.EncodeToString([]byte(plain)):    "f:1: the whole file is base64-encoded",
	} {
		_, err := Read("f", strings.NewReader(content))
		if _, invalid := errors.AsType[*InvalidError](err); !invalid || err.Error() != want {
			t.Errorf("%q:\n got %v\nwant %s", content, err, want)
		}
	}
}
