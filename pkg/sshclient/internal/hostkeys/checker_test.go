package hostkeys

import (
	"crypto/ed25519"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/kubectl-belay/belay/pkg/sshclient/internal/config"
)

// ssh never checks a loopback address, so no test against a real sshd reaches this.
func TestCheckHostIPRefusesAnAddressThatIsKnownByAnotherKey(t *testing.T) {
	newKey := func() (ssh.PublicKey, string) {
		public, _, _ := ed25519.GenerateKey(nil)
		key, _ := ssh.NewPublicKey(public)
		return key, string(ssh.MarshalAuthorizedKey(key))
	}
	key, line := newKey()
	_, otherLine := newKey()
	file := filepath.Join(t.TempDir(), "known_hosts")
	if err := os.WriteFile(file, []byte("gate "+line+"192.0.2.1 "+otherLine+"192.0.2.2 "+line), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		setting, address string
		refused          bool
	}{
		{"yes", "192.0.2.1", true},
		{"no", "192.0.2.1", false},
		{"yes", "192.0.2.2", false},
		{"yes", "192.0.2.3", false},
	} {
		settings := config.Parse("gate", "", "hostname gate\nport 22\ncheckhostip "+test.setting)
		check, err := NewChecker(t.Context(), settings, Options{KnownHostsFile: file, Pin: new(Pin)})
		if err != nil {
			t.Fatal(err)
		}
		check.Remote = netip.MustParseAddr(test.address)
		err = check.Verify(t.Context(), key)
		refusal, refused := errors.AsType[*Refusal](err)
		if refused != test.refused || refused && refusal.Name != test.address {
			t.Errorf("%+v: %v", test, err)
		}
	}
}
