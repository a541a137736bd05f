package sshclient

import (
	"cmp"
	"context"
	"crypto/rsa"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/kubectl-belay/belay/pkg/sshclient/internal/hostkeys"
)

// hostCheck decides whether one hop's host key is trusted.
type hostCheck struct {
	*attempt
	// host is the name that a certificate must hold, and name the one in known_hosts.
	host, name string
	userFiles  []string
	known      hostkeys.Known
	// knownWithoutPort is ssh's second look, for a host on another port than 22.
	knownWithoutPort hostkeys.Known
}

func newHostCheck(a *attempt) (*hostCheck, error) {
	s := a.settings
	for name, spelling := range map[keyword]string{"revokedhostkeys": "RevokedHostKeys", "knownhostscommand": "KnownHostsCommand"} {
		if s.optional(name) != "" {
			return nil, fmt.Errorf("ssh_config sets %s, which is not supported, and the host key is not checked without it", spelling)
		}
	}
	c := &hostCheck{attempt: a, userFiles: s.paths("userknownhostsfile")}
	if a.options.KnownHostsFile != "" {
		c.userFiles = []string{a.options.KnownHostsFile}
	}
	files := slices.Concat(c.userFiles, s.paths("globalknownhostsfile"))
	c.host = strings.ToLower(cmp.Or(s.get("hostkeyalias"), s.get("hostname")))
	c.name = c.host
	var err error
	if s.get("hostkeyalias") == "" && s.get("port") != "22" {
		c.name = fmt.Sprintf("[%s]:%s", c.host, s.get("port"))
		if c.knownWithoutPort, err = hostkeys.Load(c.host, files); err != nil {
			return nil, err
		}
	}
	c.known, err = hostkeys.Load(c.name, files)
	return c, err
}

func (c *hostCheck) prefer(algorithms []string) []string {
	return c.known.Prefer(c.knownWithoutPort.Prefer(algorithms))
}

func (c *hostCheck) verify(ctx context.Context, key ssh.PublicKey) error {
	if bits, least := rsaBits(key), c.settings.number("requiredrsasize", 1024); bits > 0 && bits < least {
		return c.fail(BadSettings, fmt.Errorf("its RSA host key has %d bits, and RequiredRSASize is %d", bits, least))
	}
	verdict, entry := c.known.Judge(c.host, key)
	if verdict == hostkeys.Unknown {
		// Another key on port 22 is another server, not a change.
		if second, secondEntry := c.knownWithoutPort.Judge(c.host, key); second != hostkeys.Changed {
			verdict, entry = second, secondEntry
		}
	}
	described := key.Type() + " " + ssh.FingerprintSHA256(hostkeys.Plain(key))
	switch verdict {
	case hostkeys.Trusted:
		return nil
	case hostkeys.Unknown:
		return c.admit(ctx, key, described)
	case hostkeys.Revoked:
		return c.fail(ChangedHostKey, fmt.Errorf("its host key (%s) is revoked at %s:%d", described, entry.File, entry.Line))
	default:
		failure := c.fail(ChangedHostKey, fmt.Errorf("its host key has changed: %s is not the key at %s:%d", described, entry.File, entry.Line))
		failure.KnownHostsName, failure.KnownHostsFile = c.name, entry.File
		return failure
	}
}

// admit accepts and records a new host's key, if the settings or the user allow it.
func (c *hostCheck) admit(ctx context.Context, key ssh.PublicKey, described string) error {
	policy := c.settings.get("stricthostkeychecking")
	accepted := c.options.AcceptNew || slices.Contains([]string{"accept-new", "false", "no", "off"}, policy)
	if !accepted && policy == "ask" && c.mayPrompt() {
		question := fmt.Sprintf("%s is not a known host. Its key is\n  %s\nTrust it, and connect?", c.name, described)
		err := c.clock.paused(func() (err error) {
			accepted, err = c.options.Prompter.Confirm(ctx, question)
			return err
		})
		if err != nil {
			return c.fail(UnknownHostKey, err)
		}
	}
	if !accepted {
		return c.fail(UnknownHostKey, fmt.Errorf("its host key is not known (%s)", described))
	}
	if len(c.userFiles) == 0 {
		return nil
	}
	if err := hostkeys.Add(c.userFiles[0], c.name, key, c.settings.enabled("hashknownhosts")); err != nil {
		return c.fail(BadSettings, fmt.Errorf("cannot record its host key: %w", err))
	}
	return nil
}

// rsaBits gives 0 for any other kind of key.
func rsaBits(key ssh.PublicKey) int {
	if wrapped, ok := hostkeys.Plain(key).(ssh.CryptoPublicKey); ok {
		if public, isRSA := wrapped.CryptoPublicKey().(*rsa.PublicKey); isRSA {
			return public.N.BitLen()
		}
	}
	return 0
}
