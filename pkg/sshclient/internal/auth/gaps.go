package auth

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/kubectl-belay/belay/pkg/sshclient/internal/config"
)

// gap is something that ssh can do and x/crypto cannot.
type gap string

func (g gap) Error() string { return string(g) }

const (
	// ErrFIDO is a key whose secret is on a token.
	ErrFIDO gap = "a FIDO key, which needs ssh or the agent"

	errPKCS11       gap = "a PKCS#11 provider, which needs ssh or the agent"
	errKeyFormat    gap = "a key in a format that needs ssh or the agent"
	errRemembered   gap = "a key whose passphrase ssh keeps, in the agent or the keychain"
	errAgentRefused gap = "the agent refused to sign, as it does for a key that is limited to some hosts"
)

// FirstGap says why ssh is needed for the first key that it would offer, or gives nil.
func FirstGap(ctx context.Context, settings *config.Settings, options Options) error {
	if settings.Disabled("pubkeyauthentication") {
		return nil
	}
	paths := []string{options.IdentityFile}
	if options.IdentityFile == "" {
		if provider := settings.Optional("pkcs11provider"); provider != "" {
			return fmt.Errorf("%s is %w", provider, errPKCS11)
		}
		paths = settings.Files("identityfile")
	}
	for _, path := range paths {
		key, err := readKeyFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil && key.locked && keepsPassphrases(settings, runtime.GOOS) {
			err = errRemembered
		}
		if !isGap(err) || slices.ContainsFunc(options.Agent.signers(ctx, settings), key.isHeldBy) {
			return nil
		}
		return fmt.Errorf("%s is %w", path, err)
	}
	return nil
}

// TakesTurns says whether logins with this gap should go one by one, since each needs a touch, a PIN or a
// passphrase. The first to get a passphrase may also save the others from asking.
func TakesTurns(err error) bool {
	needPerson := []error{ErrFIDO, errPKCS11, errKeyFormat, errRemembered}
	return slices.ContainsFunc(needPerson, func(each error) bool { return errors.Is(err, each) })
}

func isGap(err error) bool {
	_, found := errors.AsType[gap](err)
	return found
}

// keepsPassphrases says whether ssh would ask for a passphrase less often than once for each command.
func keepsPassphrases(settings *config.Settings, system string) bool {
	addsToAgent := settings.Get("addkeystoagent") != "" && !settings.Disabled("addkeystoagent")
	return addsToAgent && agentSocket(settings) != "" || system == "darwin" && settings.Mentions("UseKeychain")
}

// wantsKerberos says whether the host and ssh_config both take it.
func (l *Login) wantsKerberos() bool {
	return slices.Contains(l.offered, methodKerberos) && l.settings.Enabled("gssapiauthentication")
}

// hasTicket is asked because many systems turn Kerberos on for every host, and for users who have none.
func hasTicket(ctx context.Context) bool { return exec.CommandContext(ctx, "klist", "-s").Run() == nil }

// hidesRSAHashes knows sshd 7.4, which takes SHA-2 signatures and does not say so. ssh knows it too.
func (l *Login) hidesRSAHashes() bool {
	return l.keys.hasRSA && strings.HasPrefix(l.serverVersion, "SSH-2.0-OpenSSH_7.4")
}

// agentSigner notes a refusal to sign, which x/crypto would take for a key that the host rejected.
type agentSigner struct {
	ssh.AlgorithmSigner
	refused func()
}

func (a agentSigner) SignWithAlgorithm(random io.Reader, data []byte, algorithm string) (*ssh.Signature, error) {
	signature, err := a.AlgorithmSigner.SignWithAlgorithm(random, data, algorithm)
	if err != nil {
		a.refused()
	}
	return signature, err
}
