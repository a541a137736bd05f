package config

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"strings"

	"github.com/kubectl-belay/belay/pkg/sshclient/internal/child"
)

// Query is what ssh's command line would say of a host. Only Host is required.
type Query struct {
	// File replaces the user's and the system's ssh_config.
	File       string
	User, Host string
	Port       uint16
	// Jumps are the hops before the host, in ProxyJump syntax. A ControlPath may depend on them.
	Jumps string
	// Forwarding says that no command will run on the host, which `Match sessiontype` can tell.
	Forwarding bool
}

// Resolve asks ssh, since a parser of our own would differ from it on Match. Where no ssh is
// installed, it gives ssh's defaults. said gets ssh's standard error, and so that of a `Match exec`.
func Resolve(ctx context.Context, query Query, said io.Writer) (*Settings, error) {
	program, err := exec.LookPath("ssh")
	if err != nil {
		if query.File != "" {
			return nil, fmt.Errorf("%s cannot be read, because no ssh is installed", query.File)
		}
		return defaults(query), nil
	}
	var stderr bytes.Buffer
	session := "-T"
	if query.Forwarding {
		session = "-N"
	}
	command := exec.CommandContext(ctx, program, append([]string{"-G", session}, query.Destination()...)...)
	command.Stderr = io.MultiWriter(&stderr, said)
	output, err := child.Output(command)
	if err != nil {
		first, _, _ := strings.Cut(strings.TrimSpace(stderr.String()), "\n")
		if first != "" {
			err = errors.New(strings.TrimSpace(first))
		}
		return nil, fmt.Errorf("ssh cannot read its configuration: %w", err)
	}
	home, err := homeOfSSH()
	if err != nil {
		return nil, err
	}
	settings := Parse(query.Host, home, string(output))
	settings.file = query.File
	return settings, nil
}

// Destination gives the end of ssh's command line.
func (q Query) Destination() []string {
	var args []string
	if q.File != "" {
		args = append(args, "-F", q.File)
	}
	if q.Jumps != "" {
		args = append(args, "-J", q.Jumps)
	}
	if q.User != "" {
		args = append(args, "-l", q.User)
	}
	if q.Port != 0 {
		args = append(args, "-p", strconv.Itoa(int(q.Port)))
	}
	return append(args, "--", q.Host)
}

// homeOfSSH is in the password file. $HOME stands in for an account that only the C library can look up.
func homeOfSSH() (string, error) {
	account, err := user.Current()
	if err != nil {
		return os.UserHomeDir()
	}
	return account.HomeDir, nil
}

const systemDefaults = `port 22
stricthostkeychecking ask
globalknownhostsfile /etc/ssh/ssh_known_hosts /etc/ssh/ssh_known_hosts2
`

const homeDefaults = `identityfile ~/.ssh/id_rsa
identityfile ~/.ssh/id_ecdsa
identityfile ~/.ssh/id_ed25519
userknownhostsfile ~/.ssh/known_hosts ~/.ssh/known_hosts2
`

func defaults(query Query) *Settings {
	text := systemDefaults
	home, err := os.UserHomeDir()
	if err == nil { // without a home, the caller names the files
		text += homeDefaults
	}
	s := Parse(query.Host, home, text)
	s.Set("hostname", strings.ToLower(query.Host))
	s.Set("user", cmp.Or(query.User, localUser()))
	if query.Port != 0 {
		s.Set("port", strconv.Itoa(int(query.Port)))
	}
	return s
}

func localUser() string {
	account, err := user.Current()
	if err != nil {
		return ""
	}
	// Windows puts the domain first.
	return account.Username[strings.LastIndex(account.Username, `\`)+1:]
}
