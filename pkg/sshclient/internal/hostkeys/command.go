package hostkeys

import (
	"context"
	"encoding/base64"
	"os/exec"

	"golang.org/x/crypto/ssh"

	"github.com/kubectl-belay/belay/pkg/sshclient/internal/child"
	"github.com/kubectl-belay/belay/pkg/sshclient/internal/config"
)

const knownHostsCommand = "KnownHostsCommand"

// reason is why a name is looked up, as a KnownHostsCommand is told in %I.
type reason string

const (
	reasonOrder    reason = "ORDER"
	reasonHostname reason = "HOSTNAME"
	reasonAddress  reason = "ADDRESS"
)

// query holds the tokens of a KnownHostsCommand.
type query struct {
	name                      string
	reason                    reason
	keyType, fingerprint, key string
}

// orderQuery comes before the host has shown a key.
func orderQuery(name string) query {
	return query{name: name, reason: reasonOrder, keyType: "NONE", fingerprint: "NONE", key: "NONE"}
}

func keyQuery(name string, why reason, key ssh.PublicKey) query {
	return query{
		name:        name,
		reason:      why,
		keyType:     key.Type(),
		fingerprint: ssh.FingerprintSHA256(plain(key)),
		key:         base64.StdEncoding.EncodeToString(key.Marshal()),
	}
}

// lookUp reads the files, and runs the KnownHostsCommand, if there is one, with no shell.
func (c *Checker) lookUp(ctx context.Context, q query) (entries, error) {
	known := load(q.name, c.files)
	line := c.settings.Optional("knownhostscommand")
	if line == "" {
		return known, nil
	}
	words, closed := config.SplitWords(line)
	if !closed || len(words) == 0 {
		return nil, refuse(BadSettings, "its %s has an open quote", knownHostsCommand)
	}
	tokens := []string{"%H", q.name, "%I", string(q.reason), "%t", q.keyType, "%f", q.fingerprint, "%K", q.key}
	args := words[1:]
	for i, arg := range args {
		args[i] = c.settings.ExpandTokens(config.ExpandVariables(arg), tokens...)
	}
	output, err := child.Output(exec.CommandContext(ctx, words[0], args...))
	if err != nil {
		return nil, refuse(BadSettings, "its %s failed: %w", knownHostsCommand, err)
	}
	return append(known, parse(q.name, knownHostsCommand, output)...), nil
}
