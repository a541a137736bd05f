package sshclient

import (
	"crypto/ed25519"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/crypto/ssh"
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
	}{{"yes", "192.0.2.1", true}, {"no", "192.0.2.1", false}, {"yes", "192.0.2.2", false}, {"yes", "192.0.2.3", false}} {
		check, err := newHostCheck(t.Context(), &attempt{
			journey:  journey{Dialer: NewDialer(Options{KnownHostsFile: file}), memory: newMemory()},
			settings: parseSettings(Hop{Host: "gate"}, "", "hostname gate\nport 22\ncheckhostip "+test.setting),
		})
		if err != nil {
			t.Fatal(err)
		}
		check.remote = netip.MustParseAddr(test.address)
		err = check.verify(t.Context(), key)
		if failure, failed := errors.AsType[*Error](err); failed != test.refused || failed && failure.KnownHostsName != test.address {
			t.Errorf("%+v: %v", test, err)
		}
	}
}
