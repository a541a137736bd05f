package auth

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/kubectl-belay/belay/pkg/sshclient/internal/config"
)

func TestKeychainCountsOnlyOnMacOS(t *testing.T) {
	for content, want := range map[string]bool{
		"Host *\n  usekeychain = yes": true, "# UseKeychain yes": false, "UseKeychain no": false,
	} {
		home := t.TempDir()
		_ = os.Mkdir(filepath.Join(home, ".ssh"), 0o700)
		if err := os.WriteFile(filepath.Join(home, ".ssh", "config"), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		settings := config.Parse("gate", home, "addkeystoagent false")
		if keepsPassphrases(settings, "darwin") != want || keepsPassphrases(settings, "linux") {
			t.Errorf("for %q, want %t on macOS alone", content, want)
		}
	}
}

func TestKeyThatNeedsAPersonTakesTurnsThoughOthersCameFirst(t *testing.T) {
	for reason, want := range map[gap]bool{ErrFIDO: true, errPKCS11: true, errKeyFormat: true, errAgentRefused: false} {
		login := NewLogin(config.Parse("host", "", ""), Options{})
		login.keys.skip("first", errAgentRefused)
		login.keys.skip("second", reason)
		if got := TakesTurns(login.handOver()); got != want {
			t.Errorf("%s: got %t", reason, got)
		}
	}
}
