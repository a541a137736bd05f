package rules

import (
	"fmt"
	"testing"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/machine"
)

func TestKeyThatEncryptsSecretsIsKeptAsASecret(t *testing.T) {
	const secret = " secret: it holds the key that encrypts the cluster's Secrets}"
	const other = " {/k/enc not made by Kubernetes}"
	for file, want := range map[string]string{
		"/k/enc/config.yaml": "[{/k/enc" + secret + "]",
		"/k/enc":             "[{/k/enc" + secret + "]",
		"/k/encryption.yaml": "[{/k/encryption.yaml" + secret + other + "]",
		"":                   "[" + other[1:] + "]",
	} {
		survey := machine.Survey{Unknown: []string{"/k/enc"}, EncryptionConfig: file}
		if got := fmt.Sprint(Kept(nil, nil, survey)); got != want {
			t.Errorf("with the key in %q:\n got %s\nwant %s", file, got, want)
		}
	}
}
