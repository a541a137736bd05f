package hostkeys

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/kubectl-belay/belay/pkg/sshclient/internal/config"
)

// Options are what the caller adds to ssh_config.
type Options struct {
	// KnownHostsFile replaces UserKnownHostsFile.
	KnownHostsFile string
	// AcceptNew trusts and records an unknown key.
	AcceptNew bool
	// CanPrompt says whether Confirm may be called, to ask a person about an unknown key.
	CanPrompt bool
	Confirm   func(ctx context.Context, question string) (bool, error)
	// NotRecorded hears why an accepted key could not be written to known_hosts.
	NotRecorded func(error)
	// Pin is shared by all the logins to one hop.
	Pin *Pin
}

// Checker decides whether the host key of one connection is trusted.
type Checker struct {
	// Remote is the host's address, for CheckHostIP. Set it only where the host was dialled directly.
	Remote netip.Addr

	settings *config.Settings
	options  Options
	policy   policy
	// name is the host's in known_hosts.
	name             string
	userFiles, files []string
	known            entries
	// verified is checked against when the keys are renewed, long after the login.
	verified Pin
}

// NewChecker reads what is known of the host, and so runs any KnownHostsCommand.
func NewChecker(ctx context.Context, settings *config.Settings, options Options) (*Checker, error) {
	alias := settings.Get("hostkeyalias")
	c := &Checker{settings: settings, options: options}
	c.policy = policy{
		principal:           strings.ToLower(cmp.Or(alias, settings.Get("hostname"))),
		keyAlgorithms:       settings.List("hostkeyalgorithms"),
		authorityAlgorithms: settings.List("casignaturealgorithms"),
	}
	c.name = c.policy.principal
	if alias == "" {
		c.name = c.withPort(c.name)
	}
	c.userFiles = settings.FileList("userknownhostsfile")
	if options.KnownHostsFile != "" {
		c.userFiles = []string{options.KnownHostsFile}
	}
	c.files = slices.Concat(c.userFiles, settings.FileList("globalknownhostsfile"))

	var err error
	c.known, err = c.lookUp(ctx, orderQuery(c.name))
	return c, err
}

func (c *Checker) withPort(host string) string {
	port := c.settings.Get("port")
	if port == "22" {
		return host
	}
	return fmt.Sprintf("[%s]:%s", host, port)
}

// Verify is called at each key exchange. Its error is a *Refusal.
func (c *Checker) Verify(ctx context.Context, key ssh.PublicKey) error {
	switch c.verified.judge(key) {
	case trusted:
		return nil
	case changed:
		return refuse(KeyChanged, "its host key changed during the connection, to %s", describe(key))
	default:
	}
	if err := c.checkStrength(ctx, key); err != nil {
		return err
	}
	if err := c.checkAddress(ctx, key); err != nil {
		return err
	}
	if err := c.checkName(ctx, key); err != nil {
		return err
	}
	c.verified.set(key)
	c.options.Pin.set(key)
	return nil
}

// checkStrength applies the settings that refuse a key whoever holds it.
func (c *Checker) checkStrength(ctx context.Context, key ssh.PublicKey) error {
	bits := rsaBits(key)
	least := c.settings.Number("requiredrsasize", 1024)
	if bits > 0 && bits < least {
		return refuse(BadSettings, "its RSA host key has %d bits, and RequiredRSASize is %d", bits, least)
	}
	for _, file := range c.settings.FileList("revokedhostkeys") {
		listed, err := isRevoked(ctx, file, key)
		if err != nil {
			return refuse(BadSettings, "its host key cannot be checked against RevokedHostKeys: %w", err)
		}
		if listed {
			return refuse(KeyChanged, "its host key (%s) is revoked in %s", describe(key), file)
		}
	}
	return nil
}

// checkAddress is CheckHostIP: the address must not be known by another key.
func (c *Checker) checkAddress(ctx context.Context, key ssh.PublicKey) error {
	wanted := c.settings.Enabled("checkhostip") && !c.settings.Disabled("stricthostkeychecking")
	_, certified := key.(*ssh.Certificate)
	if !wanted || certified || !c.Remote.IsValid() || c.Remote.IsLoopback() {
		return nil
	}
	name := c.withPort(c.Remote.String())
	if name == c.settings.Get("hostname") {
		return nil
	}
	known, err := c.lookUp(ctx, keyQuery(name, reasonAddress, key))
	if err != nil {
		return err
	}
	result, line := known.judge(c.policy, key)
	if result == changed {
		return refuseChanged(name, key, line)
	}
	return nil
}

func (c *Checker) checkName(ctx context.Context, key ssh.PublicKey) error {
	known, err := c.lookUp(ctx, keyQuery(c.name, reasonHostname, key))
	if err != nil {
		return err
	}
	result, line := known.judge(c.policy, key)
	if (result == unknown || result == uncertified) && c.name != c.policy.principal {
		// ssh looks again without the port. Another key there is another server, not a change.
		second, secondLine := load(c.policy.principal, c.files).judge(c.policy, key)
		if second == trusted || second == revoked {
			result, line = second, secondLine
		}
	}
	switch result {
	case trusted:
		return nil
	case unknown:
		return c.admit(ctx, key)
	case uncertified:
		return refuse(BadSettings,
			"its host certificate (%s) does not verify, and HostKeyAlgorithms takes no plain key", describe(key))
	case revoked:
		return refuse(KeyChanged, "its host key (%s) is revoked at %s:%d", describe(key), line.file, line.number)
	default:
		return refuseChanged(c.name, key, line)
	}
}
