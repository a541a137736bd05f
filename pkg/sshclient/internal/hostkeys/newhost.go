package hostkeys

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// admit decides on a key that known_hosts does not have. A redial takes only the key that the
// first login took, even where nothing records it.
func (c *Checker) admit(ctx context.Context, key ssh.PublicKey) error {
	switch c.options.Pin.judge(key) {
	case trusted:
		return nil
	case changed:
		return refuse(KeyChanged, "its host key has changed since the first login, to %s", describe(key))
	default:
	}
	isLocalhost := c.Remote.IsLoopback() && c.settings.Get("hostkeyalias") == ""
	if isLocalhost && c.settings.Enabled("nohostauthenticationforlocalhost") {
		return nil
	}
	if len(c.userFiles) == 0 {
		return refuse(BadSettings,
			"its host key is not known (%s), and UserKnownHostsFile none admits no new host", describe(key))
	}
	accepted, err := c.accepts(ctx, key)
	if err != nil {
		return &Refusal{Cause: KeyUnknown, Err: err}
	}
	if !accepted {
		return refuse(KeyUnknown, "its host key is not known (%s)", describe(key))
	}
	if err := c.record(key); err != nil {
		c.options.NotRecorded(err)
	}
	return nil
}

func (c *Checker) accepts(ctx context.Context, key ssh.PublicKey) (bool, error) {
	strictness := c.settings.Get("stricthostkeychecking")
	if c.options.AcceptNew || slices.Contains([]string{"accept-new", "false", "no", "off"}, strictness) {
		return true, nil
	}
	if strictness != "ask" || !c.options.CanPrompt {
		return false, nil
	}
	question := fmt.Sprintf("%s is not a known host. Its key is\n  %s\nTrust it, and connect?", c.name, describe(key))
	return c.options.Confirm(ctx, question)
}

// record appends the key to the user's first known_hosts file.
func (c *Checker) record(key ssh.PublicKey) error {
	name := c.name
	if c.settings.Enabled("hashknownhosts") {
		name = knownhosts.HashHostname(name)
	}
	line := name + " " + string(ssh.MarshalAuthorizedKey(plain(key)))
	file := c.userFiles[0]
	content, _ := os.ReadFile(file)
	if len(content) > 0 && !bytes.HasSuffix(content, []byte("\n")) {
		line = "\n" + line
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	out, err := os.OpenFile(file, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = out.WriteString(line)
	return errors.Join(err, out.Close())
}
